package report

import (
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
)

// burnedIn is a run of a minute a cycle.
func burnedIn(cycles int, change func(cycle int, period *results.Period)) Content {
	record := recordOf(0)
	for cycle := range cycles {
		row, start := timedRow("latency", 8, 1), record.Started.Add(time.Duration(cycle)*time.Minute)
		row.Cycle, row.Period = cycle, &results.Period{Cycles: 1, Started: start, Finished: start.Add(time.Minute), MeanUS: ptr(1 + 0.002*float64(cycle%3)),
			LongestRoundS: 0.01, LongestRoundEnded: start.Add(30 * time.Second)}
		change(cycle, row.Period)
		record.Results = append(record.Results, row)
	}
	return Content{Launches: []*series.Launch{launchOf(record)}}
}

func TestABurnIn(t *testing.T) {
	c := burnedIn(120, func(cycle int, period *results.Period) {
		if cycle >= 60 && cycle < 80 {
			*period.MeanUS *= 1.5
		} else if cycle == 10 {
			period.LongestRoundS = 4
		}
	})
	expectVerdicts(t, c, judged{"burn-in-1", results.Rejected})
	page := render(t, c)
	expectInOrder(t, page, "1 stall and 1 slow period", "at 0:10:26: 4 s in latency", "from 1:00:00: time", "20m0s", "<code>ginbench pingpong",
		"time over usual", ">1:30:00</text>", "longest round, ms", "usual, 1.002")
	if n := strings.Count(page, "1 stall and"); n != 1 {
		t.Errorf("the summary is there %d times", n)
	}
	for cycles, want := range map[int]results.Verdict{120: results.Accepted, 3: results.CannotTell} {
		expectVerdicts(t, burnedIn(cycles, func(int, *results.Period) {}), judged{"burn-in-1", want})
	}
	noisy := burnedIn(120, func(cycle int, period *results.Period) { *period.MeanUS *= float64(1 + cycle*7%5) })
	expectVerdicts(t, noisy, judged{"burn-in-1", results.CannotTell})
}

func TestWhatTheHostsExplainIsUndecided(t *testing.T) {
	c := compared(40, func(night int) []results.Row {
		slowdown := 1 + 0.3*float64(night/35) + 0.002*float64(night%3)
		row := timedRow("latency", 8, slowdown)
		row.Probes = &results.Probes{SyscallNs: ptr(100 * slowdown)}
		return []results.Row{row}
	})
	expectVerdicts(t, c, judged{"comparison", results.CannotTell}, judged{"changes", results.CannotTell})
	expectInOrder(t, render(t, c), `id="comparison"`, "hosts were slower too", `id="changes"`, "hosts were slower too")
}
