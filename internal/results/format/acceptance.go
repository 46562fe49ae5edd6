package format

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/signoff"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// Verdict is the table of a run of accept, which fits on a screen and leaves the rest to the page and the record.
var Verdict = Format{Name: Table.Name, Holds: Acceptances, Write: func(w io.Writer, record *results.Record) error {
	return write(w, acceptance(record, true))
}}

// briefEntries is how many of a list the screen has.
const briefEntries = 8

// acceptance ends with the verdict, where a job's log is read first.
func acceptance(record *results.Record, brief bool) string {
	a := record.Acceptance
	if a == nil {
		return ""
	}
	var criteria []string
	for _, c := range a.Criteria {
		if brief && (c.Verdict == results.Accepted || c.Verdict == results.NotJudged) {
			continue
		}
		const indent = "             "
		lead := fmt.Sprintf("%-*s", len(indent), text.Printable(verdict.Words(c.Verdict)))
		criteria = append(criteria, text.Wrap(lead, indent, text.Printable(c.Name+": "+finding(c))))
	}
	uncovered := list.Map(signoff.Uncovered(a).Rows, func(r page.Row) string { return wrapped("not covered on " + strings.Join(r.Cells, ": ")) })
	reasons := list.Map(signoff.Drain(a).Rows, func(r page.Row) string { return wrapped(strings.Join(r.Cells, ": ")) })
	out := "\n" + wrapped(signoff.Scope(record))
	if figures := signoff.Figures(a); figures.Rows != nil {
		out += figures.Text()
	}
	for _, entries := range [][]string{criteria, uncovered, reasons} {
		if more := len(entries) - briefEntries; brief && more > 0 {
			entries = append(entries[:briefEntries], fmt.Sprintf("and %d more, which the page (-o) and the record (-J) have\n", more))
		}
		out += text.If(entries != nil, "\n"+strings.Join(entries, ""))
	}
	out += "\n" + text.If(a.DrainList != "", "nodes to drain: "+text.Printable(a.DrainList)+"\n")
	if unlisted := signoff.Unlisted(a); unlisted != "" {
		out += text.Wrap("", "  ", unlisted)
	}
	return out + wrapped(conclusion(a))
}

func wrapped(paragraph string) string { return text.Wrap("", "  ", text.Printable(paragraph)) }

func conclusion(a *results.Acceptance) string { return verdict.Words(a.Verdict) + ": " + a.Summary }

func finding(c results.Criterion) string {
	return c.Measured + text.If(c.Required != "" && c.Verdict != results.NotJudged, " (required: "+c.Required+")")
}

// TestCases writes an acceptance as JUnit, or else the record's checks. An acceptance leaves those out, since its
// criteria have judged them: doctor's advice fails none.
func TestCases(w io.Writer, record *results.Record) error {
	if record.Acceptance == nil {
		return JUnit(w, record)
	}
	a := record.Acceptance
	cases := []page.Case{{Class: "accept", Name: "the verdict", Verdict: a.Verdict, Reason: a.Summary}}
	if !record.Finished.IsZero() {
		cases[0].Seconds = record.Finished.Sub(record.Started).Seconds()
	}
	for _, c := range a.Criteria {
		cases = append(cases, page.Case{Class: "accept.criteria", Name: c.Name, Verdict: c.Verdict, Reason: finding(c)})
	}
	for _, n := range signoff.Nodes(record) {
		reason := a.Summary
		if i := slices.IndexFunc(a.Drain, func(d results.Drain) bool { return d.Node == n.Node }); i >= 0 {
			reason = "drain: " + strings.Join(a.Drain[i].Reasons, "; ")
		} else if len(n.Uncovered) > 0 {
			reason = "not covered: " + strings.Join(n.Uncovered, ", ")
		}
		cases = append(cases, page.Case{Class: "accept.nodes", Name: n.Host, Verdict: n.Verdict, Reason: reason})
	}
	return page.WriteJUnit(w, "ginbench accept", acceptance(record, false), cases)
}
