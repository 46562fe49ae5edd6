package acceptance

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/internal/sys/ranges"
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
	var names []string
	for _, c := range checks {
		names = append(names, c.Name)
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

func (j *judge) doctor() {
	const name, required = "Health of each node", "no fault in PCIe, ports, GPUs or GPUDirect"
	var faults, advice []string
	checks := j.checksOf(true)
	for _, c := range checks[results.Fail] {
		if c.Drain {
			faults = append(faults, c.Reason)
			j.blame(c.Host, c.Reason)
		} else {
			advice = append(advice, c.Reason)
		}
	}
	switch passed := checks[results.Pass]; {
	case faults != nil:
		j.add(name, results.Rejected, some(faults), required)
	case slices.ContainsFunc(j.Hosts, func(h Host) bool { return h.Dump }):
		j.add(name, results.NotJudged, "GINBENCH_SYSFS is set, so a dump was read and not the host", "")
	case !slices.ContainsFunc(passed, verdict.ChecksANode):
		j.add(name, results.NotJudged, "no check of a node's own parts could be made and passed", "")
	default:
		j.add(name, results.Accepted, "no fault in "+namesOf(passed), "no fault in what can be read")
	}
	if advice != nil {
		j.add("Advice on the nodes' settings", results.NotJudged, some(advice), "")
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
	case checks[results.Pass] == nil:
		j.add(name, results.CannotTell, measured, required)
	default:
		j.add(name, results.Accepted, measured, required)
	}
}

// coverage keeps a node from being accepted on one of its eight GPUs and NICs, or on its host memory alone.
func (j *judge) coverage(rows []results.Row) {
	gpus, nics, onHost := map[string]map[string]bool{}, map[string]map[string]bool{}, false
	for _, h := range j.Hosts {
		gpus[h.Name], nics[h.Name] = map[string]bool{}, map[string]bool{}
	}
	for _, row := range rows {
		onHost = onHost || row.Options.LocalMemory == ""
		for _, number := range row.Pair {
			rank := j.record.Ranks[number]
			if rank.GPU != nil && row.Options.LocalMemory != "" {
				gpus[rank.Host][rank.GPU.UUID] = true
			}
			if rank.NIC != nil && j.across(row) && !overTCP(row) {
				for name := range strings.SplitSeq(rank.NIC.Name, ",") {
					nics[rank.Host][name] = true
				}
			}
		}
	}
	short, spare, devices := map[string][]string{}, map[string][]string{}, 0
	for _, h := range j.Hosts {
		devices += len(gpus[h.Name]) + len(nics[h.Name])
		if used := len(gpus[h.Name]); used < h.GPUs {
			gap := fmt.Sprintf("%d of %s", used, text.Count(h.GPUs, "GPU", "GPUs"))
			short[gap] = append(short[gap], h.Name)
		} else if used > 0 && onHost {
			const gap = "host memory for some pairs"
			short[gap] = append(short[gap], h.Name)
		}
		// Beyond one for each GPU, a NIC may be for storage.
		gap := fmt.Sprintf("%d of %s", len(nics[h.Name]), text.Count(len(h.Ports), "RDMA port", "RDMA ports"))
		if used := len(nics[h.Name]); len(j.Hosts) > 1 && used < min(len(h.Ports), max(h.GPUs, 1)) {
			short[gap] = append(short[gap], h.Name)
		} else if used < len(h.Ports) {
			spare[gap] = append(spare[gap], h.Name)
		}
	}
	words := func(gaps map[string][]string) string {
		var all []string
		for _, gap := range slices.Sorted(maps.Keys(gaps)) {
			all = append(all, gap+" on "+ranges.HostList(gaps[gap]))
		}
		return "used only " + some(all)
	}
	const name, required = "GPUs and NICs measured", "a rank for each GPU, with GPU memory, over RDMA"
	switch {
	case len(short) > 0 && j.OnlyHost:
		j.add(name, results.NotJudged, words(short)+", as the command asked", "")
	case len(short) > 0:
		j.add(name, results.CannotTell, words(short), required)
	case len(spare) > 0:
		j.add(name, results.NotJudged, words(spare), "")
	case devices > 0:
		j.add(name, results.Accepted, fmt.Sprint("all ", devices), required)
	}
}
