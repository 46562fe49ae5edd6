package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// Document lays the result out.
func (r *Result) Document() page.Document {
	d := page.Document{Title: r.Summary, Suite: "ginbench compare", Cases: r.cases()}
	if r.Across == "" || len(r.Rows) > 0 {
		d.Paragraphs = []string{r.basis()}
	}
	var findings, held, changed []string
	for _, check := range r.Limits {
		if check.Broken {
			findings = append(findings, LimitBroken.String()+": "+check.Text)
		} else {
			held = append(held, check.Text)
		}
	}
	for _, f := range r.Findings {
		findings = append(findings, f.Outcome.String()+": "+f.Text)
	}
	for _, d := range r.Differences {
		line := fmt.Sprintf("%s: was %s, now %s", d.Name, d.Base, d.New)
		if against := r.against(d.Baseline, d.Sides); against != "" {
			line += " (" + against + ")"
		}
		changed = append(changed, line)
	}
	addList := func(title string, lines []string) {
		if len(lines) > 0 {
			d.Sections = append(d.Sections, page.Section{Title: title, Items: page.List(lines...)})
		}
	}
	addList("Problems", r.Problems)
	addList("Findings", findings)
	addList("Differences in the environment", changed)
	addList("Notes", r.Notes)
	addList("Limits that hold", held)
	for _, rows := range list.Runs(r.Rows, sameCurve) {
		table := page.Table{Columns: slices.Concat(page.Numbers(rows[0].SizeUnit()), rowColumns)}
		for _, row := range rows {
			table.Add(row.cells(row.Size(row.Bytes))...)
		}
		d.Sections = append(d.Sections, page.Section{Title: r.curveName(&rows[0]), Tables: []page.Table{table}, Items: rowNotes(rows)})
	}
	return d
}

func (r *Result) basis() string {
	phrase := newLaunches(r.NewLaunches)
	for i, b := range r.Baselines {
		joint := " against "
		if i > 0 {
			joint = " and "
		}
		phrase += fmt.Sprintf("%s%d of %s", joint, b.Launches, baselineName(b.Name))
	}
	if r.Across != "" {
		phrase = "across " + string(r.Across) + ": " + phrase
	}
	if slices.ContainsFunc(r.Rows, func(row Row) bool { return row.Turns > 0 }) {
		phrase += ", paired turn by turn"
	}
	if len(r.Baselines) > 0 {
		phrase += fmt.Sprintf("; threshold %.4g%%", 100*r.Threshold)
	}
	return phrase
}

func (r *Result) curveName(row *Row) string {
	return strings.TrimSpace(r.names.Curve(row.Curve) + " " + r.against(row.Baseline, row.Sides))
}

// Table has the rows of all curves, the worst first.
func (r *Result) Table() page.Table {
	table := page.Table{Title: "Rows, the worst first", Folded: true, Columns: slices.Concat(page.Words("row"), rowColumns, page.Words("notes"))}
	for _, row := range slices.SortedStableFunc(slices.Values(r.Rows), func(a, b Row) int { return a.Outcome.Compare(b.Outcome) }) {
		name := r.curveName(&row) + ", " + row.SizeWithUnit(row.Bytes)
		table.Add(append(row.cells(name), strings.Join(row.Notes, "; "))...)
	}
	return table
}

var rowColumns = append(page.Numbers("figure", "launches", "base", "new", "change", "95% interval"), page.Words("verdict")...)

// cells has the row's name, and then rowColumns.
func (r *Row) cells(name string) []string {
	change, interval := "-", "-"
	if r.Change != nil {
		change = text.Percent(*r.Change)
	}
	if r.Interval != nil {
		interval = r.Interval.String()
	}
	return []string{name, string(r.Statistic) + " " + r.Unit, fmt.Sprintf("%d, %d", r.Base.Launches, r.New.Launches),
		r.Base.text(), r.New.text(), change, interval, r.Outcome.String()}
}

func (s Side) text() string {
	if s.Value == nil {
		return "-"
	}
	return figure(*s.Value)
}

// Figures gives the row's figures in a phrase.
func (r *Row) Figures() string {
	phrase := fmt.Sprintf("%s %s to %s %s, from %d and %d launches", r.Statistic, r.Base.text(), r.New.text(), r.Unit, r.Base.Launches, r.New.Launches)
	if r.Change != nil {
		phrase += ", " + text.Percent(*r.Change)
	}
	if r.Interval != nil {
		phrase += " (95% interval " + r.Interval.String() + ")"
	}
	return phrase
}

// rowNotes gives each note on a curve's rows once, with the sizes that it is about.
func rowNotes(rows []Row) []page.Item {
	var notes []string
	keys := map[string][]series.Key{}
	for _, row := range rows {
		for _, note := range row.Notes {
			if keys[note] == nil {
				notes = append(notes, note)
			}
			keys[note] = append(keys[note], row.Key)
		}
	}
	for i, note := range notes {
		notes[i] = sizeList(keys[note]) + ": " + note
	}
	return page.List(notes...)
}

func (r *Result) cases() []page.Case {
	cases := []page.Case{{Class: "compare", Name: "the new side is complete", Verdict: results.Accepted}}
	if len(r.Problems) > 0 {
		cases[0].Verdict, cases[0].Reason = Failed.Verdict(), strings.Join(r.Problems, "; ")
	} else if len(r.doubts) > 0 {
		cases[0].Verdict, cases[0].Reason = results.CannotTell, strings.Join(r.doubts, "; ")
	}
	for _, row := range r.Rows {
		phrase := row.Outcome.String() + ": " + row.Figures() + outlook(row.Detectable, row.MoreLaunches)
		phrase = strings.Join(append([]string{phrase}, row.Notes...), "; ")
		cases = append(cases, page.Case{Class: r.curveName(&row), Name: row.SizeWithUnit(row.Bytes), Verdict: row.Outcome.Verdict(), Reason: phrase, Output: phrase})
	}
	for _, c := range r.Limits {
		cases = append(cases, page.Case{Class: r.names.Curve(c.Curve), Name: fmt.Sprintf("%s, limit %d, %s", c.SizeWithUnit(c.Bytes), c.Limit, c.Bound),
			Verdict: verdict.AcceptedIf(!c.Broken), Reason: LimitBroken.String() + ": " + c.Text, Output: c.Text})
	}
	return cases
}
