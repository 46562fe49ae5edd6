package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/ginbench/ginbench/internal/results/history"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

var kindNames = map[history.Kind]string{history.KindShift: "Shift", history.KindDrift: "Drift", history.KindSlow: "Slow period"}

// changes has the history's findings, the worst and then the newest first.
func (c Content) changes() page.Section {
	h := c.History
	s := page.Section{ID: "changes", Title: "Changes over time", Verdict: h.Verdict(), Lead: h.Summary(), Items: page.List(h.Caveats(c.Names)...)}
	if judged := h.Judged(); judged > 0 && judged < len(h.Rows) {
		s.Lead += " " + text.Count(len(h.Rows)-judged, "row has", "rows have") + " too few launches to be judged."
	}
	findings := h.Findings()
	slices.SortStableFunc(findings, func(a, b *history.Finding) int {
		return cmp.Or(verdict.Compare(a.Verdict(), b.Verdict()), b.Began.Compare(a.Began))
	})
	for i, f := range findings {
		finding := page.Section{Verdict: f.Verdict(), Label: fmt.Sprint(f.Direction, " ", text.FinePercent(f.Change)), Items: f.Details(c.Names),
			Title: fmt.Sprintf("%s from %s in %s", kindNames[f.Kind], text.Date(f.Began), c.Names.Curve(f.Curve)), Commands: lastCommand(f.Row.Samples)}
		if f.Over {
			finding.Label += ", now over"
		}
		if i < maxEvidence {
			finding.Figures = []page.Figure{c.historyFigure(f.Row, f.Typical.Before)}
		}
		s.Findings = append(s.Findings, finding)
	}
	return s
}

// leftOut passes over launches with checks, which have a verdict of their own.
func (c Content) leftOut() []page.Section {
	leftOut := slices.DeleteFunc(slices.Clone(c.History.LeftOut), func(l history.LeftOut) bool { return len(l.Whole.Checks) > 0 })
	if len(leftOut) == 0 {
		return nil
	}
	s := page.Section{ID: "left-out", Title: "Failed and unusable launches", Verdict: results.CannotTell,
		Lead: text.Count(len(leftOut), "launch is", "launches are") + " left out of the history, the last on " + text.Date(leftOut[len(leftOut)-1].Time) + "."}
	for _, l := range slices.Backward(leftOut) {
		finding := page.Section{Verdict: verdict.OfLeftOut(l.Whole, c.New), Label: string(l.Status), Title: l.Reason,
			Items: page.List(l.Name(c.Names)), Commands: commandsOf(l.Whole)}
		if l.Status == results.OK {
			finding.Label = "unusable"
		}
		s.Findings = append(s.Findings, finding)
		s.Verdict = verdict.Worst(s.Verdict, finding.Verdict)
	}
	return []page.Section{s}
}

// histories has the curves that have no plot beside a finding.
func (c Content) histories(curves []*curve) page.Section {
	s := page.Section{ID: "history", Title: "History", Lead: "One dot a launch, in order. Each benchmark is shown at its smallest size, or its largest for a rate."}
	findings := c.History.Findings()
	for _, curve := range curves {
		plotted := len(findings) <= maxEvidence && slices.ContainsFunc(findings, func(f *history.Finding) bool { return f.Curve == curve.Curve })
		if row := curve.representative().history; row != nil && !plotted {
			f := c.historyFigure(row, 0)
			f.Commands = lastCommand(row.Samples)
			s.Figures = append(s.Figures, f)
		}
	}
	return s
}

// A plot of a history has room for the last few levels and shifts, and for the words of fewer.
const maxLevels, maxNamed = 40, 6

// historyFigure also draws the level before a finding, unless that is 0.
func (c Content) historyFigure(row *history.Row, before float64) page.Figure {
	h, ch := c.History, launchesChart(axisName(row.Unit), row.Samples)
	caption := fmt.Sprintf("%s, %d launches.", atSize(row.Key()), len(row.Samples))
	if len(row.Samples) > maxPoints {
		caption += fmt.Sprintf(" Thinned to %d dots, keeping the highest and the lowest.", maxPoints)
	}
	if row.TooFew {
		caption += fmt.Sprintf(" Too few to be judged: that takes %d.", h.LaunchesNeeded)
	}
	if len(row.Levels) > maxLevels {
		caption += fmt.Sprintf(" Only the last %d shifts and levels are drawn.", maxLevels)
	}
	// A finding is dated by one of its rows, whose launches need not be this row's.
	place := func(l history.Launch) float64 {
		at := slices.IndexFunc(row.Samples, func(s series.Sample) bool { return s.Launch == l.Whole || s.Launch.Time.After(l.Time) })
		if at < 0 {
			at = len(row.Samples) - 1
		}
		return float64(at)
	}
	for _, p := range h.SlowPeriods {
		if _, found := p.SizeOf(row); found {
			ch.shade(place(p.First)-0.5, place(p.Last)+0.5)
		}
	}
	ch.dots(inOrder(0, row.Samples, func(p *series.Point) float64 { return bounded(p.Value(row.Statistic)) }), pale(blue, 0.6), 3.2, string(row.Statistic)+" of a launch")
	ch.level(before, "before")
	for _, l := range row.Levels[max(0, len(row.Levels)-maxLevels):] {
		ch.line([]xy{{float64(l.First), bounded(math.Exp(l.Before))}, {float64(l.Last), bounded(math.Exp(l.After))}}, ink, "fitted level")
	}
	marked := 0
	for _, s := range slices.Backward(h.Shifts) {
		size, found := s.SizeOf(row)
		if !found || marked == maxLevels {
			continue
		}
		colour, words := green, ""
		if s.Direction == history.Worse {
			colour = red
		}
		if marked < maxNamed {
			words = text.FinePercent(size.Change)
			ch.key(page.Cut, colour, fmt.Sprintf("%s, %s, on %s", words, s.Direction, text.Date(s.Began)))
		}
		ch.marker(place(s.FirstAfter)-0.5, words, colour, marked%2)
		marked++
	}
	if marked > 0 {
		widen(&ch.Y, 0, 0.14) // room for the markers' words
	}
	return figureOf(c.Names.Key(row.Key()), caption, ch)
}
