// Package executor carries out a collective's plan on the host.
package executor

import (
	"fmt"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/failure"
)

// Executor is a plan bound to a window. One goroutine uses it at a time.
type Executor struct {
	plan    *plan.Plan
	context *gin.Context
	window  *gin.Window
	steps   [][]step // for each call of the plan's cycle
	reducer reduce.Func
	partial *[blockBytes]byte
	spins   bool // no transport needs driving and the CPU is ours

	calls  uint64
	waited int64
}

type opcode uint8

const (
	storeAndSignal opcode = iota // a put on the direct engine, or only its signal
	claim                        // the cache lines of the next call's slot
	copyOne
	reduceTwo
	combineMany
	wait
	put
	raise
	flush
)

// step is a plan.Step with its addresses worked out.
type step struct {
	opcode
	rings          bool // of a wait: there are posts that it has to send
	peer           int32
	bytes          int
	to, from, with unsafe.Pointer
	word           *uint64
	count, stride  uint64
	op             *gin.Op
	combination    *combination
}

// Run makes one call. It allocates nothing.
func (e *Executor) Run() error {
	calls := uint64(len(e.steps))
	steps, cycle := e.steps[e.calls&(calls-1)], e.calls>>bits.TrailingZeros64(calls)
	e.calls++
	for i := range steps {
		var err error
		switch s := &steps[i]; s.opcode {
		case storeAndSignal:
			// Having one writer, the signal needs no atomic add, so it follows its data without a stall.
			move(s.to, s.from, s.bytes)
			sys.StoreRelease(s.word, s.count+cycle*s.stride)
		case claim:
			sys.ClaimLines(s.word, s.bytes)
		case copyOne:
			move(s.to, s.from, s.bytes)
		case reduceTwo:
			e.reducer(s.to, s.from, s.with, s.bytes)
		case combineMany:
			e.combine(s.combination, s.bytes)
		case wait:
			if least := s.count + cycle*s.stride; s.rings || !reached(s.word, least) {
				err = e.await(s, least)
			}
		case put:
			err = e.context.Put(s.op)
		case raise:
			err = e.context.Signal(s.op)
		case flush:
			err = e.context.Flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func move(to, from unsafe.Pointer, bytes int) {
	if bytes < 1<<10 {
		copy(unsafe.Slice((*byte)(to), bytes), unsafe.Slice((*byte)(from), bytes))
	} else {
		sys.CopyAt(to, from, bytes)
	}
}

func reached(word *uint64, least uint64) bool { return int64(atomic.LoadUint64(word)-least) >= 0 }

// untimedPolls last about a microsecond. Reading the clock would show in a wait so short.
const untimedPolls = 48

func (e *Executor) await(s *step, least uint64) error {
	if e.spins {
		sys.SpinWhile(s.word, least-1, untimedPolls)
		if reached(s.word, least) {
			return nil
		}
	} else if come, err := e.context.TestSignal(s.op.Local, least); come || err != nil {
		return err
	}
	began := sys.Ticks()
	if err := e.context.WaitSignal(s.op.Local, least); err != nil {
		return fmt.Errorf("%w; rank %d should have sent it", err, s.peer)
	}
	e.waited += sys.Ticks() - began
	return nil
}

// Waited is how many ticks of the clock this rank has spent waiting for others, leaving out the briefest waits.
func (e *Executor) Waited() int64 { return e.waited }

// Reset starts afresh, whatever the scratch holds. All ranks must pass a barrier before it, and another after.
func (e *Executor) Reset() {
	e.calls = 0
	for signal := range int32(e.plan.Signals()) {
		atomic.StoreUint64(e.signal(signal), 0)
	}
}

func (e *Executor) signal(number int32) *uint64 {
	return sys.Word(e.window.Bytes(), e.plan.SignalOffset(number))
}

// CheckSignals fails unless each signal has come exactly as often as it was sent. A barrier must come first.
func (e *Executor) CheckSignals() error {
	for signal, expected := range e.plan.Totals(int(e.calls)) {
		if actual := atomic.LoadUint64(e.signal(int32(signal))); actual != expected {
			return failure.WrongDataf("wrong count of signal %d: expected %d, actual %d", signal, expected, actual)
		}
	}
	return nil
}
