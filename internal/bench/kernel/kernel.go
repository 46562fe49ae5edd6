// Package kernel is the contract between a benchmark and the harness that times it.
//
// A [Benchmark] gives a [Kernel] for each size. The harness runs that in rounds: on every rank it calls Prepare, then
// Run between two barriers, and then Verify if the kernel is a [Verifier]. It chooses the number of iterations, warms
// up, and makes a row of the clock readings. The example is a whole benchmark.
package kernel

import (
	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Benchmark is one test in one variant. It gives a row at each size.
type Benchmark interface {
	Needs(size int) Needs
	// Describe is called with a rank's first lane, and Kernel with each of its lanes.
	Describe(lane Lane, size int) Description
	Kernel(lane Lane, size int) Kernel
}

// Needs is what one lane must have.
type Needs struct{ WindowBytes, Counters int }

// Lane is one thread of one rank, with a context and a stretch of the window to itself.
type Lane struct {
	Rank          int
	Job           fabric.Job // for its error and its timeout, in a loop that never waits in gin
	Traits        fabric.Traits
	Comm          *gin.Comm
	Context       *gin.Context
	Replayer      fabric.Replayer // of the context, or nil
	Window        *gin.Window
	Clock         sys.Clock // the host's, in whose ticks the laps are marked
	Yield         bool      // the thread shares its CPU
	Offset, Bytes int       // a multiple of two pages, and at least Needs.WindowBytes
}

// Effects are those of the path to the first peer that the direct engine does not serve, if there is one. That
// path sets the pace of a benchmark among many ranks.
func (l Lane) Effects() gin.Effects {
	effects := l.Comm.Effects(l.Rank)
	for peer := 0; peer < l.Comm.Size() && effects.Engine == gin.Direct; peer++ {
		effects = l.Comm.Effects(peer)
	}
	return effects
}

// Kernel runs on one lane.
type Kernel interface {
	Prepare(Round) error
	// Run does the round's iterations, and allocates nothing. A rank that times them marks the laps: once at the
	// start, and once after each batch. Rank 0 must.
	Run(Round, *Laps) error
}

// Verifier is a Kernel that checks what a round has left. A row claims that no data was wrong only if rank 0's is one.
type Verifier interface {
	Kernel
	Verify(Round) error
}

// Round is one stretch of iterations between two checks of the data.
type Round struct {
	Number     uint64 // differs between all rounds of a launch
	Iterations int
	Batch      int // iterations between two marks; the last batch may be shorter
}

// Idle is the kernel of a rank that has no part in a round. Another kernel can embed it, for a step that it lacks.
type Idle struct{}

// Prepare implements Kernel.
func (Idle) Prepare(Round) error { return nil }

// Run implements Kernel.
func (Idle) Run(Round, *Laps) error { return nil }
