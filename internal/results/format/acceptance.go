package format

import (
	"fmt"
	"io"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// writeAcceptance ends with the verdict, where a job's log is read first.
func writeAcceptance(w io.Writer, a *results.Acceptance) error {
	if a == nil {
		return nil
	}
	const indent = "             "
	out := "\n"
	for _, c := range a.Criteria {
		line := c.Name + ": " + c.Measured
		if c.Required != "" && c.Verdict != results.NotJudged {
			line += " (required: " + c.Required + ")"
		}
		out += text.Wrap(fmt.Sprintf("%-*s", len(indent), text.Printable(verdict.Words(c.Verdict))), indent, text.Printable(line))
	}
	out += "\n"
	for _, d := range a.Drain {
		for _, reason := range d.Reasons {
			out += text.Wrap("", "  ", text.Printable(d.Node+": "+reason))
		}
	}
	if a.DrainList != "" {
		out += "nodes to drain: " + text.Printable(a.DrainList) + "\n"
	}
	_, err := io.WriteString(w, out+text.Wrap("", "  ", text.Printable(verdict.Words(a.Verdict)+": "+a.Summary)))
	return err
}
