package transport_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/collectives/executor"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
)

// allocatesNothing runs every kernel's timed loop. The count is the whole process's, so it takes the
// least of a few rounds: the runtime and the first use of a connection allocate now and then.
func allocatesNothing(t *testing.T, open transporttest.Opener, engine gin.Engine) {
	const iterations, laneBytes = 100, 1 << 16
	config := gin.Config{Contexts: 1, Signals: 3, Counters: 1, QueueDepth: 16}
	subject := transporttest.Subject{Open: open, Engine: engine, Ranks: 2, Timeout: 20 * time.Second}
	err := subject.Run(config, func(r *transporttest.Rank) error {
		window, err := r.Comm.Allocate(laneBytes)
		if err != nil {
			return err
		}
		for _, test := range []p2p.Test{p2p.PingPong, p2p.Ping, p2p.Bandwidth} {
			for _, op := range test.Ops() {
				spec := p2p.Spec{Test: test, Op: op, SkipCredit: test == p2p.PingPong, Posts: 1, Config: config}
				if test == p2p.Bandwidth {
					spec.Posts, spec.Aggregate = 4, true
				}
				k := spec.Kernel(kernel.Lane{Rank: r.Comm.Rank(), Context: r.Context, Window: window, Bytes: laneBytes}, 1000)
				if least, err := minAllocations(r, k, iterations); err != nil || least != 0 {
					return fmt.Errorf("%s %s: %d allocations, error %w", test, op, least, err)
				}
			}
		}
		spec := plan.Spec{Kind: plan.AllReduce, Ranks: 2, Type: reduce.Half, Op: reduce.Avg}
		var host collective.Host
		if host.Hosts, err = executor.FindHosts(r.Comm); err != nil {
			return err
		}
		for _, size := range []int{8, 5000} {
			k := collective.Benchmark{Engine: host, Spec: spec, Checks: 1, Timing: collective.Timing{Calls: 1, Touch: true}}.
				Kernel(kernel.Lane{Rank: r.Comm.Rank(), Comm: r.Comm, Context: r.Context, Window: window, Yield: true}, size)
			if least, err := minAllocations(r, k, iterations/10); err != nil || least != 0 {
				return fmt.Errorf("all_reduce of %d bytes: %d allocations, error %w", size, least, err)
			}
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func minAllocations(r *transporttest.Rank, k kernel.Kernel, iterations int) (uint64, error) {
	least, laps := ^uint64(0), kernel.NewLaps(iterations)
	var before, after runtime.MemStats
	// Rank 0 counts for all: a second reader would wait for the first, and the runtime allocates for that.
	count := func(into *runtime.MemStats) func() error {
		return func() error {
			if r.Comm.Rank() == 0 {
				runtime.ReadMemStats(into)
			}
			return r.Barrier()
		}
	}
	for number := range uint64(4) {
		round := kernel.Round{Number: number, Iterations: iterations, Batch: 1}
		laps.Reset()
		for _, step := range []func() error{
			func() error { return k.Prepare(round) }, r.Barrier,
			count(&before),
			func() error { return k.Run(round, laps) }, r.Barrier,
			count(&after),
			func() error { return k.(kernel.Verifier).Verify(round) },
		} {
			if err := step(); err != nil {
				return 0, err
			}
		}
		least = min(least, after.Mallocs-before.Mallocs)
	}
	return least, nil
}

func TestTimedLoopsAllocateNothing(t *testing.T) {
	onEveryPath(t, func(t *testing.T, p path) { allocatesNothing(t, p.open, p.engine) })
}
