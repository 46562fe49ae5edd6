package acceptance

import (
	"cmp"
	"slices"

	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

// NodeRate is what a host's slowest NIC usually carries to the other hosts.
type NodeRate struct {
	Host, NIC string
	BytesPerS float64 // the median over its pairs, of which one that failed counts as 0
	Suspect   bool
}

// NodeRates has the slowest host first.
func NodeRates(record *results.Record) (nodes []NodeRate) {
	rates := map[NodeRate][]float64{}
	for _, row := range record.Results {
		if row.Kind() != results.KindPair || series.LinkOf(record, &row).Class() != schema.AcrossHosts {
			continue
		}
		for _, number := range row.Pair {
			rank := record.Ranks[number]
			port := NodeRate{Host: rank.Host, NIC: cmp.Or(rank.NIC, &results.NIC{}).Name}
			rates[port] = append(rates[port], *cmp.Or(row.BytesPerS, new(float64)))
		}
	}
	for port, figures := range rates {
		port.BytesPerS = stats.Median(figures)
		port.Suspect = slices.ContainsFunc(record.Suspects, func(s results.Suspect) bool { return slices.Contains(s.Hosts, port.Host) })
		nodes = append(nodes, port)
	}
	slices.SortFunc(nodes, func(a, b NodeRate) int {
		return cmp.Or(cmp.Compare(a.BytesPerS, b.BytesPerS), cmp.Compare(a.Host, b.Host), cmp.Compare(a.NIC, b.NIC))
	})
	seen := map[string]bool{}
	return slices.DeleteFunc(nodes, func(n NodeRate) (repeated bool) {
		repeated, seen[n.Host] = seen[n.Host], true
		return repeated
	})
}

// SlowestRows has a row for each collective and size: that of the whole job, or of the slowest rail.
func SlowestRows(record *results.Record) (slowest []results.Row) {
	rows := where(record.Results, func(r results.Row) bool { return r.Kind() != results.KindPair && r.TimeUS.Mean != nil })
	for _, rails := range statistics.Runs(rows, func(_, next *results.Row) bool { return next.Group != nil && *next.Group > 0 }) {
		slowest = append(slowest, slices.MaxFunc(rails, func(a, b results.Row) int { return cmp.Compare(*a.TimeUS.Mean, *b.TimeUS.Mean) }))
	}
	return slowest
}
