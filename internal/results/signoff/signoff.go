// Package signoff puts the parts of an acceptance into the words and tables that the screen and the page share.
// Every verdict in them is the record's.
package signoff

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/internal/sys/ranges"
	"github.com/ginbench/ginbench/results"
)

// Scope says what was tested, and when.
func Scope(record *results.Record) string {
	hosts, scope := hostsOf(record), ""
	if hosts != nil {
		scope = text.Count(len(hosts), "node", "nodes") + ", " + Hosts(hosts) + "; "
	}
	if len(record.Ranks) > 0 {
		scope += text.Count(len(record.Ranks), "rank", "ranks") + "; "
	}
	scope += text.If(record.RailOnly, "a rail-only fabric; ") + text.Date(record.Started) + " UTC"
	if !record.Finished.IsZero() {
		scope += ", for " + record.Finished.Sub(record.Started).Round(time.Second).String()
	}
	return scope
}

func hostsOf(record *results.Record) []string {
	ofNodes := list.Map(record.Acceptance.Nodes, func(n results.Node) string { return n.Host })
	return list.Set(append(ofNodes, list.Map(record.Ranks, func(r results.Rank) string { return r.Host })...))
}

var plainName = regexp.MustCompile(`^[\w.-]+$`)

// Hosts is a host list for people. It quotes a name that could be read as other hosts'.
func Hosts(names []string) string {
	var plain, parts []string
	for _, name := range names {
		if plainName.MatchString(name) {
			plain = append(plain, name)
		} else {
			parts = append(parts, strconv.Quote(name))
		}
	}
	if plain != nil {
		parts = slices.Insert(parts, 0, ranges.HostList(plain))
	}
	return strings.Join(parts, ",")
}

// Nodes gives the verdict on each node, also from the records of releases that listed only those to drain.
// Those have Slurm's names, so the other hosts are left out unless the ranks' hosts have the same.
func Nodes(record *results.Record) (nodes []results.Node) {
	a := record.Acceptance
	if len(a.Nodes) > 0 {
		return a.Nodes
	}
	rest, others := hostsOf(record), results.CannotTell
	if a.Verdict == results.Accepted {
		others = results.Accepted
	}
	for _, d := range a.Drain {
		nodes = append(nodes, results.Node{Host: d.Node, Node: d.Node, Verdict: results.Rejected})
		if i := slices.Index(rest, d.Node); i >= 0 {
			rest = slices.Delete(rest, i, i+1)
		} else {
			rest = nil
		}
	}
	for _, host := range rest {
		nodes = append(nodes, results.Node{Host: host, Node: host, Verdict: others})
	}
	return nodes
}

// Unlisted is a sentence about the nodes to drain that the host list leaves out, if there are any.
func Unlisted(a *results.Acceptance) string {
	var names []string
	listed := ranges.ExpandHostList(a.DrainList, len(a.Drain))
	for _, d := range a.Drain {
		if !slices.Contains(listed, d.Node) {
			names = append(names, d.Node)
		}
	}
	return text.If(names != nil, "To be drained, but in no host list, since Slurm would misread the name: "+Hosts(names))
}

// Drain has a row for each reason, with the nodes that share it.
func Drain(a *results.Acceptance) page.Table {
	var remarks []remark
	for _, d := range a.Drain {
		for _, reason := range d.Reasons {
			remarks = append(remarks, remark{d.Node, reason})
		}
	}
	return byRemark(remarks, "nodes", "why")
}

// Uncovered has a row for each set of GPUs and ports that some hosts left unused.
func Uncovered(a *results.Acceptance) page.Table {
	var remarks []remark
	for _, n := range a.Nodes {
		if len(n.Uncovered) > 0 {
			remarks = append(remarks, remark{n.Host, strings.Join(n.Uncovered, ", ")})
		}
	}
	return byRemark(remarks, "hosts", "carried no checked traffic")
}

type remark struct{ host, text string }

// byRemark gathers the hosts of which the same is said.
func byRemark(remarks []remark, columns ...string) page.Table {
	table := page.Table{Whole: true, Columns: page.Words(columns...)}
	texts, same := list.Group(remarks, func(r remark) string { return r.text })
	for _, said := range texts {
		table.Add(Hosts(list.Map(same[said], func(r remark) string { return r.host })), said)
	}
	return table
}

// Result words the verdict on a criterion.
func Result(v results.Verdict) string {
	return cmp.Or(map[results.Verdict]string{results.Accepted: "met", results.Rejected: "not met"}[v], verdict.Words(v))
}

// Figures sets each rate that was judged beside what was expected. The name of a collective's criterion has its size.
// The table has no column that would be empty.
func Figures(a *results.Acceptance) page.Table {
	table := page.Table{Columns: slices.Concat(page.Words("result", "criterion"),
		page.Numbers("Gb/s", "GB/s", "expected", "share", "your limit"), page.Words("limited by"))}
	for _, c := range a.Criteria {
		if f := c.Figure; f != nil && c.Verdict != results.NotJudged {
			expected, share, part := Against(f.BytesPerS, f.Expected)
			table.Rows = append(table.Rows, page.Row{Verdict: c.Verdict, Cells: []string{Result(c.Verdict), c.Name + text.If(f.Test == "pairs", " at "+units.Size(f.Bytes)),
				text.If(f.Test == "pairs", Gbits(f.BytesPerS)), text.Figure(&f.BytesPerS, 1e-9), expected, share,
				text.If(f.LimitBytesPerS != nil, text.Figure(f.LimitBytesPerS, 1e-9)), part}})
		}
	}
	return table.WithoutEmptyColumns()
}

var parts = map[results.Part]string{results.PartNVLink: "NVLink", results.PartPCIe: "PCIe", results.PartCPU: "way through CPU",
	results.PartMember: "bond member or plane", results.PartNIC: "NIC"}

// Against words an expectation: in GB/s, the share of it that was reached, and the part that sets it.
func Against(bytesPerS float64, e *results.Expectation) (expected, share, part string) {
	if e == nil || e.BytesPerS <= 0 {
		return "unknown", "", ""
	}
	return text.If(e.AtMost, "at most ") + text.Figure(&e.BytesPerS, 1e-9), fmt.Sprintf("%.0f%%", 100*bytesPerS/e.BytesPerS), cmp.Or(parts[e.Part], string(e.Part))
}

// Gbits writes a rate in Gb/s, as links are sold, to three digits.
func Gbits(bytesPerS float64) string {
	gbits, decimals := bytesPerS*8e-9, 0
	if gbits > 0 {
		decimals = max(0, 2-int(math.Floor(math.Log10(gbits))))
	}
	return strconv.FormatFloat(gbits, 'f', decimals, 64)
}

// Timeline has a line for each of a suspect's incidents, unless there is only one, of which its reason says all.
func Timeline(s results.Suspect) (lines []string) {
	for i := 0; i < len(s.Incidents) && len(s.Incidents) > 1; i++ {
		lines = append(lines, Incident(s.Incidents[i]))
	}
	return lines
}

// Incident says what was seen, and when.
func Incident(i results.Incident) string {
	from, to := i.From.UTC(), i.To.UTC()
	words := cmp.Or(text.If(i.Kind == results.IncidentLoss, "packet loss"), string(i.Kind))
	if i.BytesPerS != nil {
		words += " at " + Gbits(*i.BytesPerS) + " Gb/s"
	}
	words += text.If(i.Count > 1, fmt.Sprintf(", %d times", i.Count))
	end := to.Format(time.DateTime)
	if from.Format(time.DateOnly) == to.Format(time.DateOnly) {
		end = to.Format(time.TimeOnly)
	}
	return words + " from " + from.Format(time.DateTime) + " to " + end + " UTC"
}
