package report

import (
	"image/color"
	"maps"
	"slices"
	"strconv"

	"gonum.org/v1/plot"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/signoff"
	"github.com/ginbench/ginbench/internal/results/verdict"
)

func hasPairs(l *series.Launch) bool { return len(l.Links) > 0 }

func (c Content) suspects() []page.Section {
	l := c.latest(hasPairs)
	if l == nil {
		return nil
	}
	s := page.Section{ID: "suspects", Title: "Pairs"}
	s.Verdict, s.Lead = verdict.OfPairs(l)
	for _, suspect := range l.Suspects {
		s.Findings = append(s.Findings, page.Section{Verdict: s.Verdict, Label: string(suspect.Kind), Title: suspect.Reason, Items: page.List(signoff.Timeline(suspect)...)})
	}
	return []page.Section{s}
}

// heat is a colour of a heat map, for pairs up to so many times slower than their class's median.
type heat struct {
	upTo   float64
	colour color.NRGBA
	name   string
}

var heats = []heat{
	{0, rgb(0xffffff), ""}, // not measured
	{1.15, rgb(0xd6e8f3), "within 15%"},
	{0, rgb(0xb9a3e3), "suspect, though within 15% at its best"},
	{1.5, rgb(0xfbd9a5), "to 1.5 times slower"},
	{3, rgb(0xee8a4a), "to 3 times"},
	{1e300, red, "more"},
	{0, rgb(0), "dead"},
}

const suspectHeat = 2

const maxCells = 64 // on a side; beyond that, a cell shows the worst of several pairs

func (c Content) heatMaps() page.Section {
	l := c.latest(hasPairs)
	if l == nil {
		return page.Section{}
	}
	hosts, pairs := map[int]string{}, map[[2]int]bool{}
	for _, link := range l.Links {
		pairs[link.Pair] = true
		hosts[link.Pair[0]], hosts[link.Pair[1]] = link.Hosts[0], link.Hosts[1]
	}
	members, caption := slices.Sorted(maps.Keys(hosts)), ""
	if len(members) > maxCells || len(pairs) < len(l.Links) {
		caption = "Each cell shows the worst of several links."
	}
	table := page.Table{Title: "Hosts", Folded: true, Columns: page.Words("rank", "host")}
	for _, rank := range members {
		table.Add(strconv.Itoa(rank), hosts[rank])
	}
	return page.Section{ID: "pairs", Title: "Pairs", Tables: []page.Table{table},
		Lead: "The latest run of ginbench pairs. Each pair is compared with the median of its class, within hosts or across them. White was not measured.",
		Figures: []page.Figure{
			figureOf("Latency", caption, heatMap(members, l.Links, func(l series.Link) float64 { return l.LatencyUS })),
			figureOf("Bandwidth", caption, heatMap(members, l.Links, func(l series.Link) float64 { return 1 / l.BytesPerS })),
		}}
}

// heatGrid gives each cell's index in heats.
func heatGrid(members []int, links []series.Link, cost func(series.Link) float64) [][]int {
	grid := make([][]int, min(len(members), maxCells))
	for i := range grid {
		grid[i] = make([]int, len(grid))
	}
	cell := func(rank int) int {
		index, _ := slices.BinarySearch(members, rank)
		return index * len(grid) / len(members)
	}
	for i, slowdown := range series.Slowdowns(links, cost) {
		index := slices.IndexFunc(heats, func(h heat) bool { return slowdown <= h.upTo })
		if index < 0 {
			index = len(heats) - 1
		} else if links[i].Suspect { // a row has the best of its tries, and the fault may come and go
			index = max(index, suspectHeat)
		}
		a, b := cell(links[i].Pair[0]), cell(links[i].Pair[1])
		grid[a][b] = max(grid[a][b], index)
		grid[b][a] = grid[a][b]
	}
	return grid
}

func heatMap(members []int, links []series.Link, cost func(series.Link) float64) *chart {
	grid, ch := heatGrid(members, links, cost), newChart("rank", "rank", 320)
	var ticks plot.ConstantTicks
	for cell := 0; cell < len(grid); cell += (len(grid) + 7) / 8 {
		first := (cell*len(members) + len(grid) - 1) / len(grid)
		ticks = append(ticks, plot.Tick{Value: float64(cell) + 0.5, Label: strconv.Itoa(members[first])})
	}
	ch.Y.Scale, ch.X.Tick.Marker, ch.Y.Tick.Marker = plot.LinearScale{}, ticks, ticks
	for _, h := range heats {
		ch.key(page.Area, h.colour, h.name)
	}
	for y, row := range grid {
		for x, run := range list.Runs(row, func(a, b *int) bool { return *a == *b }) { // one shape for each run of a colour
			ch.area(box(float64(x), float64(x+len(run)), float64(y), float64(y+1)), heats[run[0]].colour, "")
		}
	}
	return ch
}
