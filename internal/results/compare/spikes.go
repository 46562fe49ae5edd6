package compare

import (
	"fmt"
	"math"

	"github.com/ginbench/ginbench/internal/results/series"
)

// A spike is far slower than both the baseline and the middle new launch, and by this many of the baseline's
// standard deviations.
const spikeDeviations = 5

// spike is a new launch far slower than the rest. The verdict discounts it, so it must be said.
type spike struct {
	series.Sample
	excess float64 // a logarithm
}

func (t *rowTest) findSpikes() {
	usual := max(t.Base.Centre, t.New.Sorted[(len(t.New.Sorted)-1)/2])
	limit := max(math.Log(farSlower), spikeDeviations*math.Sqrt(t.Base.Variance()))
	for i, value := range t.Logs.New {
		if value-usual >= limit {
			t.spikes = append(t.spikes, spike{t.row.New.Samples[i], value - usual})
		}
	}
	if t.spikes != nil {
		t.row.Notes = append(t.row.Notes, "a spike in "+newLaunches(len(t.spikes)))
	}
}

// noteSpikes names each launch that has spikes, with its worst.
func (r *Result) noteSpikes(tests []rowTest) {
	var notes []string
	place, worst := map[*series.Launch]int{}, map[*series.Launch]float64{}
	for i := range tests {
		row := &tests[i].row
		for _, s := range tests[i].spikes {
			if worst[s.Launch] == 0 {
				place[s.Launch] = len(notes)
				notes = append(notes, "")
			}
			if s.excess > worst[s.Launch] {
				worst[s.Launch] = s.excess
				notes[place[s.Launch]] = fmt.Sprintf("a spike in new launch %s: %s %s, %.1f times as slow as usual, in %s",
					r.names.Launch(s.Launch), figure(s.Value(row.Statistic)), row.Unit, math.Exp(s.excess), r.names.Key(row.Key))
			}
		}
	}
	r.note(notes, "new launches with spikes")
}
