package bench

import (
	"os"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/p2p"
)

// Automatic leaves a number of iterations to the harness.
const Automatic = -1

// Endless is a number of cycles.
const Endless = -1

// Plan is what to measure. It is the same on every rank.
type Plan struct {
	// Benchmarks take turns, round by round, so that a machine that drifts affects them all alike.
	Benchmarks []kernel.Benchmark
	// Together, if not 0, splits them into groups of so many, each with a sweep of its own.
	Together int
	Sizes    []int
	// Repeats keeps the sizes that a benchmark rounds to the same as the one before.
	Repeats bool
	// Cycles is how often each sweep is run: once if 0, and for ever if Endless.
	Cycles int
	// Duration, if not 0, repeats all the sweeps until a cycle ends after so long.
	Duration   time.Duration
	Iterations int64
	Warmup     int64
	Histogram  bool
	// Load, if not empty, is what the group Loading sends while the group Measured runs the benchmarks a second time.
	Load   p2p.Pattern
	Config gin.Config // Counters is filled in from the benchmarks' needs, and so is the arena's size unless one is asked for
}

// needs covers every benchmark at every size.
func (p Plan) needs() (all kernel.Needs) {
	for _, benchmark := range p.Benchmarks {
		for _, size := range p.Sizes {
			needs := benchmark.Needs(size)
			all = kernel.Needs{WindowBytes: max(all.WindowBytes, needs.WindowBytes),
				Counters: max(all.Counters, needs.Counters)}
		}
	}
	unit := 2 * os.Getpagesize()
	all.WindowBytes = max(1, (all.WindowBytes+unit-1)/unit) * unit
	return all
}

// WindowBytes is how much memory each rank needs for the plan.
func (p Plan) WindowBytes() int { return p.needs().WindowBytes * p.Config.Contexts }

// Threads is how many CPUs each rank keeps busy.
func (p Plan) Threads() int {
	if p.Config.Engine == gin.Proxy {
		return 2 * p.Config.Contexts
	}
	return p.Config.Contexts
}

// BurnsIn reports whether the plan has no set number of cycles. Its rows then have a results.Period.
func (p Plan) BurnsIn() bool { return p.Duration > 0 || p.Cycles == Endless }
