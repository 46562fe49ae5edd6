package format

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/sys/ranges"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

// byRound splits rows into those of groups that ran at the same time. They come in the order of their colours.
func byRound(rows []results.Row) (rounds [][]results.Row) {
	for len(rows) > 0 {
		end := 1
		for end < len(rows) && rows[end].Group != nil && rows[end-1].Group != nil && *rows[end].Group > *rows[end-1].Group {
			end++
		}
		rounds, rows = append(rounds, rows[:end]), rows[end:]
	}
	return rounds
}

// mergeGroups gives one row for all groups, as nccl-tests does: it has the times of all ranks, and the size and
// bus factor of the first group, which is rank 0's.
func mergeGroups(rows []results.Row) (merged []results.Row) {
	for _, groups := range byRound(rows) {
		row := groups[0]
		for _, other := range groups[1:] {
			row.RankMeanUS = slices.Concat(row.RankMeanUS, other.RankMeanUS)
			if !isTimed(row) || !isTimed(other) || *other.TimeUS.Mean <= *row.TimeUS.Mean {
				continue
			}
			scale := *row.TimeUS.Mean / *other.TimeUS.Mean
			algorithm, bus := *row.BytesPerS*scale, *row.BusBytesPerS*scale
			row.TimeUS, row.BytesPerS, row.BusBytesPerS = other.TimeUS, &algorithm, &bus
		}
		merged = append(merged, row)
	}
	return merged
}

func isTimed(row results.Row) bool {
	return row.TimeUS.Mean != nil && row.BytesPerS != nil && row.BusBytesPerS != nil
}

// SlowestGroup is nil unless several groups have been timed.
func SlowestGroup(record *results.Record) *results.SlowestGroup {
	logRatios, count := map[int]float64{}, 0.0
	for _, groups := range byRound(record.Results) {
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
			if slowest.Ranks = append(slowest.Ranks, rank.Rank); !slices.Contains(slowest.Hosts, rank.Host) {
				slowest.Hosts = append(slowest.Hosts, rank.Host)
			}
		}
	}
	return slowest
}

func writeSlowestGroup(w io.Writer, g *results.SlowestGroup) error {
	if g == nil {
		return nil
	}
	_, err := fmt.Fprintf(w, "# slowest: group %d, at %.2f times the median time of the others; ranks %s on %s\n",
		g.Group, g.Ratio, ranges.Format(g.Ranks), Printable(strings.Join(g.Hosts, ", ")))
	return err
}
