package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/plot"

	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/series"
)

// family is what the curves of one test share, which differ only in transport and variant.
type family struct {
	series.Curve
	unit string
}

func (c Content) variants(curves []*curve) page.Section {
	s := page.Section{ID: "variants", Title: "Variants side by side", Lead: "Each figure holds one test, in its variants and on its transports."}
	members, order := map[family][]*curve{}, []family{}
	for _, curve := range curves {
		f := family{curve.Curve, curve.representative().unit()}
		f.Transport, f.Variant = "", schema.Variant{}
		members[f] = append(members[f], curve)
		if len(members[f]) == 2 {
			order = append(order, f)
		}
	}
	for _, f := range order {
		all := members[f]
		slices.SortFunc(all, func(a, b *curve) int { return a.sizes[0].Compare(b.sizes[0].Key) })
		if all[0].Transport == all[len(all)-1].Transport {
			f.Transport = all[0].Transport
		}
		f.Variant = all[0].Variant
		for _, curve := range all {
			f.Variant = f.Variant.Common(curve.Variant)
		}
		// More curves than there are colours are shared evenly among several figures.
		figures := (len(all) + len(palette) - 1) / len(palette)
		for i := range figures {
			s.Figures = append(s.Figures, f.figure(c.Names.Curve(f.Curve), all[i*len(all)/figures:(i+1)*len(all)/figures]))
		}
	}
	return s
}

// nameOf gives what sets a size's curve apart from the rest of the family.
func (f family) nameOf(s *size) string {
	parts := []string{s.Transport, s.Variant.Without(f.Variant).String()}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" || part == f.Transport })
	return cmp.Or(strings.Join(parts, ", "), "default") + s.caveat()
}

func (f family) figure(title string, curves []*curve) (figure page.Figure) {
	var all []*size
	var launches []*series.Launch
	for _, c := range curves {
		all = append(all, c.inUnit(f.unit)...)
		launches = append(launches, c.representative().latest().Launch)
	}
	if slices.ContainsFunc(all, func(s *size) bool { return s.Bytes != all[0].Bytes }) {
		ch, points := sizeChart(axisName(f.unit), fullHeight, all)
		for i, c := range curves {
			ch.dottedLine(points(c.inUnit(f.unit), valueOf(centreOf(all))), palette[i], f.nameOf(c.representative()))
		}
		figure = figureOf(title, fmt.Sprintf("The %s of each variant, over its last launches.", centreOf(all)), busChart(curves...), ch)
	} else {
		figure = f.oneSizeFigure(title, all)
	}
	figure.Commands = commandsOf(launches...)
	return figure
}

// oneSizeFigure names its columns by letter, since the names are long and are users' text.
func (f family) oneSizeFigure(title string, sizes []*size) page.Figure {
	ch, centre := newChart("", axisName(f.unit), fullHeight), centreOf(sizes)
	var ticks plot.ConstantTicks
	for i, s := range sizes {
		x, letter, value := float64(i), string(rune('A'+i)), s.value(centre)
		ticks = append(ticks, plot.Tick{Value: x, Label: letter})
		name := fmt.Sprintf("%s: %s, %s %s", letter, f.nameOf(s), number(value), f.unit)
		if drawable(s.bus()) {
			name += ", busbw " + number(s.bus()) + " GB/s"
		}
		ch.key(page.Dot, palette[i], name)
		if !drawable(value) {
			continue
		}
		for _, tail := range tails {
			if end := s.value(tail.statistic); drawable(end) {
				ch.area(box(x-0.14, x+0.14, value, end), pale(palette[i], tail.strength+0.05), "")
			}
		}
		ch.dots([]xy{{x, value}}, palette[i], 8, "")
	}
	ch.X.Min, ch.X.Max, ch.X.Tick.Marker = -0.5, float64(len(sizes))-0.5, ticks
	figure := figureOf(title+", "+f.SizeWithUnit(sizes[0].Bytes),
		fmt.Sprintf("The dot is the %s over each variant's last launches. Bars reach to p90, p99 and p99.9, where those were recorded.", centre), ch)
	figure.Tables = figuresTable("variant", sizes, f.nameOf)
	return figure
}
