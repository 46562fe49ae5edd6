package report

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"
	"strings"

	"gonum.org/v1/plot"

	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/series"
)

// family is the curves of one test that differ only in transport and variant.
type family struct {
	series.Curve // what they share
	unit         string
	curves       []*curve
}

// shared are the options of every curve on the page.
func variantsSection(curves []*curve, shared schema.Variant) section {
	type identity struct {
		series.Curve
		unit string
	}
	members, order := map[identity][]*curve{}, []identity{}
	for _, c := range curves {
		id := identity{c.Curve, c.representative().unit()}
		id.Transport, id.Variant = "", schema.Variant{}
		if members[id] = append(members[id], c); len(members[id]) == 2 {
			order = append(order, id)
		}
	}
	var families []family
	for _, id := range order {
		all := members[id]
		slices.SortFunc(all, func(a, b *curve) int { return a.sizes[0].key.Compare(b.sizes[0].key) })
		if all[0].Transport == all[len(all)-1].Transport {
			id.Transport = all[0].Transport
		}
		id.Variant = sharedOptions(all)
		// More curves than there are colours go in several figures of like size.
		figures := (len(all) + len(palette) - 1) / len(palette)
		for i := range figures {
			families = append(families, family{id.Curve, id.unit, all[i*len(all)/figures : (i+1)*len(all)/figures]})
		}
	}
	return section{ID: "variants", Title: "Variants side by side", Lead: "Each figure holds one test, in its variants and on its transports.",
		Figures: firstOf(families, mostFigures, func(f family) figure {
			out := variantsFigure(f)
			out.Title = strings.Replace(out.Title, f.String(), withoutOptions(f.Curve, shared).String(), 1)
			var launches []*series.Launch
			for _, c := range f.curves {
				launches = append(launches, c.representative().latest)
			}
			out.Commands = commandsOf(launches...)
			return out
		})}
}

func (f family) nameOf(c series.Curve) string {
	if c = withoutOptions(c, f.Variant); f.Transport != "" {
		c.Transport = ""
	}
	return cmp.Or(strings.Trim(c.Transport+", "+c.Variant.String(), ", "), "default")
}

func variantsFigure(f family) figure {
	var all []*size
	for _, c := range f.curves {
		all = append(all, c.inUnit(f.unit)...)
	}
	if !slices.ContainsFunc(all, func(s *size) bool { return s.key.Bytes != all[0].key.Bytes }) {
		return oneSizeFigure(f, all)
	}
	ch, centre := newChart("", axisName(f.unit)), centreOf(all)
	place := sizeAxis(ch, all)
	out := figure{Title: f.String(), Caption: fmt.Sprintf("The %s of each variant, over its last launches.", centre)}
	for i, c := range f.curves {
		line := pointsOf(c.inUnit(f.unit), centre, place)
		ch.line(line, palette[i], 1.5)
		ch.dots(line, palette[i], 4)
		out.Legend = append(out.Legend, legendEntry{fmt.Sprint("line c", i), f.nameOf(c.Curve) + caveat(c.representative())})
	}
	out.Plots = append(busPlot(f.curves...), ch.svg())
	return out
}

func caveat(s *size) string {
	if s.unreliable {
		return " (failed or flagged)"
	}
	return ""
}

// oneSizeFigure names its columns by letter, since the names are long and are users' text.
func oneSizeFigure(f family, sizes []*size) figure {
	ch, centre := newChart("", axisName(f.unit)), centreOf(sizes)
	out := figure{Title: f.String() + ", " + f.SizeWithUnit(sizes[0].key.Bytes),
		Caption: fmt.Sprintf("The dot is the %s over each variant's last launches. Bars reach to p90, p99 and p99.9, where those were recorded.", centre)}
	var ticks plot.ConstantTicks
	for i, s := range sizes {
		x, letter, value := float64(i), string(rune('A'+i)), s.value(centre)
		ticks = append(ticks, plot.Tick{Value: x, Label: letter})
		out.Legend = append(out.Legend, legendEntry{fmt.Sprint("dot c", i), fmt.Sprintf("%s: %s%s, %s %s", letter, f.nameOf(s.key.Curve), caveat(s), number(value), f.unit)})
		if bus := medianOf(s.points, busGBPerS); drawable(bus) {
			out.Legend[i].Text += ", busbw " + number(bus) + " GB/s"
		}
		if !drawable(value) {
			continue
		}
		for _, tail := range tails {
			if end := s.value(tail.statistic); drawable(end) {
				ch.area([]xy{{x - 0.14, value}, {x + 0.14, value}, {x + 0.14, end}, {x - 0.14, end}}, pale(palette[i], tail.strength+0.05))
			}
		}
		ch.dots([]xy{{x, value}}, palette[i], 8)
	}
	ch.X.Min, ch.X.Max, ch.X.Tick.Marker = -0.5, float64(len(sizes))-0.5, ticks
	out.Plots = []template.HTML{ch.svg()}
	out.Table = figuresTable("variant", sizes, func(s *size) string { return f.nameOf(s.key.Curve) })
	return out
}
