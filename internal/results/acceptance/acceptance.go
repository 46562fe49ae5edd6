package acceptance

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/links"
	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/sys/ranges"
	"github.com/ginbench/ginbench/results"
)

type judge struct {
	links    *links.Judge
	record   *results.Record
	criteria []results.Criterion
	suspects []results.Suspect
	drain    map[string][]string // reasons, by host
	// floors has the collectives that the user has limited, each with its least bus bandwidth, or 0 for another kind of limit.
	floors map[measurement]float64
	// bounded says that the user has limited a large collective over the whole job. That limit then vouches for the
	// links and collectives that have no expected rate.
	bounded bool
	// unexplained says that something is wrong, and no host is to blame for it.
	unexplained bool
	noise       string // the first criterion that was too noisy
}

func newJudge(record *results.Record, terms links.Terms) *judge {
	return &judge{links: links.New(record, terms), record: record, drain: map[string][]string{}, floors: map[measurement]float64{}}
}

// Judge takes a record that may have been cut short at any point.
func Judge(record *results.Record, terms links.Terms) *results.Acceptance {
	j := newJudge(record, terms)
	limits := j.limits()
	j.completion()
	j.doctor()
	j.pairs()
	nodes := j.coverage()
	j.checks()
	j.collectives()
	for _, c := range limits {
		j.addCriterion(c, false)
	}
	return j.conclude(nodes)
}

// addCriterion records a criterion. blamed says that, if it is not met, some hosts are being drained for it.
func (j *judge) addCriterion(c results.Criterion, blamed bool) {
	j.criteria = append(j.criteria, c)
	j.unexplained = j.unexplained || c.Verdict == results.CannotTell || c.Verdict == results.Rejected && !blamed
}

func (j *judge) add(name string, verdict results.Verdict, measured, required string) {
	j.addCriterion(results.Criterion{Name: name, Verdict: verdict, Measured: measured, Required: required}, false)
}

// reject blames hosts, each for a reason.
func (j *judge) reject(name, required string, hosts, reasons []string) {
	for i, host := range hosts {
		j.drain[host] = append(j.drain[host], reasons[i])
	}
	j.addCriterion(results.Criterion{Name: name, Verdict: results.Rejected, Measured: firstFew(slices.Compact(reasons)), Required: required}, true)
}

func (j *judge) tooNoisy(c *results.Criterion, why string) {
	c.Verdict, c.Measured = results.CannotTell, c.Measured+"; too noisy to tell, because "+why
	j.noise = cmp.Or(j.noise, c.Name+": "+why)
}

func (j *judge) finished(name results.StageName) bool {
	return slices.ContainsFunc(j.record.Stages, func(s results.Stage) bool { return s.Name == name && !s.Finished.IsZero() })
}

func (j *judge) completion() {
	const name, required = "Every host takes part", "no host dies or stops answering"
	var left []string
	for _, s := range j.record.Stages {
		if s.Finished.IsZero() {
			left = append(left, string(s.Name))
		}
	}
	switch failure := cmp.Or(j.record.Failure, &results.Failure{}); {
	case isLoss(failure) && failure.Hosts != nil:
		j.reject(name, required, failure.Hosts, slices.Repeat([]string{"it was lost during the run: " + j.record.Error}, len(failure.Hosts)))
		j.unexplained = true // the other hosts have not been through every stage
	case failure.Is(results.FailureWrongData):
		j.add("Data arrives intact", results.Rejected, j.record.Error, "every payload as it was sent")
	case j.record.Status != results.OK:
		j.add(name, results.CannotTell, j.record.Error, "the run ends")
	case left != nil || j.record.Stages == nil:
		j.add("Every stage runs", results.CannotTell, "left out: "+strings.Join(left, ", "), "all")
	default:
		j.add(name, results.Accepted, text.Count(len(j.record.Hosts), "host", "hosts")+", "+text.Count(len(j.record.Ranks), "rank", "ranks"), required)
	}
}

func isLoss(failure *results.Failure) bool {
	return slices.Contains([]results.FailureKind{results.FailureDied, results.FailureUnresponsive, results.FailureNotJoined, results.FailureLinkDown}, failure.Kind)
}

// plainName matches what Slurm reads as one node, but for ALL.
var plainName = regexp.MustCompile(`^\w[\w.-]*$`)

func (j *judge) conclude(nodes []results.Node) *results.Acceptance {
	a := &results.Acceptance{Criteria: j.criteria, Drain: []results.Drain{}, Nodes: nodes}
	slurmNames := map[string]string{}
	for i := range nodes {
		n := &nodes[i]
		slurmNames[n.Host], n.Verdict = n.Node, results.Accepted
		if j.drain[n.Host] != nil {
			n.Verdict = results.Rejected
		} else if j.unexplained {
			n.Verdict = results.CannotTell
		}
	}
	var listed []string
	for _, host := range slices.Sorted(maps.Keys(j.drain)) {
		node, known := slurmNames[host]
		if !known { // it never joined
			node, a.Nodes = host, append(a.Nodes, results.Node{Host: host, Node: host, Verdict: results.Rejected})
		}
		a.Drain = append(a.Drain, results.Drain{Node: node, Reasons: j.drain[host]})
		if plainName.MatchString(node) && !strings.EqualFold(node, "all") {
			listed = append(listed, node)
		}
	}
	a.DrainList = ranges.HostList(listed)
	a.Verdict, a.Summary = j.summary(len(a.Drain))
	a.TooNoisy = a.Verdict == results.CannotTell && j.noise != "" && j.record.Status == results.OK
	if a.TooNoisy {
		a.Summary = "Too noisy to tell. " + j.noise + ". Run it again on idle hosts."
	}
	if odd := len(a.Drain) - len(listed); odd > 0 {
		a.Summary += fmt.Sprintf(" The list leaves out %s that Slurm would misread.", text.Count(odd, "name", "names"))
	}
	return a
}

func (j *judge) summary(drained int) (results.Verdict, string) {
	_, with := list.Group(j.criteria, func(c results.Criterion) results.Verdict { return c.Verdict })
	unmet := text.Count(len(with[results.Rejected]), "criterion is", "criteria are") + " not met"
	first := func(v results.Verdict) string { return with[v][0].Name + ": " + with[v][0].Measured + "." }
	switch {
	case drained > 0:
		return results.Rejected, fmt.Sprintf("%s, and %s should be drained.", unmet, text.Count(drained, "node", "nodes"))
	case with[results.Rejected] != nil:
		return results.Rejected, unmet + ", and no single node is to blame. " + first(results.Rejected)
	case with[results.CannotTell] != nil:
		return results.CannotTell, "No fault was found, but not everything could be judged. " + first(results.CannotTell)
	}
	return results.Accepted, fmt.Sprintf("%d criteria are met.", len(with[results.Accepted])) + text.If(j.record.RailOnly, " The rails do not reach each other.")
}

func firstFew(all []string) string { return strings.Join(text.FirstFew(all, 3, ""), "; ") }
