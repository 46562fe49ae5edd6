package series

import (
	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/results"
)

// Link is a row of ginbench pairs. A dead one has NaN for its figures.
type Link struct {
	Pair                 [2]int
	Hosts                [2]string
	LatencyUS, BytesPerS float64
	Suspect              bool
}

// addLink gives each living pair a point for latency and one for bandwidth, under the key of its class.
// Ranks land on other hosts from launch to launch, so a pair has no history of its own.
func (l *Launch) addLink(record *results.Record, row *results.Row, add func(Point)) {
	link, key := Link{Pair: *row.Pair, Suspect: row.Suspect}, KeyOf(record, row)
	for side, rank := range row.Pair {
		if rank >= 0 && rank < len(record.Ranks) {
			link.Hosts[side] = record.Ranks[rank].Host
		}
	}
	hosts := schema.AcrossHosts
	if link.Hosts[0] == link.Hosts[1] {
		hosts = schema.WithinHosts
	}
	key.Variant = schema.Variant{}.With(schema.Hosts, hosts)
	latency := pointOf(key, &results.Row{TimeUS: row.TimeUS})
	key.Op, key.Metric, key.Bytes = "put", results.StreamIteration, row.Options.StreamBytes
	if memory := row.Options.LocalMemory; memory != "" { // of the puts only
		key.Variant = key.Variant.With(schema.Memory, memory+" memory")
	}
	bandwidth := pointOf(key, &results.Row{BytesPerS: row.BytesPerS})
	link.LatencyUS, link.BytesPerS = latency.Median, bandwidth.BytesPerS
	if l.Links = append(l.Links, link); row.Error == "" {
		add(latency)
		add(bandwidth)
	}
}
