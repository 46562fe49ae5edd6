package verdict

import (
	"slices"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
)

// OfCheck also gives a word for it. A failure that doctor finds no reason to drain for is only advice.
func OfCheck(c results.Check) (_ results.Verdict, word string) {
	switch {
	case c.Outcome == results.Pass:
		return results.Accepted, "pass"
	case c.Outcome == results.Skip:
		return results.NotJudged, "skipped"
	case series.AboutGIN(c):
		return results.NotJudged, "missing"
	case c.Drain:
		return results.Rejected, "drain"
	case series.IsDoctors(c):
		return results.CannotTell, "advice"
	}
	return results.Rejected, "fail"
}

// OfChecks accepts launches only if they ended well, and every check ran and passed.
func OfChecks(launches []*series.Launch) results.Verdict {
	v := results.Accepted
	for _, l := range launches {
		v = Worst(v, AcceptedIf(l.Status == results.OK))
		for _, c := range l.Checks {
			if series.AboutGIN(c) {
				continue
			}
			if c.Outcome == results.Fail {
				return results.Rejected
			}
			if c.Outcome != results.Pass {
				v = Worst(v, results.CannotTell)
			}
		}
	}
	return v
}

// OfLeftOut judges a launch that an analysis could not use. An old failure is no fault of the new launches,
// and fresh is nil if all are new.
func OfLeftOut(l *series.Launch, fresh []*series.Launch) results.Verdict {
	if l.Status != results.OK && (fresh == nil || slices.Contains(fresh, l)) {
		return results.Rejected
	}
	return results.CannotTell
}
