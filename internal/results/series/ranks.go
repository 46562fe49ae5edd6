package series

import (
	"fmt"
	"math"
	"slices"

	"github.com/ginbench/ginbench/results"
)

// WithRanksOf fills in the number of ranks where a baseline's log does not give it. It takes the number from the same
// row of the fresh launches, unless they have several, and lists the keys for which it did so.
//
// Launches that change are copied. A log that was imported twice, with its ranks and without, counts once.
func WithRanksOf(fresh, launches []*Launch) (_ []*Launch, assumed []Key) {
	if !slices.ContainsFunc(launches, lacksRanks) {
		return launches, nil
	}
	counterparts := map[Key]*Point{} // nil if there are several
	for _, l := range fresh {
		for i := range l.Points {
			p, key := &l.Points[i], l.Points[i].Key()
			key.Ranks = 0
			if other, seen := counterparts[key]; !seen {
				counterparts[key] = p
			} else if other != nil && other.key != p.key {
				counterparts[key] = nil
			}
		}
	}
	ranked := map[string]bool{}
	for _, l := range launches {
		if l.Source != nil && l.Benchmark().Ranks > 0 {
			ranked[l.figures()] = true
		}
	}
	launches = slices.DeleteFunc(slices.Clone(launches), func(l *Launch) bool { return lacksRanks(l) && ranked[l.figures()] })
	for i, l := range launches {
		if !lacksRanks(l) || slices.ContainsFunc(l.Points, func(p Point) bool { return busFactorsDiffer(&p, counterparts[p.Key()]) }) {
			continue
		}
		changed := *l
		changed.Points, launches[i] = slices.Clone(l.Points), &changed
		for j := range changed.Points {
			if p := &changed.Points[j]; counterparts[p.Key()] != nil && counterparts[p.Key()].key != p.key {
				p.key = counterparts[p.Key()].key
				assumed = append(assumed, p.Key())
			}
		}
	}
	slices.SortFunc(assumed, Key.Compare)
	return launches, slices.Compact(assumed)
}

func lacksRanks(l *Launch) bool {
	return l.Source != nil && l.Status == results.OK && len(l.Points) > 0 && l.Benchmark().Ranks == 0
}

// figures is equal for two imports of one table.
func (l *Launch) figures() string {
	all := []byte(l.Status)
	for i := range l.Points {
		p, key := &l.Points[i], l.Points[i].Key()
		key.Ranks = 0
		all = fmt.Appendln(all, key, p.Mean, p.BytesPerS)
	}
	return string(all)
}

// busFactorsDiffer shows two rows to be of different numbers of ranks, allowing for rates printed to 0.01 GB/s.
func busFactorsDiffer(a, b *Point) bool {
	if b == nil {
		return false
	}
	factor := func(p *Point) float64 { return p.BusBytesPerS / p.BytesPerS }
	rounding := func(p *Point) float64 { return 0.0051e9 * (1 + factor(p)) / p.BytesPerS }
	return math.Abs(factor(a)-factor(b)) > rounding(a)+rounding(b)
}
