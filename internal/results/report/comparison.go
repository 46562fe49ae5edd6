package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
)

func (c Content) comparison() []page.Section {
	r := c.Comparison
	if r == nil {
		return nil
	}
	s := page.Section{ID: "comparison", Title: "Comparison", Verdict: r.Verdict(), Lead: r.Summary, Items: page.List(r.Notes...)}
	if r.Unjudged > 0 && len(r.Baselines) == 0 {
		s.Lead += "; " + text.Count(r.Unjudged, "new row has", "new rows have") + " no baseline"
	}
	for _, check := range r.Limits {
		if check.Broken {
			s.Findings = append(s.Findings, c.brokenLimit(check))
		}
	}
	for _, f := range r.Findings {
		s.Findings = append(s.Findings, c.comparedRows(f))
	}
	for i := maxEvidence; i < len(s.Findings); i++ {
		s.Findings[i].Figures = nil
	}
	for i, problem := range r.Problems {
		s.Findings = slices.Insert(s.Findings, i, page.Section{Verdict: compare.Failed.Verdict(), Label: "problem", Title: problem})
	}
	differences := page.Table{Title: "What differs in the environment", Columns: page.Words("fact", "baseline", "was", "is"),
		Folded: len(r.Findings) == 0 || len(r.Differences) > 8} // A few of them beside a finding may be its cause.
	for _, d := range r.Differences {
		differences.Add(d.Name, d.Baseline, d.Base.String(), d.New.String())
	}
	s.Tables = append(unlessEmpty(differences), unlessEmpty(r.Table())...)
	return []page.Section{s}
}

func (c Content) comparedRows(f compare.Finding) page.Section {
	row := f.Largest
	s := page.Section{Verdict: f.Outcome.Verdict(), Label: f.Outcome.String(), Title: f.Text,
		Items: page.List(atSize(row.Key) + ": " + row.Figures()), Commands: lastCommand(row.New.Samples)}
	if was, is := medianOf(row.Base.Samples, busGBPerS), medianOf(row.New.Samples, busGBPerS); drawable(was) && drawable(is) {
		s.Items = append(s.Items, page.Item{Text: fmt.Sprintf("Bus bandwidth from %s to %s GB/s", number(was), number(is))})
	}
	s.Items = append(s.Items, page.List(row.Notes...)...)
	if base := lastCommand(row.Base.Samples); base != nil && !slices.Equal(base, s.Commands) {
		s.Commands = append(s.Commands, base[0]+"  # the baseline")
	}
	if ch := sweepChart(f, c.Comparison.Threshold); ch != nil {
		s.Figures = append(s.Figures, figureOf(c.Names.Curve(f.Curve), "Every size, with its 95% interval.", ch))
	}
	if len(row.New.Samples) > 0 {
		value := func(p *series.Point) float64 { return p.Value(row.Statistic) }
		ch := launchesChart(fmt.Sprint(row.Statistic, ", ", row.Unit), slices.Concat(row.Base.Samples, row.New.Samples))
		ch.level(*cmp.Or(row.Base.Value, new(float64)), "baseline")
		ch.dots(inOrder(0, row.Base.Samples, value), grey, 4, "baseline launch")
		ch.dots(inOrder(len(row.Base.Samples), row.New.Samples, value), colours[s.Verdict], 5, "new launch")
		s.Figures = append(s.Figures, figureOf(c.Names.Key(row.Key), atSize(row.Key)+", one dot a launch.", ch))
	}
	return s
}

func (c Content) brokenLimit(check compare.LimitCheck) page.Section {
	ch := launchesChart(fmt.Sprint(check.Statistic, ", ", check.Unit), check.Samples)
	ch.level(check.Allowed, "limit")
	ch.dots(inOrder(0, check.Samples, func(p *series.Point) float64 { return check.Bound.Figure(p, check.Statistic) }), red, 5, "new launch")
	return page.Section{Verdict: compare.LimitBroken.Verdict(), Label: compare.LimitBroken.String(), Title: check.Text, Commands: lastCommand(check.Samples),
		Figures: []page.Figure{figureOf(c.Names.Key(check.Key), atSize(check.Key)+", one dot a launch.", ch)}}
}

func atSize(key series.Key) string { return "At " + key.SizeWithUnit(key.Bytes) }

// inOrder places samples one after another, from a place on a launchesChart.
func inOrder(first int, samples []series.Sample, figure func(*series.Point) float64) (points []xy) {
	for i, s := range samples {
		if value := figure(s.Point); drawable(value) {
			points = append(points, xy{float64(first + i), value})
		}
	}
	return points
}

// sweepChart shows a curve over its baseline, since a tenth would not show among the decades of a sweep.
func sweepChart(f compare.Finding, threshold float64) *chart {
	rows := slices.DeleteFunc(slices.Clone(f.Sweep), func(r compare.Row) bool { return r.Change == nil || !drawable(1+*r.Change) })
	if len(rows) < 2 || len(rows) > maxPoints {
		return nil
	}
	keys := list.Map(rows, func(row compare.Row) series.Key { return row.Key })
	ch := newChart("", f.Quantity()+", new over baseline", evidenceHeight)
	place := ch.sizeAxis(keys)
	left, right, band := place(keys[0]), place(keys[len(keys)-1]), bounded(1+threshold)
	ch.area(box(left, right, 1/band, band), pale(ink, 0.09), fmt.Sprintf("within %.4g%%", 100*threshold))
	ch.dashes([]xy{{left, 1}, {right, 1}}, "baseline")
	for _, row := range rows {
		x, ratio, colour, name := place(row.Key), 1+*row.Change, grey, ""
		if row.Bytes >= f.MinBytes && row.Bytes <= f.MaxBytes {
			colour, name = colours[f.Outcome.Verdict()], "this finding"
		}
		if row.Interval != nil { // one wide interval must not flatten the rest
			ch.line([]xy{{x, max(1+row.Interval.Low, ratio/4)}, {x, min(1+row.Interval.High, ratio*4)}}, pale(colour, 0.6), "")
		}
		ch.dots([]xy{{x, ratio}}, colour, 5, name)
	}
	return ch
}
