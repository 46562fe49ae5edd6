package run

import (
	"testing"
	"time"

	"github.com/ginbench/ginbench/results"
)

func TestThinningKeepsAllOfTheTimeInFewRows(t *testing.T) {
	const width, cycles, stalled = 3, 20011, 12345
	var thin thinning
	var kept []results.Row
	for cycle := range cycles {
		for place := range width {
			us, at := float64(cycle+place), time.Unix(int64(cycle), 0)
			row := results.Row{Bytes: int64(place), Cycle: cycle, TimeUS: results.Times{Mean: &us},
				Period: &results.Period{Cycles: 1, Started: at, Finished: at, MeanUS: &us, MaxUS: &us, LongestRoundEnded: at}}
			if cycle == stalled && place == 1 {
				row.Period.LongestRoundS, row.Counters = 2, []results.Counter{{Name: "link_downed", Change: 1}}
			}
			kept = thin.add(kept, []results.Row{row})
			if len(kept) > width*maxBurnInCycles {
				t.Fatalf("%d rows in cycle %d", len(kept), cycle)
			}
		}
	}
	var next [width]int
	for i, row := range kept {
		p, place := row.Period, i%width
		first, last := next[place], next[place]+p.Cycles-1
		hasStall := place == 1 && first <= stalled && stalled <= last
		if row.Bytes != int64(place) || row.Cycle != first || *row.TimeUS.Mean != float64(first+place) || p.Started.Unix() != int64(first) || p.Finished.Unix() != int64(last) ||
			*p.MeanUS != float64(first+last)/2+float64(place) || *p.MaxUS != float64(last+place) || hasStall != (len(row.Counters) == 1) ||
			hasStall != (p.LongestRoundS == 2 && p.LongestRoundEnded.Unix() == stalled) {
			t.Fatalf("row %d, of cycle %d: %+v", i, row.Cycle, *p)
		}
		next[place] = last + 1
	}
	if next != [width]int{cycles, cycles, cycles} || len(kept) < width*maxBurnInCycles/2 {
		t.Errorf("%d rows cover %v cycles", len(kept), next)
	}
}
