package run

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/sys/ranges"
	"github.com/ginbench/ginbench/results"
)

// lostHosts names those that are to blame for the end of a run. unreachable are the hosts that this one can no
// longer reach. Each side of a job that is cut in two comes to the same answer: the smaller side, or both if they are equal.
func lostHosts(failure results.Failure, all []string, unreachable []string) []string {
	lost := slices.Compact(slices.Sorted(slices.Values(slices.Concat(failure.Hosts, unreachable))))
	switch {
	case failure.Is(results.FailureNotJoined):
		return absentNodes(failure.Ranks)
	case 2*len(lost) < len(all):
		return lost
	case unreachable == nil && len(lost) > 1 && 2*len(lost) > len(all): // as when the job is being killed
		return nil
	case unreachable == nil:
		return lost
	case 2*len(lost) == len(all):
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(host string) bool { return slices.Contains(lost, host) })
}

func absentNodes(missing []int) (absent []string) {
	nodes := slurmNodesByTask(os.Getenv)
	for _, rank := range missing {
		if rank < len(nodes) && !slices.Contains(absent, nodes[rank]) {
			absent = append(absent, nodes[rank])
		}
	}
	// If no other node has joined, a setting is more likely at fault than all of them.
	if !slices.ContainsFunc(nodes, func(node string) bool { return node != slurmNode() && !slices.Contains(absent, node) }) {
		return nil
	}
	return absent
}

// slurmNode is Slurm's name for this host, if Slurm started this rank. Another launcher may pass on its own host's.
func slurmNode() string {
	if os.Getenv("SLURM_STEP_NODELIST") == "" {
		return ""
	}
	return os.Getenv("SLURMD_NODENAME")
}

// slurmNodesByTask is nil unless srun has started the ranks, and laid them out in blocks.
func slurmNodesByTask(getenv func(string) string) (byTask []string) {
	const maxTasks = 1 << 20
	layout, _, _ := strings.Cut(getenv("SLURM_DISTRIBUTION"), ":")
	if layout != "" && layout != "block" && getenv("SLURM_STEP_NUM_TASKS") != getenv("SLURM_STEP_NUM_NODES") ||
		getenv("OMPI_COMM_WORLD_SIZE") != "" || getenv("MPI_LOCALNRANKS") != "" {
		return nil
	}
	nodes := ranges.ExpandHostList(getenv("SLURM_STEP_NODELIST"), maxTasks)
	for _, run := range regexp.MustCompile(`(\d{1,4})(?:\(x(\d{1,6})\))?`).FindAllStringSubmatch(getenv("SLURM_STEP_TASKS_PER_NODE"), -1) {
		tasks, _ := strconv.Atoi(run[1])
		repeats, _ := strconv.Atoi(run[2])
		for range max(repeats, 1) {
			if len(nodes) == 0 {
				return nil
			}
			byTask, nodes = append(byTask, slices.Repeat(nodes[:1], tasks)...), nodes[1:]
		}
	}
	if own, err := strconv.Atoi(getenv("SLURM_PROCID")); err != nil || uint(own) >= uint(len(byTask)) || byTask[own] != getenv("SLURMD_NODENAME") {
		return nil
	}
	return byTask
}
