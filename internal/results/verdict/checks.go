package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// CheckSummary counts the outcomes, except those about GIN.
func CheckSummary(checks []results.Check) (summary string, failed int) {
	counts := map[results.Outcome]int{}
	for _, c := range checks {
		if !series.AboutGIN(c) {
			counts[c.Outcome]++
		}
	}
	return fmt.Sprintf("%d passed, %d failed, %d skipped", counts[results.Pass], counts[results.Fail], counts[results.Skip]), counts[results.Fail]
}

// Diagnosis sums up doctor's checks, in words that do not let what was skipped pass for healthy.
func Diagnosis(checks []results.Check) (summary string, failed int) {
	drain, skipped, nodePassed := map[string]bool{}, false, false
	for _, c := range checks {
		if c.Drain {
			drain[text.Printable(c.Host)] = true
		}
		skipped = skipped || c.Outcome == results.Skip && !series.AboutGIN(c)
		nodePassed = nodePassed || c.Outcome == results.Pass && ChecksANode(c)
	}
	switch summary, failed = CheckSummary(checks); {
	case len(drain) > 0:
		summary += "; drain " + strings.Join(slices.Sorted(maps.Keys(drain)), ",")
	case !nodePassed:
		summary += "; cannot tell whether any node is healthy"
	case skipped:
		summary += "; no reason to drain in what was checked, and cannot tell for the rest"
	case failed > 0:
		summary += "; no reason to drain"
	}
	return summary + ginSummary(checks), failed
}

// ginSummary says nothing of hosts without GPUs.
func ginSummary(checks []results.Check) string {
	var backEnd string
	sure := true
	for _, c := range checks {
		if series.AboutGIN(c) && (c.Name == results.GINBackEnd || c.Name == results.GINSameBackEnd) {
			if c.Outcome == results.Fail {
				return "; no GIN, see " + c.Name
			}
			backEnd, sure = cmp.Or(backEnd, c.Provider), sure && c.Outcome == results.Pass
		}
	}
	if backEnd != "" && !sure {
		return "; cannot tell whether GIN can run"
	}
	return text.If(backEnd != "", "; GIN should run on "+backEnd)
}

// ChecksANode tells doctor's checks of one node from those that compare hosts, which may be alike and all unwell.
func ChecksANode(c results.Check) bool { return strings.HasPrefix(c.Name, "node/") }

// OfCheck gives the verdict on one check, and a word for it. A failure that doctor finds no reason to drain for is only advice.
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

// OfCheckInLaunch is what a check means for OfLaunch, where even doctor's advice is a failure.
func OfCheckInLaunch(c results.Check) results.Verdict {
	if v, _ := OfCheck(c); v != results.CannotTell {
		return v
	}
	return results.Rejected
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
