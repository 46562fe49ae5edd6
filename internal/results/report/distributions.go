package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/plot"

	"github.com/ginbench/ginbench/internal/results/history"
	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

func (c Content) distributions(curves []*curve) page.Section {
	section := page.Section{ID: "distributions", Title: "Distributions",
		Lead: "Each benchmark at its smallest size, or its largest for a rate: the iterations of the latest launch, and then the spread between launches."}
	for _, curve := range curves {
		s := curve.representative()
		latest := s.latest()
		caption := "Latest launch: " + text.Date(latest.Launch.Time) + s.caveat() + "."
		within := cmp.Or(histogramChart(latest.Point), percentilesChart(latest.Point))
		if within == nil {
			alone := size{Key: s.Key, recent: []series.Sample{latest}}
			caption += fmt.Sprintf(" It recorded no distribution; its mean is %s %s.", number(alone.value(series.Mean)), s.unit())
		}
		if bus := busGBPerS(latest.Point); drawable(bus) {
			caption += " Bus bandwidth: " + number(bus) + " GB/s."
		}
		between, words := spreadChart(s.history)
		if f := figureOf(c.Names.Key(s.Key), caption+words, within, between); f.Plots != nil || len(curve.sizes) == 1 { // a lone size has no other figure
			f.Commands = commandsOf(latest.Launch)
			section.Figures = append(section.Figures, f)
		}
	}
	return section
}

func barChart(xName, yName string) *chart {
	ch := newChart(xName, yName, distributionHeight)
	ch.X.Scale, ch.X.Tick.Marker = plot.LogScale{}, plot.TickerFunc(logTicks)
	return ch
}

// histogramChart has logarithmic counts, or the tail would not show. It is nil if there is no histogram.
func histogramChart(p *series.Point) *chart {
	bins := slices.DeleteFunc(slices.Clone(p.Histogram), func(b results.Bin) bool {
		return b.Count <= 0 || !drawable(b.LowUS) || !drawable(b.HighUS)
	})
	if len(bins) == 0 || len(bins) > maxPoints {
		return nil
	}
	ch := barChart("time of an iteration, us", "samples")
	const floor = 0.5
	for _, b := range bins {
		top, gap := float64(b.Count), math.Pow(b.HighUS/b.LowUS, 0.04)
		ch.area(box(b.LowUS*gap, b.HighUS/gap, floor, top), pale(blue, 0.6), "")
	}
	ch.Y.Max = max(ch.Y.Max, 10)
	widen(&ch.Y, 0, 0.3)
	for line, mark := range []struct {
		name  string
		value float64
	}{{"median", p.Median}, {"p99", p.P99}} {
		if mark.value >= ch.X.Min && mark.value <= ch.X.Max {
			ch.marker(mark.value, mark.name+" "+number(mark.value), ink, line)
		}
	}
	return ch
}

// percentilesChart is nil if the launch has fewer than two.
func percentilesChart(p *series.Point) *chart {
	var points []xy
	var ticks plot.ConstantTicks
	names := []string{"min", "median", "p90", "p99", "p99.9", "max"}
	for i, value := range []float64{p.Min, p.Median, p.P90, p.P99, p.P999, p.Max} {
		if x := float64(len(points)); drawable(value) {
			points, ticks = append(points, xy{x, value}), append(ticks, plot.Tick{Value: x, Label: names[i]})
		}
	}
	if len(points) < 2 {
		return nil
	}
	ch := newChart("", "iteration, us", distributionHeight)
	ch.dottedLine(points, blue, "")
	for _, point := range points {
		ch.label(point, number(point.y))
	}
	ch.X.Tick.Marker, ch.X.Min, ch.X.Max = ticks, -0.3, ch.X.Max+0.3
	widen(&ch.Y, 0, 0.2)
	return ch
}

// spreadChart is a histogram of a row's launches, and a sentence on it. There is none for a nil row.
func spreadChart(row *history.Row) (*chart, string) {
	if row == nil {
		return nil, ""
	}
	values := list.Map(row.Values(), bounded)
	slices.Sort(values)
	n, unit := len(values), row.Unit
	ch := barChart(fmt.Sprintf("%s of a launch, %s", row.Statistic, unit), "launches")
	ch.Y.Scale = plot.LinearScale{}
	ch.Y.Tick.Marker = plot.TickerFunc(func(low, high float64) []plot.Tick {
		return slices.DeleteFunc(evenTicks(low, high), func(t plot.Tick) bool { return t.Value != math.Round(t.Value) })
	})
	ch.X.Min, ch.X.Max = values[0], values[n-1]
	widen(&ch.X, 0.01, 0.01)
	var counts [40]float64
	low, width := ch.X.Min, math.Log(ch.X.Max/ch.X.Min)/float64(len(counts))
	for _, value := range values {
		counts[int(math.Log(value/low)/width)]++
	}
	for i, count := range counts {
		if left, right := low*math.Exp((float64(i)+0.06)*width), low*math.Exp((float64(i)+0.94)*width); count > 0 {
			ch.area(box(left, right, 0, count), pale(ink, 0.6), "")
		}
	}
	return ch, fmt.Sprintf(" The %d launches run from %s to %s %s, and the middle half from %s to %s.", n,
		number(values[0]), number(values[n-1]), unit, number(values[n/4]), number(values[n-1-n/4]))
}
