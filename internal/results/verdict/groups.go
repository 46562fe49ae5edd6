package verdict

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

// SlowestGroup sets each group against the others of its size, since those alone do the same work. It is nil unless
// two such have been timed.
func SlowestGroup(record *results.Record) *results.SlowestGroup {
	sizes := map[int]int{}
	for _, rank := range record.Ranks {
		if rank.Group != nil {
			sizes[*rank.Group]++
		}
	}
	logRatios := map[int][]float64{}
	for _, groups := range series.ByRound(record.Results) {
		timed := slices.DeleteFunc(slices.Clone(groups), func(row results.Row) bool {
			return row.Group == nil || sizes[*row.Group] < 2 || row.TimeUS.Mean == nil || *row.TimeUS.Mean <= 0
		})
		for _, row := range timed {
			var others []float64
			for _, other := range timed {
				if *other.Group != *row.Group && sizes[*other.Group] == sizes[*row.Group] {
					others = append(others, *other.TimeUS.Mean)
				}
			}
			if others != nil {
				logRatios[*row.Group] = append(logRatios[*row.Group], math.Log(*row.TimeUS.Mean/stats.Median(others)))
			}
		}
	}
	var slowest *results.SlowestGroup
	for _, colour := range slices.Sorted(maps.Keys(logRatios)) {
		if ratio := math.Exp(stat.Mean(logRatios[colour], nil)); slowest == nil || ratio > slowest.Ratio {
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
