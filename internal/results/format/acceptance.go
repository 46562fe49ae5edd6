package format

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/junit"
	"github.com/ginbench/ginbench/internal/results/signoff"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// Verdict is the table of a run of accept, which fits on a screen and leaves the rest to the page and the record.
var Verdict = Format{Name: Table.Name, Holds: Acceptances, Write: func(w io.Writer, record *results.Record) error {
	return writeAcceptance(w, record, true)
}}

// briefEntries is how many of a list the screen has.
const briefEntries = 8

// writeAcceptance ends with the verdict, where a job's log is read first.
func writeAcceptance(w io.Writer, record *results.Record, brief bool) error {
	a := record.Acceptance
	if a == nil {
		return nil
	}
	var criteria, uncovered, reasons []string
	for _, c := range a.Criteria {
		if brief && (c.Verdict == results.Accepted || c.Verdict == results.NotJudged) {
			continue
		}
		const indent = "             "
		lead := fmt.Sprintf("%-*s", len(indent), text.Printable(verdict.Words(c.Verdict)))
		criteria = append(criteria, text.Wrap(lead, indent, text.Printable(c.Name+": "+finding(c))))
	}
	for _, row := range signoff.Uncovered(a).Rows {
		uncovered = append(uncovered, text.Wrap("", "  ", text.Printable("not covered on "+row.Cells[0]+": "+row.Cells[1])))
	}
	for _, row := range signoff.Drain(a).Rows {
		reasons = append(reasons, text.Wrap("", "  ", text.Printable(row.Cells[0]+": "+row.Cells[1])))
	}
	out := "\n" + text.Wrap("", "  ", text.Printable(signoff.Scope(record)))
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
	_, err := io.WriteString(w, out+text.Wrap("", "  ", text.Printable(conclusion(a))))
	return err
}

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
	var cases []junit.Case
	add := func(class, name string, v results.Verdict, reason string) {
		c := junit.Case{Class: class, Name: text.Printable(name)}
		c.Conclude(v, text.Printable(reason))
		cases = append(cases, c)
	}
	a := record.Acceptance
	add("accept", "the verdict", a.Verdict, a.Summary)
	var screen strings.Builder
	_ = writeAcceptance(&screen, record, false) // a Builder takes everything
	cases[0].Output = screen.String()
	if !record.Finished.IsZero() {
		cases[0].Seconds = junit.Seconds(record.Finished.Sub(record.Started).Seconds())
	}
	for _, c := range a.Criteria {
		add("accept.criteria", c.Name, c.Verdict, finding(c))
	}
	for _, n := range signoff.Nodes(record) {
		reason := a.Summary
		if i := slices.IndexFunc(a.Drain, func(d results.Drain) bool { return d.Node == n.Node }); i >= 0 {
			reason = "drain: " + strings.Join(a.Drain[i].Reasons, "; ")
		} else if len(n.Uncovered) > 0 {
			reason = "not covered: " + strings.Join(n.Uncovered, ", ")
		}
		add("accept.nodes", n.Host, n.Verdict, reason)
	}
	return junit.Write(w, "ginbench accept", cases)
}
