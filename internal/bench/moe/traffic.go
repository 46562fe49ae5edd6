package moe

import (
	"slices"

	"github.com/ginbench/ginbench/results"
)

// tally counts one step of the routing, over all ranks.
type tally struct {
	messages, rows place   // (token, rank) and (token, expert)
	received       []int64 // rows, by rank
}

// place counts how many there are in all, and how many of them leave their rank and their host.
type place struct{ all, offRank, offHost float64 }

func (p *place) add(otherRank, otherHost bool) {
	p.all++
	if otherRank {
		p.offRank++
	}
	if otherHost {
		p.offHost++
	}
}

func (p *place) addTimes(other place, times float64) {
	p.all, p.offRank, p.offHost = p.all+other.all*times, p.offRank+other.offRank*times, p.offHost+other.offHost*times
}

func (b Benchmark) count(s Shape, step int) tally {
	t := tally{received: make([]int64, s.Ranks)}
	for rank := range s.Ranks {
		var homes []int
		for picks := range slices.Chunk(b.Routing.Picks(s, step, rank), s.TopK) {
			homes = homes[:0]
			for _, expert := range picks {
				if expert == Dropped {
					continue
				}
				home := s.Home(int(expert))
				t.received[home]++
				t.rows.add(home != rank, b.Hosts[home] != b.Hosts[rank])
				if !slices.Contains(homes, home) {
					homes = append(homes, home)
					t.messages.add(home != rank, b.Hosts[home] != b.Hosts[rank])
				}
			}
		}
	}
	return t
}

// deepEPHeader is what DeepEP's benchmark adds to an FP8 token.
const deepEPHeader = 16

// addTraffic gives a measured row its bandwidths, from the steps that its timed iterations took.
func (b Benchmark) addTraffic(s Shape, row *results.Row) {
	var messages, rows place // of a rank in an iteration
	received, steps := make([]float64, s.Ranks), int64(b.Routing.Steps())
	for i := range min(steps, row.Iters) {
		t, share := b.count(s, int((*row.WarmupIters+i)%steps)), float64((row.Iters-i+steps-1)/steps)/float64(row.Iters)
		messages.addTimes(t.messages, share/float64(s.Ranks))
		rows.addTimes(t.rows, share/float64(s.Ranks))
		for rank, count := range t.received {
			received[rank] += float64(count) * share
		}
	}
	var bytes place
	var perExpert float64
	if b.Phase != Combine {
		bytes.addTimes(messages, float64(s.TokenBytes()))
		perExpert = rows.all * float64(s.TokenBytes())
		if s.FP8 {
			perExpert += rows.all * deepEPHeader
		}
	}
	if b.Phase != Dispatch {
		bytes.addTimes(rows, float64(s.RowBytes()))
		perExpert += rows.all * float64(s.RowBytes())
	}
	rate := func(bytes float64) *float64 { return pointer(bytes * 1e6 / *row.TimeUS.Mean) }
	row.BytesPerS, row.BusBytesPerS = rate(bytes.all), rate(bytes.offRank)
	row.MoE = &results.MoE{PerExpertBytesPerS: rate(perExpert), PerRankBytesPerS: rate(bytes.all), OffHostBytesPerS: rate(bytes.offHost)}
	if busiest := slices.Max(received); busiest > 0 {
		row.MoE.BusiestRank, row.MoE.BusiestRatio = pointer(slices.Index(received, busiest)), pointer(busiest/rows.all)
	}
}

func pointer[T int | int64 | float64](value T) *T { return &value }
