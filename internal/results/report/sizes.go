package report

import (
	"fmt"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
)

// tails are the bands, in the order in which they are painted.
var tails = []struct {
	statistic series.Statistic
	strength  float64
}{{series.P999, 0.12}, {series.P99, 0.25}, {series.P90, 0.45}}

func (c Content) sizes(curves []*curve) page.Section {
	s := page.Section{ID: "sizes", Title: "Against size", Lead: "The bands reach from the median to the slow tail of the iterations within a launch."}
	for _, curve := range curves {
		if len(curve.sizes) > 1 {
			s.Figures = append(s.Figures, sizesFigure(c.Names.Curve(curve.Curve), curve))
		}
	}
	return s
}

// sizeChart is a chart against size, and a function that gives its points.
func sizeChart(yName string, height vg.Length, all []*size) (*chart, func([]*size, func(*size) float64) []xy) {
	ch := newChart("", yName, height)
	place := ch.sizeAxis(list.Map(all, func(s *size) series.Key { return s.Key }))
	return ch, func(sizes []*size, figure func(*size) float64) (points []xy) {
		for _, s := range sizes {
			if value := figure(s); drawable(value) {
				points = append(points, xy{place(s.Key), value})
			}
		}
		return points
	}
}

func valueOf(statistic series.Statistic) func(*size) float64 {
	return func(s *size) float64 { return s.value(statistic) }
}

func (s *size) bus() float64 { return medianOf(s.recent, busGBPerS) }

func sizesFigure(title string, c *curve) page.Figure {
	shown := c.representative()
	sizes := c.inUnit(shown.unit())
	centre := centreOf(sizes)
	ch, points := sizeChart(axisName(shown.unit()), fullHeight, sizes)
	caption := "One launch, "
	if len(shown.recent) > 1 {
		caption = "Medians over the last " + text.Launches(len(shown.recent)) + ", up to "
	}
	caption += text.Date(shown.latest().Launch.Time) + shown.caveat() + "."
	for _, tail := range tails {
		if having := list.Where(sizes, func(s *size) bool { return drawable(s.value(tail.statistic)) }); len(having) > 1 {
			back := thin(points(having, valueOf(centre)))
			slices.Reverse(back)
			ch.area(append(thin(points(having, valueOf(tail.statistic))), back...), pale(blue, tail.strength), string(tail.statistic))
		}
	}
	if ch.legend == nil {
		caption += " No percentiles were recorded."
	}
	ch.dottedLine(points(sizes, valueOf(centre)), blue, string(centre))
	slices.Reverse(ch.legend)
	baseline := points(sizes, func(s *size) float64 {
		if row := s.compared; row != nil && row.Statistic == centre && row.Base.Value != nil && !s.onlyRate() {
			return *row.Base.Value
		}
		return 0
	})
	if len(baseline) > 1 {
		ch.dashes(baseline, "baseline")
	}
	if others := len(c.sizes) - len(sizes); others > 0 {
		caption += fmt.Sprintf(" Sizes in another unit (%d) are only in the table.", others)
	}
	if len(sizes) > maxPoints {
		caption += fmt.Sprintf(" The %d sizes are thinned, keeping the extremes.", len(sizes))
	}
	bus := busChart(c)
	if bus != nil {
		caption += " Bus bandwidth is by the mean time."
	}
	f := figureOf(title, caption, bus, ch)
	f.Tables, f.Commands = figuresTable(c.SizeUnit(), c.sizes, func(s *size) string { return c.Size(s.Bytes) }), lastCommand(shown.recent)
	return f
}

// busChart has a line for each curve that has a bus bandwidth, on the linear axis that data sheets use. It may be nil.
func busChart(curves ...*curve) *chart {
	var all []*size
	for _, c := range curves {
		all = append(all, c.sizes...)
	}
	ch, points := sizeChart("bus bandwidth, GB/s", evidenceHeight, all)
	if points(all, (*size).bus) == nil {
		return nil
	}
	for i, c := range curves {
		ch.dottedLine(points(c.sizes, (*size).bus), palette[i], "")
	}
	ch.Y.Min, ch.Y.Scale, ch.Y.Tick.Marker = 0, plot.LinearScale{}, plot.TickerFunc(evenTicks)
	return ch
}

func figuresTable(head string, sizes []*size, name func(*size) string) []page.Table {
	table := page.Table{Title: "Figures", Folded: true, Columns: page.Words(head, "unit")}
	for _, s := range sizes {
		table.Add(name(s), s.unit())
	}
	addColumn := func(head string, figure func(*size) float64) {
		table.Columns = append(table.Columns, page.Numbers(head)...)
		for i, s := range sizes {
			table.Rows[i].Cells = append(table.Rows[i].Cells, number(figure(s)))
		}
	}
	for _, statistic := range series.Statistics {
		addColumn(string(statistic), valueOf(statistic))
	}
	if slices.ContainsFunc(sizes, func(s *size) bool { return drawable(s.bus()) }) {
		addColumn("busbw, GB/s", (*size).bus)
	}
	return []page.Table{table}
}
