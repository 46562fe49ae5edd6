package report

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/signoff"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// railsSection is the picture of hosts against rails.
func railsSection(nodes []results.Node) page.Section {
	if len(nodes) == 0 {
		return page.Section{}
	}
	grid := railsGrid(nodes)
	s := page.Section{ID: "rails", Title: "Hosts against rails", Grid: &grid, Tables: unlessEmpty(portsTable(nodes)),
		Lead: "Each node has its own verdict, and then one for each of its ports."}
	if !grid.Dense() && len(grid.Columns) > 0 {
		s.Lead += " The figure is the port's median to other hosts, in Gb/s."
	}
	return s
}

// railsGrid puts a port under its name, so that a host which lacks one has a gap there. Where hosts call
// their ports by other names, it goes by their order.
func railsGrid(nodes []results.Node) (grid page.Grid) {
	for _, rail := range slices.MaxFunc(nodes, func(a, b results.Node) int { return len(a.Rails) - len(b.Rails) }).Rails {
		grid.Columns = append(grid.Columns, rail.Port)
	}
	byOrder := slices.ContainsFunc(nodes, func(n results.Node) bool {
		return slices.ContainsFunc(n.Rails, func(r results.Rail) bool { return !slices.Contains(grid.Columns, r.Port) })
	})
	for i := 0; byOrder && i < len(grid.Columns); i++ {
		grid.Columns[i] = "port " + strconv.Itoa(i)
	}
	for _, n := range nodes {
		row := page.GridRow{Head: page.Cell{Verdict: n.Verdict, Text: n.Host}, Cells: make([]page.Cell, len(grid.Columns))}
		for i, rail := range n.Rails {
			if !byOrder {
				i = slices.Index(grid.Columns, rail.Port)
			}
			if row.Cells[i].Verdict = rail.Verdict; rail.BytesPerS != nil {
				row.Cells[i].Text = signoff.Gbits(*rail.BytesPerS)
			}
		}
		grid.Rows = append(grid.Rows, row)
	}
	return grid
}

func portsTable(nodes []results.Node) page.Table {
	type port struct {
		host string
		results.Rail
	}
	var ports []port
	for _, n := range nodes {
		for _, rail := range n.Rails {
			ports = append(ports, port{n.Host, rail})
		}
	}
	rate := func(p port) float64 { return *cmp.Or(p.BytesPerS, new(float64)) }
	slices.SortStableFunc(ports, func(a, b port) int {
		return cmp.Or(verdict.Compare(a.Verdict, b.Verdict), cmp.Compare(rate(a), rate(b)))
	})
	table := page.Table{Title: "Ports, the worst first", Folded: true,
		Columns: slices.Concat(page.Words("result", "host", "port"), page.Numbers("Gb/s", "GB/s", "expected", "share"), page.Words("limited by"))}
	for _, p := range ports {
		expected, share, part := signoff.Against(rate(p), p.Expected)
		measured := p.BytesPerS != nil
		table.Rows = append(table.Rows, page.Row{Verdict: p.Verdict, Cells: []string{signoff.Result(p.Verdict), p.host, p.Port,
			text.If(measured, signoff.Gbits(rate(p))), text.Figure(p.BytesPerS, 1e-9), expected, text.If(measured, share), part}})
	}
	return table.WithoutEmptyColumns()
}
