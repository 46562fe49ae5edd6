// Package hosts says which ranks of a job share a host.
package hosts

import (
	"math"
	"slices"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Names gives the host of each rank.
func Names(job fabric.Job) []string {
	names := make([]string, job.Size())
	for rank := range names {
		names[rank] = job.Host(rank)
	}
	return names
}

// Group takes the host of each rank, and gives the ranks of each host, in the order of the hosts' first ranks.
func Group(names []string) (byHost [][]int) {
	numbers := map[string]int{}
	for rank, name := range names {
		if _, known := numbers[name]; !known {
			numbers[name], byHost = len(byHost), append(byHost, nil)
		}
		byHost[numbers[name]] = append(byHost[numbers[name]], rank)
	}
	return byHost
}

// LocalRanks lists the ranks on this rank's host, itself included.
func LocalRanks(job fabric.Job) (ranks []int) {
	for rank := range job.Size() {
		if job.Host(rank) == job.Host(job.Rank()) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// LocalRank is this rank's place on its host, from 0.
func LocalRank(job fabric.Job) int { return slices.Index(LocalRanks(job), job.Rank()) }

// Single reports whether the whole job is on one host.
func Single(job fabric.Job) bool { return len(LocalRanks(job)) == job.Size() }

// CheckMemory fails unless every rank of this one's host can take so many more bytes.
func CheckMemory(job fabric.Job, bytes int) error {
	ranks := int64(len(LocalRanks(job)))
	return sys.CheckMemory(min(int64(bytes), math.MaxInt64/ranks) * ranks)
}
