package verdict

import (
	"slices"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
)

// OfLaunch is the verdict that a launch of accept, pairs, doctor or check gives, with the reason unless it is a pass.
// Exit codes, JUnit and Prometheus all follow it. A benchmark that ended well is not judged.
func OfLaunch(l *series.Launch) (_ results.Verdict, reason string) {
	switch {
	case l.Acceptance != nil && (l.Status == results.OK || l.Acceptance.Verdict == results.Rejected):
		return l.Acceptance.Verdict, l.Acceptance.Summary
	case l.Status != results.OK:
		return results.Rejected, l.Error
	case len(l.Links) > 0:
		return OfPairs(l)
	case len(l.Checks) == 0:
		return results.NotJudged, ""
	}
	summary, failed := CheckSummary(l.Checks)
	switch {
	case failed > 0:
		return results.Rejected, summary
	case slices.ContainsFunc(l.Checks, func(c results.Check) bool {
		return c.Outcome == results.Pass && (!series.IsDoctors(c) || ChecksANode(c))
	}):
		return results.Accepted, ""
	case series.IsDoctors(l.Checks[0]):
		return results.CannotTell, "every check of a node was skipped"
	}
	return results.CannotTell, "every check was skipped"
}

// OfLeftOut judges a launch that an analysis could not use. An old failure is no fault of the new launches,
// and fresh is nil if all are new.
func OfLeftOut(l *series.Launch, fresh []*series.Launch) results.Verdict {
	if l.Status != results.OK && (fresh == nil || slices.Contains(fresh, l)) {
		return results.Rejected
	}
	return results.CannotTell
}
