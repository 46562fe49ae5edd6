package report

import (
	"fmt"
	"html/template"
	"slices"

	"github.com/ginbench/ginbench/internal/results/history"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
)

// findingsOf lists the shifts and then the drifts, the newest first.
func findingsOf(h *history.Result) (findings []*history.Finding) {
	for i := range slices.Backward(h.Shifts) {
		findings = append(findings, &h.Shifts[i].Finding)
	}
	for i := range slices.Backward(h.Drifts) {
		findings = append(findings, &h.Drifts[i].Finding)
	}
	return findings
}

func historySection(h *history.Result) section {
	var rows []*history.Row
	shown := map[series.Key]bool{}
	covered := map[history.Curve]bool{}
	for _, f := range findingsOf(h) {
		key := func(s history.Size) series.Key { return series.Key{Curve: series.Curve(f.Curve), Bytes: s.Bytes} }
		if row := rowOf(h, key(f.Typical())); row != nil && !slices.ContainsFunc(f.Sizes, func(s history.Size) bool { return shown[key(s)] }) {
			rows, shown[row.Key()], covered[f.Curve] = append(rows, row), true, true
		}
	}
	withFindings := len(rows)
	for i := range h.Rows {
		switch row := &h.Rows[i]; {
		case len(row.Samples) < 2:
		case !covered[row.Curve]:
			rows, covered[row.Curve] = append(rows, row), true
		case len(rows) > withFindings && rows[len(rows)-1].Curve == row.Curve && row.Key().HigherIsBetter():
			rows[len(rows)-1] = row
		}
	}
	return section{"history", "History",
		"One dot a launch, in order. Each shift and drift is shown at one of its sizes, and every other curve at its smallest, or its largest for a rate.",
		"A history needs at least two launches of a row.", firstOf(rows, mostFigures, func(row *history.Row) figure { return historyFigure(h, row) })}
}

func sizeIn(f *history.Finding, row *history.Row) (history.Size, bool) {
	if at := slices.IndexFunc(f.Sizes, func(s history.Size) bool { return s.Bytes == row.Bytes }); f.Curve == row.Curve && at >= 0 {
		return f.Sizes[at], true
	}
	return history.Size{}, false
}

func historyFigure(h *history.Result, row *history.Row) figure {
	ch := newChart("", axisName(unitName(row.Unit)))
	ch.X.Tick.Marker = dateTicks(row.Samples)
	points, places := make([]xy, len(row.Samples)), map[string]int{}
	for i, sample := range row.Samples {
		points[i], places[sample.Launch.ID] = xy{float64(i), bounded(sample.Value)}, i
	}
	f := figure{Title: row.Key().String(), Caption: fmt.Sprintf("%d launches.", len(points)),
		Legend: []legendEntry{{"dot launch", string(row.Statistic) + " of a launch"}}}
	if len(points) > mostPoints {
		f.Caption += fmt.Sprintf(" Thinned to %d dots, keeping the highest and the lowest.", mostPoints)
	}
	if ch.dots(thin(points), pale(blue, 0.6), 3.2); row.TooFew {
		f.Caption += fmt.Sprintf(" Too few to be judged: that takes %d.", h.LaunchesNeeded)
	} else {
		f.Legend = append(f.Legend, legendEntry{"line level", "fitted level"})
	}
	levels := row.Levels[max(0, len(row.Levels)-mostItems):]
	for _, level := range levels {
		ch.line([]xy{{float64(level.First), bounded(level.From)}, {float64(level.Last), bounded(level.To)}}, ink, 1.6)
	}
	marked, unmarked := 0, 0
	for _, s := range slices.Backward(h.Shifts) {
		size, found := sizeIn(&s.Finding, row)
		at, has := places[s.FirstAfter.ID]
		if !found || !has {
			continue
		}
		colour, words := green, text.FinePercent(size.Change)
		if s.Direction == history.Worse {
			colour = red
		}
		switch {
		case marked < 6:
			entry := fmt.Sprintf("%s, %s, on %s", words, s.Direction, history.Date(s.FirstAfter.Time))
			if len(s.Changed) > 0 {
				entry += "; " + s.Changed[0].String()
			}
			f.Legend = append(f.Legend, legendEntry{"cut " + string(s.Direction), entry})
		case marked < mostItems:
			words = ""
		default:
			unmarked++
			continue
		}
		ch.marker(float64(at)-0.5, words, colour, marked%2)
		marked++
	}
	if unmarked > 0 || len(levels) < len(row.Levels) {
		f.Caption += fmt.Sprintf(" Only the last %d shifts and levels are drawn.", mostItems)
	}
	for _, d := range h.Drifts {
		if size, found := sizeIn(&d.Finding, row); found && len(f.Legend) < 12 {
			f.Legend = append(f.Legend, legendEntry{"line level", fmt.Sprintf("drift of %s, %s, from %s", text.FinePercent(size.Change), d.Direction, history.Date(d.First.Time))})
		}
	}
	if marked > 0 {
		widen(&ch.Y, 0, 0.14) // room for the markers' words
	}
	f.Plots = []template.HTML{ch.svg()}
	return f
}
