package compare

import (
	"fmt"
	"math"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
)

// A spike is slower than both the baseline and the middle new launch by this ratio, and by this many
// of the baseline's standard deviations.
const (
	spikeRatio      = 1.5
	spikeDeviations = 5
)

// spike is a new launch far slower than the rest. The verdict discounts it, so it must be said.
type spike struct {
	launch *series.Launch
	value  float64
	excess float64 // a logarithm
}

func (t *rowTest) findSpikes(fresh []reading) {
	usual := max(t.Base.Centre, t.New.Sorted[(len(t.New.Sorted)-1)/2])
	deviation := math.Sqrt(t.Base.Variance())
	least := max(math.Log(spikeRatio), spikeDeviations*deviation)
	if t.New.Above(usual+least) == 0 {
		return
	}
	for _, r := range fresh {
		value := r.point.Value(t.row.Statistic)
		if excess := t.sign*math.Log(value) - usual; usable(value) && excess >= least {
			t.spikes = append(t.spikes, spike{r.launch, value, excess})
		}
	}
	t.row.Notes = append(t.row.Notes, "a spike in "+text.Count(len(t.spikes), "new launch", "new launches"))
}

// noteSpikes names each launch that has spikes, with its worst.
func (r *Result) noteSpikes(tests []rowTest) {
	type spikeInRow struct {
		spike
		row *Row
	}
	var launches []*series.Launch
	worst := map[*series.Launch]spikeInRow{}
	for i := range tests {
		for _, s := range tests[i].spikes {
			before, seen := worst[s.launch]
			if !seen {
				launches = append(launches, s.launch)
			}
			if s.excess > before.excess {
				worst[s.launch] = spikeInRow{s, &tests[i].row}
			}
		}
	}
	notes := make([]string, len(launches))
	for i, l := range launches {
		s := worst[l]
		notes[i] = fmt.Sprintf("a spike in new launch %s: %s %s, %.1f times as slow as is usual, in %s",
			nameOf(l), figure(s.value), s.row.Unit, math.Exp(s.excess), s.row.Key())
	}
	r.Notes = append(r.Notes, firstFew(notes, "new launches with spikes")...)
}
