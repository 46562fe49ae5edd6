package series

import (
	"cmp"
	"math"
	"slices"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/results"
)

// Link is a row of ginbench pairs. A dead one has NaN for its figures.
type Link struct {
	Pair                 [2]int
	Hosts                [2]string // empty if the record names none
	LatencyUS, BytesPerS float64
	Suspect, TooNoisy    bool
}

// LinkOf takes a row that has a Pair.
func LinkOf(record *results.Record, row *results.Row) Link {
	link := Link{Pair: *row.Pair, LatencyUS: orNaN(row.TimeUS.Median), BytesPerS: orNaN(row.BytesPerS), Suspect: row.Suspect}
	link.TooNoisy = row.Link != nil && row.Link.TooNoisy
	for side, rank := range row.Pair {
		if rank >= 0 && rank < len(record.Ranks) {
			link.Hosts[side] = record.Ranks[rank].Host
		}
	}
	return link
}

// Class is schema.WithinHosts or schema.AcrossHosts. Pairs are compared only within their class.
func (l Link) Class() string {
	if l.Hosts[0] == l.Hosts[1] {
		return schema.WithinHosts
	}
	return schema.AcrossHosts
}

// Slowdowns gives each link's cost over the median of its class, or NaN if it has no cost.
func Slowdowns(links []Link, cost func(Link) float64) []float64 {
	_, classes := list.Group(list.Where(links, func(l Link) bool { return cost(l) > 0 }), Link.Class)
	for _, class := range classes {
		slices.SortFunc(class, func(a, b Link) int { return cmp.Compare(cost(a), cost(b)) })
	}
	slowdowns := slices.Repeat([]float64{math.NaN()}, len(links))
	for i, l := range links {
		if class := classes[l.Class()]; cost(l) > 0 {
			slowdowns[i] = cost(l) / cost(class[(len(class)-1)/2])
		}
	}
	return slowdowns
}

// points are a pair's latency and bandwidth, under the keys of its class. Ranks land on other hosts from launch to
// launch, so a pair has no history of its own.
func (l Link) points(key Key, row *results.Row) (latency, bandwidth Point) {
	key.Variant = schema.Variant{}.With(schema.Hosts, l.Class())
	latency = pointOf(key, &results.Row{TimeUS: row.TimeUS})
	key.Op, key.Metric, key.Bytes = "put", results.StreamIteration, row.Options.StreamBytes
	if memory := row.Options.LocalMemory; memory != "" { // of the puts only
		key.Variant = key.Variant.With(schema.Memory, memory+" memory")
	}
	return latency, pointOf(key, &results.Row{BytesPerS: row.BytesPerS})
}
