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

// ByRound splits rows into those of groups that ran at the same time. They come in the order of their colours.
func ByRound(rows []results.Row) (rounds [][]results.Row) {
	for len(rows) > 0 {
		end := 1
		for end < len(rows) && rows[end].Group != nil && rows[end-1].Group != nil && *rows[end].Group > *rows[end-1].Group {
			end++
		}
		rounds, rows = append(rounds, rows[:end]), rows[end:]
	}
	return rounds
}

// SlowestGroup is nil unless several groups have been timed.
func SlowestGroup(record *results.Record) *results.SlowestGroup {
	logRatios, count := map[int]float64{}, 0.0
	for _, groups := range ByRound(record.Results) {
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
