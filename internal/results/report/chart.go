package report

import (
	"html/template"
	"image/color"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/results"
)

var (
	blue, red, green = rgb(0x0072b2), rgb(0xc62828), rgb(0x1b7f4b)
	amber, grey      = rgb(0xb87700), rgb(0x98a2b1)
	ink, faint       = rgb(0x3b4554), rgb(0xe4e8ee)
	// palette is Okabe and Ito's, which the colour-blind can tell apart, without its yellow.
	palette = [...]color.NRGBA{blue, rgb(0xd55e00), rgb(0x009e73), rgb(0xcc79a7), rgb(0xe69f00), rgb(0x56b4e9), rgb(0x000000)}
	colours = map[results.Verdict]color.NRGBA{results.Accepted: green, results.Rejected: red, results.CannotTell: amber}
)

func rgb(hex uint32) color.NRGBA {
	return color.NRGBA{uint8(hex >> 16), uint8(hex >> 8), uint8(hex), 255}
}

// pale mixes a colour with white.
func pale(c color.NRGBA, strength float64) color.NRGBA {
	mix := func(channel uint8) uint8 { return uint8(255 - strength*float64(255-channel)) }
	return color.NRGBA{mix(c.R), mix(c.G), mix(c.B), 255}
}

type xy struct{ x, y float64 }

func box(left, right, low, high float64) []xy {
	return []xy{{left, low}, {right, low}, {right, high}, {left, high}}
}

func drawable(value float64) bool { return value > 1e-12 && value < 1e15 }

// bounded keeps an absurd figure from overflowing an axis.
func bounded(value float64) float64 { return min(max(value, 1e-11), 1e14) }

// The heights of charts.
const fullHeight, evidenceHeight, distributionHeight = 215, 180, 145

// chart is a plot whose axes grow to hold what is drawn on it. What is drawn with a name gets a key in the legend.
type chart struct {
	*plot.Plot
	xName, yName string
	height       vg.Length
	legend       []page.Key
}

// figureOf leaves out the charts that are nil.
func figureOf(title, caption string, charts ...*chart) page.Figure {
	f := page.Figure{Title: title, Caption: caption}
	for _, ch := range charts {
		if ch != nil {
			f.Plots = append(f.Plots, ch)
			f.Legend = append(f.Legend, ch.legend...)
		}
	}
	return f
}

func (ch *chart) key(mark page.Mark, colour color.NRGBA, name string) {
	if key := (page.Key{Mark: mark, Colour: colour, Text: name}); name != "" && !slices.Contains(ch.legend, key) {
		ch.legend = append(ch.legend, key)
	}
}

// layer draws on a chart. at turns data into a place on the canvas.
type layer func(c draw.Canvas, at func(xy) vg.Point)

func (l layer) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	l(c, func(v xy) vg.Point { return vg.Point{X: x(v.x), Y: y(v.y)} })
}

func textStyle(c color.Color) text.Style {
	return text.Style{Color: c, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: 10}, Handler: plot.DefaultTextHandler}
}

// newChart has a logarithmic y axis.
func newChart(xName, yName string, height vg.Length) *chart {
	ch := &chart{plot.New(), xName, yName, height, nil}
	ch.BackgroundColor = nil
	for _, axis := range []*plot.Axis{&ch.X, &ch.Y} {
		axis.Tick.Label.Font, axis.Tick.Label.Color = textStyle(ink).Font, ink
		axis.Color, axis.Tick.Color, axis.Tick.Length, axis.Padding = pale(ink, 0.5), pale(ink, 0.5), 3, 0
	}
	ch.Y.Scale, ch.Y.Tick.Marker = plot.LogScale{}, plot.TickerFunc(logTicks)
	ch.Add(layer(ch.grid))
	return ch
}

func (ch *chart) grid(c draw.Canvas, at func(xy) vg.Point) {
	for _, tick := range ch.Y.Tick.Marker.Ticks(ch.Y.Min, ch.Y.Max) {
		if !tick.IsMinor() && tick.Value >= ch.Y.Min && tick.Value <= ch.Y.Max {
			y := at(xy{ch.X.Min, tick.Value}).Y
			c.StrokeLine2(draw.LineStyle{Color: faint, Width: 0.6}, c.Min.X, y, c.Max.X, y)
		}
	}
}

// shape adds points, which paint gets as places on the canvas.
func (ch *chart) shape(points []xy, mark page.Mark, colour color.NRGBA, name string, paint func(draw.Canvas, []vg.Point)) {
	for _, p := range points {
		ch.X.Min, ch.X.Max, ch.Y.Min, ch.Y.Max = min(ch.X.Min, p.x), max(ch.X.Max, p.x), min(ch.Y.Min, p.y), max(ch.Y.Max, p.y)
	}
	if len(points) == 0 {
		return
	}
	ch.key(mark, colour, name)
	ch.Add(layer(func(c draw.Canvas, at func(xy) vg.Point) { paint(c, list.Map(points, at)) }))
}

func (ch *chart) line(points []xy, colour color.NRGBA, name string) {
	ch.shape(thin(points), page.Line, colour, name, func(c draw.Canvas, places []vg.Point) {
		c.StrokeLines(draw.LineStyle{Color: colour, Width: 1.5}, places)
	})
}

func (ch *chart) dottedLine(points []xy, colour color.NRGBA, name string) {
	ch.line(points, colour, name)
	ch.dots(points, colour, 4, "")
}

// level is a dashed line across the chart, unless the value cannot be drawn.
func (ch *chart) level(value float64, name string) {
	if drawable(value) {
		ch.dashes([]xy{{ch.X.Min, value}, {ch.X.Max, value}}, name+", "+number(value))
	}
}

func (ch *chart) dashes(points []xy, name string) {
	ch.shape(thin(points), page.Dash, ink, name, func(c draw.Canvas, places []vg.Point) {
		c.StrokeLines(draw.LineStyle{Color: ink, Width: 1.1, Dashes: []vg.Length{4, 4}}, places)
	})
}

func (ch *chart) area(outline []xy, colour color.NRGBA, name string) {
	ch.shape(outline, page.Area, colour, name, func(c draw.Canvas, places []vg.Point) { c.FillPolygon(colour, places) })
}

// shade marks a slow period, over the chart's whole height.
func (ch *chart) shade(from, to float64) {
	colour := pale(amber, 0.18)
	ch.key(page.Area, colour, "slow period")
	ch.Add(layer(func(c draw.Canvas, at func(xy) vg.Point) {
		left, right := at(xy{from, ch.Y.Max}).X, at(xy{to, ch.Y.Max}).X
		right = max(right, left+1)
		c.FillPolygon(colour, []vg.Point{{X: left, Y: c.Min.Y}, {X: right, Y: c.Min.Y}, {X: right, Y: c.Max.Y}, {X: left, Y: c.Max.Y}})
	}))
}

// dots are the round ends of one path's empty strokes, a tenth of the bytes of as many circles.
func (ch *chart) dots(points []xy, colour color.NRGBA, width vg.Length, name string) {
	ch.shape(thin(points), page.Dot, colour, name, func(c draw.Canvas, places []vg.Point) {
		var path vg.Path
		for _, place := range places {
			path.Move(place)
			path.Close()
		}
		c.SetLineStyle(draw.LineStyle{Color: colour, Width: width})
		c.Stroke(path)
	})
}

// label writes this package's own words above a point.
func (ch *chart) label(at xy, words string) {
	ch.shape([]xy{at}, "", ink, "", func(c draw.Canvas, places []vg.Point) {
		style := textStyle(ink)
		half := style.Width(words) / 2
		c.FillText(style, vg.Point{X: min(max(places[0].X, c.Min.X+half+2), c.Max.X-half) - half, Y: places[0].Y + 4}, words)
	})
}

// marker is a dashed line across the chart, with words beside its top.
func (ch *chart) marker(x float64, words string, colour color.Color, line int) {
	ch.Add(layer(func(c draw.Canvas, at func(xy) vg.Point) {
		style, top := textStyle(colour), vg.Point{X: at(xy{x, ch.Y.Max}).X, Y: c.Max.Y - vg.Length(12*line)}
		c.StrokeLine2(draw.LineStyle{Color: colour, Width: 1, Dashes: []vg.Length{3, 3}}, top.X, c.Min.Y, top.X, top.Y)
		if words == "" {
			return
		}
		width := 1.15 * style.Width(words) // the reader's font may be wider
		top.X += 3
		if top.X+width > c.Max.X {
			top.X -= width + 6
		}
		c.FillText(style, vg.Point{X: top.X, Y: top.Y - 9}, words)
	}))
}

// widen leaves room at an axis's ends, as shares of its length, and gives a single value some length.
func widen(axis *plot.Axis, below, above float64) {
	if _, logarithmic := axis.Scale.(plot.LogScale); !logarithmic {
		span := axis.Max - axis.Min
		axis.Min, axis.Max = axis.Min-below*span, axis.Max+above*span
		return
	}
	if axis.Min > axis.Max { // nothing could be drawn
		axis.Min, axis.Max = 1, 10
	}
	const narrowest = 0.1 // or a difference of 1% would fill the chart
	span := math.Log(axis.Max / axis.Min)
	lacking := max(0, narrowest-span) / 2
	span += 2 * lacking
	axis.Min, axis.Max = axis.Min/math.Exp(lacking+below*span), axis.Max*math.Exp(lacking+above*span)
}

// nameAxes returns the room that is left. The library's own labels would squeeze the plot, since it
// makes room for them at the arithmetic middle of a logarithmic axis.
func (ch *chart) nameAxes(c draw.Canvas) draw.Canvas {
	style, below := textStyle(ink), vg.Length(2)
	style.XAlign = text.XCenter
	if ch.xName != "" {
		c.FillText(style, vg.Point{X: c.Center().X + 20, Y: 3}, ch.xName)
		below = 18
	}
	style.Rotation, style.YAlign = math.Pi/2, text.YTop
	c.FillText(style, vg.Point{X: 1, Y: c.Center().Y + below/2 + 6}, ch.yName)
	return draw.Crop(c, 22, -10, below, -4)
}

// SVG widens the axes, so it may be called only once.
func (ch *chart) SVG() template.HTML {
	widen(&ch.X, 0.03, 0.03)
	widen(&ch.Y, 0, 0.06)
	if _, logarithmic := ch.Y.Scale.(plot.LogScale); logarithmic {
		widen(&ch.Y, 0.06, 0)
	}
	canvas := vgsvg.New(340, ch.height)
	ch.Draw(ch.nameAxes(draw.New(canvas)))
	var out strings.Builder
	_, _ = canvas.WriteTo(&out)                    // a Builder takes everything
	_, svg, _ := strings.Cut(out.String(), "<svg") // HTML has no use for the XML prologue
	// page.css sets the font, with fallbacks for those who lack this one.
	return template.HTML(strings.ReplaceAll("<svg"+svg, "font-family:Liberation Sans;font-variant:normal;font-weight:normal;font-style:normal;", ""))
}

// maxPoints is about as many as a chart has room for.
const maxPoints = 600

// thin keeps the lowest, the highest and the first point of each of some runs, in their order.
func thin(points []xy) []xy {
	if len(points) <= maxPoints {
		return points
	}
	const runs = maxPoints / 3
	var kept []xy
	for r := range runs {
		run := points[r*len(points)/runs : (r+1)*len(points)/runs]
		low, high := 0, 0
		for i, p := range run {
			if p.y < run[low].y {
				low = i
			}
			if p.y > run[high].y {
				high = i
			}
		}
		kept = append(kept, run[0], run[min(low, high)], run[max(low, high)])
	}
	return append(kept, points[len(points)-1])
}
