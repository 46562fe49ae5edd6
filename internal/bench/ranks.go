package bench

import (
	"cmp"
	"slices"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

// addRanks gives the row of a collective its bandwidths and each rank's own time.
func addRanks(row *results.Row, c *kernel.Collective, summaries []rankSummary, calls float64) {
	rate := 1e6 / *row.TimeUS.Mean
	row.MsgsPerS, row.BytesPerS, row.BusBytesPerS = known(rate), known(rate*c.Bytes), known(rate*c.BusBytes)
	if slices.ContainsFunc(summaries, func(t rankSummary) bool { return t.ElapsedNs == 0 }) {
		return // one process has played several ranks
	}
	// Without the waits there is no straggler: the rank with the longest time may be the one that waited most.
	timesWaits := slices.ContainsFunc(summaries, func(t rankSummary) bool { return t.WaitedNs != nil })
	var busy []float64
	for _, t := range summaries {
		row.RankMeanUS = append(row.RankMeanUS, withinRounding(t.ElapsedNs/calls/1e3, t.Times))
		if waitedNs := *cmp.Or(t.WaitedNs, new(float64)); timesWaits {
			row.RankWaitingUS = append(row.RankWaitingUS, waitedNs/calls/1e3)
			busy = append(busy, (t.ElapsedNs-waitedNs)/calls/1e3)
		}
	}
	// A rank that shares a CPU counts its neighbour's turn as waiting, so its busy time says nothing.
	if len(busy) > 1 && !slices.ContainsFunc(summaries, func(t rankSummary) bool { return t.SharesCPU }) {
		sorted := slices.Sorted(slices.Values(busy))
		others, longest := sorted[:len(sorted)-1], sorted[len(sorted)-1]
		row.Straggler = &results.Straggler{Rank: slices.Index(busy, longest), ExcessUS: longest - stats.Median(others)}
	}
}
