package verdict

import (
	"testing"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
)

func TestChecksAreAcceptedOnlyIfAllRanAndPassed(t *testing.T) {
	pass := results.Check{Outcome: results.Pass}
	for name, c := range map[string]struct {
		status results.Status
		last   results.Check
		want   results.Verdict
	}{
		"all pass":          {results.OK, pass, results.Accepted},
		"one is skipped":    {results.OK, results.Check{Outcome: results.Skip}, results.CannotTell},
		"one fails":         {results.OK, results.Check{Outcome: results.Fail}, results.Rejected},
		"the run broke off": {results.Interrupted, pass, results.Rejected},
	} {
		if got := OfChecks([]*series.Launch{{Status: c.status, Checks: []results.Check{pass, c.last}}}); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestPairsNeedThreeHosts(t *testing.T) {
	for third, want := range map[string]results.Verdict{"b": results.CannotTell, "c": results.Accepted} {
		links := []series.Link{{Hosts: [2]string{"a", "b"}}, {Hosts: [2]string{"a", "b"}}, {Hosts: [2]string{"a", third}}}
		if got, why := OfPairs(&series.Launch{Status: results.OK, Links: links}); got != want {
			t.Errorf("got %s, want %s: %s", got, want, why)
		}
	}
}

func TestAnUnknownVerdictIsTheWorst(t *testing.T) {
	if got := Worst(results.Accepted, "later"); got != "later" {
		t.Errorf("got %s", got)
	}
}
