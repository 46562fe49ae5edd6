package acceptance

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// checksOf gives the checks of doctor, or else those of the transport, by their outcomes.
func (j *judge) checksOf(doctor bool) map[results.Outcome][]results.Check {
	checks := map[results.Outcome][]results.Check{}
	for _, c := range j.record.Checks {
		if series.IsDoctors(c) == doctor {
			checks[c.Outcome] = append(checks[c.Outcome], c)
		}
	}
	return checks
}

func namesOf(checks []results.Check) string {
	return strings.Join(list.Set(list.Map(checks, func(c results.Check) string { return c.Name })), ", ")
}

func (j *judge) doctor() {
	const name, required = "Health of each node", "no fault in what can be read"
	var hosts, faults, advice []string
	checks := j.checksOf(true)
	for _, c := range checks[results.Fail] {
		if c.Drain {
			hosts, faults = append(hosts, c.Host), append(faults, c.Reason)
		} else {
			advice = append(advice, c.Reason)
		}
	}
	switch passed := checks[results.Pass]; {
	case faults != nil:
		j.reject(name, required, hosts, faults)
	case j.record.Environment["GINBENCH_SYSFS"] != "":
		j.add(name, results.CannotTell, "GINBENCH_SYSFS is set, so a dump was read and not the host", required)
	case !slices.ContainsFunc(passed, verdict.ChecksANode):
		j.add(name, results.NotJudged, "no check of a node's hardware both ran and passed", "")
	default:
		j.add(name, results.Accepted, "no fault in "+namesOf(passed), required)
	}
	if advice != nil {
		j.add("Advice on the nodes' settings", results.NotJudged, firstFew(advice), "")
	}
	if skipped := checks[results.Skip]; skipped != nil {
		j.add("Parts of the nodes that are absent or unreadable", results.NotJudged, namesOf(skipped), "")
	}
}

func (j *judge) checks() {
	const name, required = "Conformance of the transport", "every check that applies passes"
	checks := j.checksOf(false)
	measured := fmt.Sprintf("%d passed, %d skipped", len(checks[results.Pass]), len(checks[results.Skip]))
	switch failed := checks[results.Fail]; {
	case failed != nil:
		j.add(name, results.Rejected, fmt.Sprintf("%d failed, %s; %s: %s", len(failed), measured, failed[0].Name, failed[0].Reason), required)
	case !j.finished(results.StageCheck):
	case checks[results.Pass] == nil:
		j.add(name, results.CannotTell, measured, required)
	default:
		j.add(name, results.Accepted, measured, required)
	}
}
