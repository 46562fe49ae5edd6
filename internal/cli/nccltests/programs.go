// Package nccltests has all that ginbench takes from nccl-tests in order to stand in for it: the names of its programs
// and their defaults, the flags that only it has, its variables, and the layouts in which it prints.
//
// A matrix for alltoallv is square, and at least as large as the job, which uses its corner. Its one size is the most that
// any rank sends or receives. In place, except with NCCL, each pair of ranks exchanges the mean of its two entries.
//
// In a split job the layout has one row for all groups. Its time is reduced over the whole job, and its size and bus
// factor are those of the first group.
package nccltests

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/collectives/plan"
)

// Program is one of nccl-tests', with its defaults.
type Program struct {
	Name               string
	Command            string // of ginbench's, that does its work
	Op                 p2p.Op // of a GIN benchmark
	Iterations, Warmup int64
	Bytes, StepBytes   int // of a collective
}

func programs() []Program {
	gin := func(name string, test p2p.Test, op p2p.Op) Program {
		return Program{Name: name, Command: string(test), Op: op, Iterations: 500, Warmup: 50}
	}
	all := []Program{
		gin("ginSignalLatency_pingPong_perf", p2p.PingPong, p2p.Signal),
		gin("ginPutLatency_pingPong_perf", p2p.PingPong, p2p.Put),
		gin("ginSignalLatency_ping_perf", p2p.Ping, p2p.Signal),
		gin("ginPutLatency_ping_perf", p2p.Ping, p2p.Put),
		gin("ginGetLatency_ping_perf", p2p.Ping, p2p.Get),
		gin("ginSignalBW_perf", p2p.Bandwidth, p2p.Signal),
		gin("ginPutBW_perf", p2p.Bandwidth, p2p.Put),
		gin("ginGetBW_perf", p2p.Bandwidth, p2p.Get),
	}
	for _, kind := range plan.Kinds {
		if kind.HasData() {
			all = append(all, Program{Name: NameOf(string(kind)), Command: string(kind), Iterations: 20, Warmup: 1, Bytes: 32 << 20, StepBytes: 1 << 20})
		}
	}
	return all
}

// NameOf gives that of a collective's program.
func NameOf(collective string) string { return collective + "_perf" }

// Find returns nil for the name of an executable that is not like those of nccl-tests.
func Find(executable string) (*Program, error) {
	executable = strings.TrimSuffix(executable, "_mpi") // as nccl-tests is often built
	if !strings.HasSuffix(executable, "_perf") {
		return nil, nil
	}
	var names []string
	for _, p := range programs() {
		if p.Name == executable {
			return &p, nil
		}
		names = append(names, p.Name)
	}
	slices.Sort(names)
	return nil, fmt.Errorf("%s is not among the programs of nccl-tests that ginbench stands in for: %s", executable, strings.Join(names, ", "))
}
