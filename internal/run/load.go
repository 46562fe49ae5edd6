package run

import (
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

// minLoadRanks are two to measure, and two to send between.
const minLoadRanks = 4

func validateLoad(job fabric.Job) error {
	if job.Size() < minLoadRanks {
		return Usagef("--load takes at least %d ranks, two to measure and two to congest, but the job has %d; try --np %[1]d, or ask the launcher for more",
			minLoadRanks, job.Size())
	}
	return nil
}

// splitForLoad spreads so many measured ranks evenly over the job, from rank 0 to the last on another host, so that their
// traffic crosses the links that the load does.
func splitForLoad(job fabric.Job, count int) *fabric.Group {
	last := job.Size() - 1
	for last >= count-1 && job.Host(last) == job.Host(0) {
		last--
	}
	if last < count-1 {
		last = job.Size() - 1
	}
	measured := map[int]bool{}
	for i := range count {
		measured[i*last/(count-1)] = true
	}
	return fabric.Split(job, func(rank int) int {
		if measured[rank] {
			return bench.Measured
		}
		return bench.Loading
	})
}

// measuredShare is GPCNeT's: one rank in so many runs a collective under load.
const measuredShare = 5

// warnOfLoad says where the figures will not be the fabric's.
func (r *rank) warnOfLoad() {
	ranks := r.recorder.ranks()
	if slices.ContainsFunc(ranks, func(rank results.Rank) bool { return rank.Yields }) {
		r.recorder.Warn("ranks share CPUs, so the times under load measure the scheduler as well as the fabric")
	}
	for colour, what := range []string{bench.Measured: "the measured ranks", bench.Loading: "the ranks that send the load"} {
		members := r.group.Members(colour)
		if host := r.job.Host(members[0]); !slices.ContainsFunc(members, func(rank int) bool { return r.job.Host(rank) != host }) {
			r.recorder.Warn(fmt.Sprintf("%s are all on %s, so their traffic may cross no link", what, host))
		}
	}
}

func (c Collective) makesLoad(r *rank) bool {
	return c.Plan.Load != "" && r.group.Colour() == bench.Loading
}

// groupSizes gives the ranks of this rank's collective, of the smallest and of the largest. A rank that makes
// a load follows the sweep of the measured ones.
func (c Collective) groupSizes(job fabric.Job) (own, smallest, largest int) {
	group := c.groupOf(job)
	if measured := len(group.Members(bench.Measured)); c.Plan.Load != "" {
		return measured, measured, measured
	}
	smallest, largest = group.SizeRange()
	return group.Size(), smallest, largest
}
