package run

import (
	"slices"

	"github.com/ginbench/ginbench/internal/results/counters"
	"github.com/ginbench/ginbench/results"
)

// The record of a burn-in keeps at most so many cycles, and fewer if they would have more than maxBurnInRows.
const maxBurnInCycles, minBurnInCycles, maxBurnInRows = 1024, 4, 10000

// thinning keeps the record of a burn-in small, however long that runs, and yet covers all of it. The record has the
// rows of every stride-th cycle as they were measured, and their periods sum up the cycles in between. Whenever it is
// full, the stride doubles. Every cycle has the same rows in the same order.
type thinning struct {
	stride, width int // width is the rows of a cycle, once the first has ended
	cycle, place  int // of the next row
}

func (t *thinning) add(kept, rows []results.Row) []results.Row {
	for _, row := range rows {
		if row.Period == nil {
			kept = append(kept, row)
			continue
		}
		if row.Cycle != t.cycle {
			t.width, t.stride, t.cycle, t.place = t.place, max(t.stride, 1), row.Cycle, 0
			if t.cycle == t.stride*t.capacity(row) {
				kept, t.stride = halve(kept, t.width), 2*t.stride
			}
		}
		if t.cycle == 0 || t.cycle%t.stride == 0 {
			kept = append(kept, row)
		} else {
			absorb(&kept[len(kept)-t.width+t.place], &row)
		}
		t.place++
	}
	return kept
}

// capacity is an even number of cycles. A row with a figure for each of many ranks counts as several.
func (t *thinning) capacity(row results.Row) int {
	return min(max(maxBurnInRows/t.width/(1+len(row.RankMeanUS)/32), minBurnInCycles), maxBurnInCycles) &^ 1
}

func halve(rows []results.Row, width int) []results.Row {
	half := rows[:0]
	for two := range slices.Chunk(rows, 2*width) {
		for place, row := range two[:width] {
			absorb(&row, &two[width+place])
			half = append(half, row)
		}
	}
	clear(rows[len(half):])
	return half
}

// absorb extends a row's period, and its counters, over a later row's.
func absorb(row, next *results.Row) {
	if next.Counters != nil {
		row.Counters = append([]results.Counter{}, counters.Sum(row.Counters, next.Counters)...)
	}
	p, later := *row.Period, next.Period
	if p.MeanUS != nil && later.MeanUS != nil {
		mean := (*p.MeanUS*float64(p.Cycles) + *later.MeanUS*float64(later.Cycles)) / float64(p.Cycles+later.Cycles)
		p.MeanUS = &mean
	}
	if p.MaxUS == nil || later.MaxUS != nil && *later.MaxUS > *p.MaxUS {
		p.MaxUS = later.MaxUS
	}
	if later.LongestRoundS > p.LongestRoundS {
		p.LongestRoundS, p.LongestRoundEnded = later.LongestRoundS, later.LongestRoundEnded
	}
	p.Cycles, p.Finished = p.Cycles+later.Cycles, later.Finished
	row.Period = &p
}
