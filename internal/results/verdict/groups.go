package verdict

import (
	"maps"
	"math"
	"slices"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

// SlowestGroup is nil unless several groups have been timed.
func SlowestGroup(record *results.Record) *results.SlowestGroup {
	logRatios, count := map[int]float64{}, 0.0
	for _, groups := range series.ByRound(record.Results) {
		var times []float64
		for _, row := range groups {
			if us := row.TimeUS.Mean; us != nil && *us > 0 {
				times = append(times, *us)
			}
		}
		if len(groups) < 2 || len(times) < len(groups) {
			continue
		}
		count++
		for i, row := range groups {
			logRatios[*row.Group] += math.Log(times[i] / stats.Median(slices.Concat(times[:i], times[i+1:])))
		}
	}
	var slowest *results.SlowestGroup
	for _, colour := range slices.Sorted(maps.Keys(logRatios)) {
		if ratio := math.Exp(logRatios[colour] / count); slowest == nil || ratio > slowest.Ratio {
			slowest = &results.SlowestGroup{Group: colour, Ratio: ratio}
		}
	}
	for _, rank := range record.Ranks {
		if slowest != nil && rank.Group != nil && *rank.Group == slowest.Group {
			slowest.Ranks = append(slowest.Ranks, rank.Rank)
			if !slices.Contains(slowest.Hosts, rank.Host) {
				slowest.Hosts = append(slowest.Hosts, rank.Host)
			}
		}
	}
	return slowest
}
