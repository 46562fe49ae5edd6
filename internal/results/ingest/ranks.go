package ingest

import (
	"fmt"
	"math"
	"strings"

	"github.com/ginbench/ginbench/results"
)

// With n ranks, busbw over algbw is busFactorLimit times (n-1)/n.
var busFactorLimit = map[string]float64{"all_reduce": 2, "all_gather": 1, "reduce_scatter": 1, "alltoall": 1, "gather": 1, "scatter": 1}

// ranksByBandwidth gives the range of rank counts that busbw over algbw allows, printed as they are to 0.01 GB/s.
func ranksByBandwidth(rows []results.Row) (low, high float64) {
	var alg, bus float64
	for i := range rows {
		if row := &rows[i]; row.BytesPerS != nil && row.BusBytesPerS != nil && *row.BytesPerS > alg {
			alg, bus = *row.BytesPerS, *row.BusBytesPerS
		}
	}
	limit := busFactorLimit[rows[0].Test]
	if limit == 0 || alg < 0.1e9 {
		return 1, math.Inf(1)
	}
	const rounding = 0.0051e9
	ranks := func(factor float64) float64 { return 1 / max(1-factor/limit, 0) }
	return max(math.Ceil(ranks((bus-rounding)/(alg+rounding))), 1), math.Floor(ranks((bus + rounding) / (alg - rounding)))
}

// checkRanks compares the listed ranks with the bandwidths and with nGpus, since a pasted log may have lost some lines.
func (t *ncclTable) checkRanks() {
	if !t.hasRows() || t.groups > 1 {
		return
	}
	listed, each := t.record.Ranks, float64(max(t.ranksPerProcess, 1))
	low, high := ranksByBandwidth(t.record.Results)
	if low > high { // the figures are of no such collective, so they tell nothing
		low, high = 1, math.Inf(1)
	}
	for _, rank := range listed {
		low = max(low, float64(rank.Rank)+1)
	}
	low, high = math.Ceil(low/each)*each, math.Floor(high/each)*each
	n := float64(len(listed))
	switch {
	case n >= low && n <= high && math.Mod(n, each) == 0 && (!t.elided || low == high):
	case low == high && low <= maxRanks && low > n:
		t.setRankCount(int(low))
		for _, rank := range listed {
			if rank.Rank < len(t.record.Ranks) {
				t.record.Ranks[rank.Rank] = rank
			}
		}
		t.warnOfTable(fmt.Sprintf("the log does not list all ranks: %.0f are inferred from busbw over algbw", low))
	case n > 0:
		t.setRankCount(0)
		t.warnOfTable(fmt.Sprintf("the log lists %d ranks, which the rest of it contradicts: their number is taken as unknown", len(listed)))
	}
}

// listRank keeps each rank once. A rank 0 in another process is another job that writes to the same file.
func (t *ncclTable) listRank(rank results.Rank, group int) {
	place := [2]int{group, rank.Rank}
	if first, seen := t.listed[place]; !seen {
		t.listed[place] = rank.PID
		t.addRank(rank)
	} else if place == [2]int{} && first != rank.PID {
		t.otherJobs = append(t.otherJobs, rank)
	}
}

// separateJobs warns if several jobs wrote to the log at once. A launcher that fails to join its ranks starts many jobs
// of one rank. Their banners interrupt each other, so this table has all their ranks, and hands them back.
func (t *ncclTable) separateJobs() {
	jobs := len(t.otherJobs) + 1
	switch {
	case jobs == 1:
	case len(t.record.Ranks) > 1:
		t.warnOfTable(fmt.Sprintf("%d jobs of %d ranks wrote to this log at once, and their rows cannot be told apart", jobs, len(t.record.Ranks)))
	default:
		message := fmt.Sprintf("these are %d jobs of one rank each, not one job of %d: the launcher did not join them", jobs, jobs)
		t.warnOfTable(message)
		for other, ranks := t.unfinished, t.otherJobs; other != nil && len(ranks) > 0; other, ranks = other.unfinished, ranks[1:] {
			other.addRank(ranks[0])
			other.fail(results.FailureOther, message)
		}
	}
}

// noteRanks takes what a launcher says of the size of the next job, for the tables that do not say.
func (r *logReader) noteRanks(l *line) {
	if _, entry, found := strings.Cut(l.whole, "MPI startup():"); found { // Intel MPI's table of rank, pid and host
		if words := strings.Fields(entry); len(words) > 0 && words[0] == "Rank" {
			r.ahead.ranks = 0
		} else if len(words) >= 3 && words[0] == fmt.Sprint(r.ahead.ranks) && smallCount(words[1]) > 0 {
			r.ahead.ranks++
		}
	}
}
