package report

import (
	"slices"

	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// checks shows the latest checks of doctor, or else those of the transports.
func (c Content) checks(id, title string, doctors bool) []page.Section {
	runs := series.LatestChecks(c.Launches, doctors)
	if runs == nil {
		return nil
	}
	s := page.Section{ID: id, Title: title, Verdict: verdict.OfChecks(runs)}
	var all []results.Check
	for _, l := range runs {
		all = append(all, l.Checks...)
		before := len(s.Findings)
		for _, check := range l.Checks {
			if v, word := verdict.OfCheck(check); check.Outcome == results.Fail {
				s.Findings = append(s.Findings, page.Section{Verdict: v, Label: word, Title: check.Reason,
					Items: page.List(checkName(check) + ": " + check.Claim), Commands: commandsOf(l)})
			}
		}
		if l.Status != results.OK && len(s.Findings) == before {
			s.Findings = append(s.Findings, page.Section{Verdict: s.Verdict, Label: string(l.Status), Title: "The run broke off: " + l.Error, Commands: commandsOf(l)})
		}
	}
	s.Lead, _ = verdict.CheckSummary(all)
	s.Lead += ", on " + text.Date(runs[0].Time)
	if len(runs) > 1 {
		s.Lead += " and in " + text.Count(len(runs)-1, "earlier run", "earlier runs") + " on other hosts or transports"
	}
	if s.Findings == nil {
		s.Commands = commandsOf(runs[:min(len(runs), 8)]...)
	}
	table := checksTable(all)
	table.Title, table.Folded = "Every check", len(c.History.Rows) > 0 // unless the checks are all that the page has
	s.Tables = []page.Table{table}
	return []page.Section{s}
}

func checkName(c results.Check) string {
	if series.IsDoctors(c) {
		return c.Name
	}
	return c.Name + " on " + c.Transport
}

func checksTable(checks []results.Check) page.Table {
	order := []results.Outcome{results.Fail, results.Skip, results.Pass}
	byOutcome := func(a, b results.Check) int { return slices.Index(order, a.Outcome) - slices.Index(order, b.Outcome) }
	table := page.Table{Columns: page.Words("outcome", "check", "claim", "reason")}
	for _, c := range slices.SortedStableFunc(slices.Values(checks), byOutcome) {
		v, word := verdict.OfCheck(c)
		table.Rows = append(table.Rows, page.Row{Verdict: v, Cells: []string{word, checkName(c), c.Claim, c.Reason}})
	}
	return table
}
