// Package bench is the one sweep and timing loop. It warms up, agrees on iteration counts, collects
// samples and has every round verified, so that a kernel need only send.
//
// A row is measured in rounds of a few milliseconds. Rank 0 announces each round; every rank then
// prepares its data, passes a barrier, runs the kernel, passes another, and checks what it received.
package bench

import (
	"fmt"
	"runtime/debug"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/hostprobe"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport"
)

// Job is the part of a launch.Job that the harness uses.
type Job interface {
	Err() error
	Abort(cause error) error
}

// Site is where one rank measures.
type Site struct {
	Job      Job
	Domain   *transport.Domain
	Clock    sys.Clock
	CPUs     []int // one for each of the plan's threads; none to leave threads unpinned
	Yield    bool
	Backend  Backend           // or nil
	Prober   *hostprobe.Prober // or nil
	Counters Counters          // or nil for those of the NICs in use
	// World, if not nil, connects all ranks of a split job, and Domain only those of a fabric.Group. The groups
	// have the same rounds, at the same time, and each has its own rows. The plan must have one context.
	World *transport.Domain
}

// Backend is what benchmarks keep beside the harness's communicator, for as long as that is open.
type Backend interface {
	Attach(*gin.Comm, *gin.Window) error
	Detach() error
}

// Observer hears of a run as it goes. Only rank 0's gets rows and warnings.
type Observer interface {
	// Begin is called with the row that is about to have a round, without figures.
	Begin(row results.Row)
	// Progress is called between rounds, with the share of the sweep that is done.
	Progress(share float64)
	Rows(rows []results.Row) error
	Warn(warning string)
}

type runner struct {
	Plan
	Site
	observer         Observer
	comm             *gin.Comm
	world            *world // nil unless the job is split
	broadcaster      *broadcaster
	pool             *workerPool
	rounds           uint64
	tracks           [][]int64 // of the latest round; these three only save allocations
	ends             []batchEnd
	scratch          []float64
	garbageCollector garbageCollector
	warnedOfCPU      bool

	step, steps       int // sizes, over all sweeps
	began, roundEnded time.Time
	expired           bool // rank 0 has said that the Duration is over
}

// Run measures a plan. It is collective, and pins the calling goroutine to its thread for good.
//
// After an error nothing is freed, because other threads and ranks may still be using it: the job
// is over, and the process should exit.
func Run(site Site, plan Plan, observer Observer) error {
	r := &runner{Plan: plan, Site: site, observer: observer}
	if plan.Load != "" {
		r.addLoad()
	}
	if err := r.setUp(); err != nil {
		return err
	}
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // it is run between rounds instead
	if err := r.sweeps(); err != nil {
		return err
	}
	r.pool.stop()
	if site.Backend != nil {
		if err := site.Backend.Detach(); err != nil {
			return err
		}
	}
	if err := r.comm.Close(); err != nil {
		return err
	}
	return r.world.close()
}

func (r *runner) sweep(group []kernel.Benchmark, cycle int) error {
	previous := int64(-1)
	for _, size := range r.Sizes {
		all := make([]*series, len(group))
		for i, benchmark := range group {
			all[i] = r.newSeries(benchmark, size)
			all[i].Row.Cycle = cycle
		}
		if bytes := all[0].Row.Bytes; bytes != previous || r.Repeats {
			if err := r.measure(all); err != nil {
				return err
			}
			previous = bytes
		}
		r.step = (r.step + 1) % r.steps
	}
	return nil
}

// measure runs benchmarks at one size.
func (r *runner) measure(all []*series) error {
	pairVariants(all)
	for i, stage := range stages(all) {
		if i > 0 { // every rank must have read the last stage's end before the next round is announced
			if err := r.world.barrier(r.comm.Context(0)); err != nil {
				return err
			}
		}
		r.observer.Begin(stage[0].Row)
		r.startCounters(stage[0].Row)
		if err := r.takeTurns(stage, all); err != nil {
			return err
		}
		reading := r.stopCounters()
		for _, s := range stage {
			s.rankSummary.Counters = reading
		}
	}
	return r.report(all)
}

// takeTurns runs rounds until no series of the stage wants another.
func (r *runner) takeTurns(stage, all []*series) error {
	for turn := 0; ; {
		var next roundSpec
		if r.allRanks().Rank() == 0 {
			next = r.decide(nextRound(stage, turn), shareDone(all))
		}
		next, err := r.broadcaster.announce(next)
		if err != nil {
			return err
		}
		r.expired = next.expired
		if next.iterations == 0 {
			return nil
		}
		r.observer.Begin(stage[next.series].Row)
		if err := r.runRound(stage[next.series], next); err != nil {
			return err
		}
		turn = next.series + 1
	}
}

func (r *runner) runRound(s *series, o roundSpec) error {
	if err := r.Job.Err(); err != nil {
		return err
	}
	r.rounds++
	began := time.Now()
	round := kernel.Round{Number: r.rounds, Iterations: o.iterations, Batch: o.batch}
	if err := r.pool.run(s.kernels, round, o.probes); err != nil {
		return err
	}
	if r.Config.Guard {
		if err := r.comm.CheckGuards(); err != nil {
			return r.Job.Abort(fmt.Errorf("after round %d: %w", r.rounds, err))
		}
	}
	r.garbageCollector.collectIfDue()
	r.endRound(s, s.pace.wall == 0)
	s.pace.wall += time.Since(began)
	if err := r.absorb(s, round, o.timed); err != nil {
		return fmt.Errorf("the clock of rank %d: %w", r.comm.Rank(), err)
	}
	return nil
}
