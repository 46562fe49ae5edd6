// Package acceptance judges the record of ginbench accept.
//
// A criterion is met only by a measurement that was held to something: a limit from a file, a line rate, or the
// other hosts. One that had nothing to be held to is not judged. The nodes are accepted only if the speed of their
// network was held to at least one of the three.
package acceptance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/linerate"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/sys/ranges"
	"github.com/ginbench/ginbench/results"
)

// Stage is a part of an acceptance.
type Stage int

// The stages, in their order. Pairs come before the checks, each of which would wait for a dead link.
const (
	Doctor Stage = iota + 1
	Pairs
	Checks
	Collectives
	Rails
)

// Terms are what Judge must know that the record does not hold.
type Terms struct {
	Limits    []compare.Limit
	Threshold float64 // by how much slower than the others of its class a pair or a rail may be

	Done    Stage    // the last that ran to its end
	Hosts   []Host   // of the job
	Lost    []string // the hosts that ended the run, by dying or by not answering
	NoRails string   // why the ranks could not be split into rails, though the hosts have several
	// RailOnly says that pairs failed from one rail to another, and none worked.
	RailOnly bool
	// OnlyHost says that host memory, a transport or a NIC was asked for by name.
	OnlyHost bool
}

// Host is what a host has, whether or not the job uses it.
type Host struct {
	Name  string
	Node  string // Slurm's name for it, if known
	GPUs  int
	Ports []string // of RDMA NICs: those that ranks may be given
	Dump  bool     // doctor read a dump instead of it
}

type judge struct {
	Terms
	record   *results.Record
	criteria []results.Criterion
	drain    map[string][]string
	// measures are what the network's speed was held to, in words.
	measures []string
	// bounded has the tests whose speed a limit from the file has judged.
	bounded map[subject]bool
	// viaCPU has, for each rank, PHB or SYS if its GPU reaches its NIC through the CPU by design.
	viaCPU []string
}

// subject is a test over the whole job, or on its rails.
type subject struct {
	test   string
	byRail bool
}

// Judge takes a record that may have been cut short at any point.
func Judge(record *results.Record, terms Terms) *results.Acceptance {
	j := &judge{Terms: terms, record: record, drain: map[string][]string{}, bounded: map[subject]bool{}, viaCPU: linerate.ViaCPU(record.Ranks)}
	limits := j.limits()
	j.completion()
	j.stage(Doctor, "Health of each node", j.doctor)
	j.stage(Pairs, "Pairs", j.pairs)
	if j.RailOnly {
		j.add("Rails reach each other", results.CannotTell, "they do not, so the later stages were left out; on a rail-only fabric accept one rail "+
			"at a time with --nic, and otherwise check the switches that join the rails", "")
	}
	j.stage(Checks, "Conformance of the transport", j.checks)
	j.stage(Collectives, "Collectives", j.collectives)
	j.stage(Rails, "Collectives by rail", j.rails)
	j.countersUnderLoad()
	j.criteria = append(j.criteria, limits...)
	if j.Done == Rails && j.measures == nil && j.count(results.Rejected) == 0 {
		j.add("Speed of the network", results.CannotTell, "nothing shows whether it is fast enough",
			"at least 3 hosts to compare, RDMA NICs of a known line rate, or --limits with a bound on a rate")
	}
	return j.conclude()
}

func (j *judge) add(name string, verdict results.Verdict, measured, required string) {
	j.criteria = append(j.criteria, results.Criterion{Name: name, Verdict: verdict, Measured: measured, Required: required})
}

func (j *judge) heldTo(measure string) {
	if !slices.Contains(j.measures, measure) {
		j.measures = append(j.measures, measure)
	}
}

func (j *judge) blame(host, reason string) {
	if i := slices.IndexFunc(j.Hosts, func(h Host) bool { return h.Name == host }); i >= 0 {
		host = cmp.Or(j.Hosts[i].Node, host)
	}
	j.drain[host] = append(j.drain[host], reason)
}

func (j *judge) stage(stage Stage, name string, judge func()) {
	if j.Done >= stage {
		judge()
	} else {
		j.add(name, results.CannotTell, "not run to the end", "")
	}
}

func (j *judge) count(verdict results.Verdict) (n int) {
	for _, c := range j.criteria {
		if c.Verdict == verdict {
			n++
		}
	}
	return n
}

func (j *judge) completion() {
	const name, required = "Every host takes part", "no host dies or stops answering"
	switch failure := j.record.Error; {
	case len(j.Lost) > 0:
		j.add(name, results.Rejected, "lost "+ranges.HostList(j.Lost)+": "+failure, required)
		for _, host := range j.Lost {
			j.blame(host, "it was lost during the run: "+failure)
		}
	case j.record.Failure.Is(results.FailureWrongData):
		j.add("Data arrives intact", results.Rejected, failure, "every payload as it was sent")
	case j.record.Status != results.OK:
		j.add(name, results.CannotTell, failure, "the run ends")
	default:
		j.add(name, results.Accepted, text.Count(len(j.Hosts), "host", "hosts")+", "+text.Count(len(j.record.Ranks), "rank", "ranks"), required)
	}
}

func (j *judge) conclude() *results.Acceptance {
	a := &results.Acceptance{Criteria: j.criteria, Drain: []results.Drain{}}
	nodes := slices.Sorted(maps.Keys(j.drain))
	for _, node := range nodes {
		a.Drain = append(a.Drain, results.Drain{Node: node, Reasons: j.drain[node]})
	}
	a.DrainList = ranges.HostList(nodes)
	unmet := text.Count(j.count(results.Rejected), "criterion is", "criteria are") + " not met"
	switch undecided := slices.IndexFunc(j.criteria, func(c results.Criterion) bool { return c.Verdict == results.CannotTell }); {
	case len(nodes) > 0:
		a.Verdict, a.Summary = results.Rejected, fmt.Sprintf("%s, and %s should be drained.", unmet, text.Count(len(nodes), "node", "nodes"))
	case j.count(results.Rejected) > 0:
		a.Verdict, a.Summary = results.Rejected, unmet+", and no one node is to blame."
	case undecided >= 0:
		a.Verdict, a.Summary = results.CannotTell, "No fault was shown, but that is not enough. "+j.criteria[undecided].Name+": "+j.criteria[undecided].Measured+"."
	default:
		a.Verdict = results.Accepted
		a.Summary = fmt.Sprintf("%d criteria are met. Speed was held to %s.", j.count(results.Accepted), strings.Join(j.measures, " and "))
		if slices.Equal(j.measures, []string{otherHosts}) {
			a.Summary += " A fault that all hosts share would not show."
		}
		if n := j.count(results.NotJudged); n > 0 {
			a.Summary += fmt.Sprintf(" %s not judged.", text.Count(n, "other item was", "other items were"))
		}
	}
	return a
}

// The measures.
const (
	otherHosts = "the other hosts"
	lineRate   = "the line rate"
	limitsFile = "the file's limits"
)

// some lists the first few.
func some(all []string) string { return strings.Join(text.FirstFew(all, 3, ""), "; ") }
