package compare

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/junit"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
	"github.com/ginbench/ginbench/internal/results/text"
)

// Formats lists what Write accepts.
var Formats = []string{"table", "markdown", "json", "junit"}

// Write writes the result in one of Formats.
func (r *Result) Write(w io.Writer, format string) error {
	var text strings.Builder
	switch format {
	case "table":
		r.layOut(terminal{&text})
	case "markdown":
		r.layOut(markdown{&text})
	case "json":
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	case "junit":
		return junit.Write(w, "ginbench compare", r.cases())
	default:
		return fmt.Errorf("the format %q is none of %s", format, strings.Join(Formats, ", "))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// document is a format for people. It escapes all the text that it is given.
type document interface {
	title(text string)
	heading(text string)
	paragraph(text string)
	list(items []string)
	table(cells [][]string) // the first row names the columns
}

func (r *Result) layOut(d document) {
	d.title(r.Summary)
	if r.Across == "" || len(r.Rows) > 0 {
		d.paragraph(r.basis())
	}
	for _, s := range r.sections() {
		if len(s.items) > 0 {
			d.heading(s.name)
			d.list(s.items)
		}
	}
	for _, rows := range statistics.Runs(r.Rows, sameCurve) {
		d.heading(r.curveName(&rows[0]))
		cells := [][]string{{rows[0].Key().SizeUnit(), "figure", "launches", "base", "new", "change", "95% interval", "verdict"}}
		for i := range rows {
			cells = append(cells, rows[i].cells())
		}
		d.table(cells)
		if notes := rowNotes(rows); len(notes) > 0 {
			d.list(notes)
		}
	}
}

func (r *Result) basis() string {
	phrase := text.Count(r.NewLaunches, "new launch", "new launches")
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

type section struct {
	name  string
	items []string
}

func (r *Result) sections() []section {
	var findings, held, changed []string
	for _, check := range r.Limits {
		if check.Broken {
			findings = append(findings, LimitBroken.String()+": "+check.Text)
		} else {
			held = append(held, check.Text)
		}
	}
	for _, f := range r.Findings {
		findings = append(findings, f.Verdict.String()+": "+f.Text)
	}
	for _, d := range r.Differences {
		text := fmt.Sprintf("%s: was %s, now %s", d.Name, d.Base, d.New)
		if against := r.against(d.Baseline, d.Sides); against != "" {
			text += " (" + against[1:] + ")"
		}
		changed = append(changed, text)
	}
	return []section{{"Problems", r.Problems}, {"Findings", findings}, {"Differences in the environment", changed},
		{"Notes", r.Notes}, {"Limits that hold", held}}
}

func (r *Result) curveName(row *Row) string {
	return series.Curve(row.Curve).String() + r.against(row.Baseline, row.Sides)
}

func (s Side) text() string {
	if s.Value == nil {
		return "-"
	}
	return figure(*s.Value)
}

func (r *Row) cells() []string {
	change, interval, verdict := "-", "-", r.Verdict.String()
	if r.Change != nil {
		change = text.Percent(*r.Change)
	}
	if r.Interval != nil {
		interval = r.Interval.String()
	}
	return []string{r.Key().Size(r.Bytes), string(r.Statistic) + " " + r.Unit, fmt.Sprintf("%d, %d", r.Base.Launches, r.New.Launches),
		r.Base.text(), r.New.text(), change, interval, verdict}
}

// rowNotes gives each note on a curve's rows once, with the sizes that it is about.
func rowNotes(rows []Row) (notes []string) {
	sizes := map[string][]int64{}
	for i := range rows {
		for _, note := range rows[i].Notes {
			if sizes[note] == nil {
				notes = append(notes, note)
			}
			sizes[note] = append(sizes[note], rows[i].Bytes)
		}
	}
	for i, note := range notes {
		notes[i] = sizeList(rows[0].Key().Curve, sizes[note]) + ": " + note
	}
	return notes
}
