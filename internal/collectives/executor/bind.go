package executor

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/sys"
)

// Bind prepares a plan for a window. yield says that the thread shares its CPU. It clears the signals, so all
// ranks must pass a barrier before the first call.
func Bind(p *plan.Plan, comm *gin.Comm, context *gin.Context, window *gin.Window, yield bool) (*Executor, error) {
	if len(window.Bytes()) < p.WindowBytes() {
		return nil, fmt.Errorf("the collective needs a window of %d bytes, not %d", p.WindowBytes(), len(window.Bytes()))
	}
	b := binder{Executor: &Executor{plan: p, context: context, window: window, reducer: reduce.Combiner(p.Type, p.Op),
		partial: new([blockBytes]byte)}, direct: make([]bool, p.Ranks)}
	for peer := range b.direct {
		b.direct[peer] = comm.Effects(peer).Engine == gin.Direct
		queued := !b.direct[peer] && peer != p.Rank
		if queued && p.Maps(p.Rank, peer) {
			return nil, fmt.Errorf("algorithm %s was planned for ranks %d and %d to share memory", p.Algorithm, p.Rank, peer)
		}
		b.queued = b.queued || queued
	}
	b.spins = !b.queued && !yield
	b.steps = make([][]step, len(p.Calls))
	for call, steps := range p.Calls {
		for i := range steps {
			if steps[i].Action != plan.Flush || b.queued {
				b.steps[call] = append(b.steps[call], b.bind(&steps[i]))
			}
			if len(p.Calls) > 2 { // their steps do not line up
				continue
			}
			if next, worth := b.prefetchNextSlot(&steps[i], &p.Calls[1-call][i]); worth {
				b.steps[call] = append(b.steps[call], next)
			}
		}
		holdDoorbells(b.steps[call])
	}
	return b.Executor, b.connect()
}

// holdDoorbells has the posts that come just before a wait leave with it, in one call into the transport.
func holdDoorbells(steps []step) {
	const briefCopy = 4 << 10 // delays the posts by no more than a call of their own would take
	var waiting *step
	for i := len(steps) - 1; i >= 0; i-- {
		switch s := &steps[i]; {
		case s.opcode == wait:
			waiting = s
		case waiting != nil && (s.opcode == put || s.opcode == raise):
			s.op.Flags |= gin.Aggregate
			waiting.rings = true
		case s.opcode == copyOne && s.bytes <= briefCopy:
		default:
			waiting = nil
		}
	}
}

// connect fetches a word from each peer that the plan sends to over a network. Transports connect on first
// use, which would otherwise be timed. The word lands on a signal, which no peer raises between rounds.
func (b binder) connect() error {
	reached := slices.Clone(b.direct)
	for _, s := range slices.Concat(b.plan.Calls...) {
		if sends := s.Action == plan.Put || s.Action == plan.Raise; sends && !reached[s.Peer] {
			reached[s.Peer] = true
			word := b.window.At(b.plan.SignalOffset(0))
			if err := b.context.Get(&gin.Op{Peer: int(s.Peer), Remote: word, Local: word, Bytes: 8}); err != nil {
				return err
			}
		}
	}
	if err := b.context.Flush(); err != nil {
		return err
	}
	b.Reset()
	return nil
}

type binder struct {
	*Executor
	direct []bool // by peer
	queued bool
}

// memory is a rank's window. Slicing it is the bounds check of the pointers that the steps use.
func (b binder) memory(rank int) []byte {
	if rank == b.plan.Rank {
		return b.window.Bytes()
	}
	return b.window.Mapped(rank)
}

func (b binder) pointer(rank, offset, bytes int) unsafe.Pointer {
	return unsafe.Pointer(unsafe.SliceData(b.memory(rank)[offset:][:bytes]))
}

func (b binder) bind(s *plan.Step) step {
	bound := step{peer: s.Peer, bytes: s.Bytes, count: uint64(s.Count), stride: uint64(s.Stride)}
	switch peer := int(s.Peer); {
	case s.Action == plan.Flush:
		bound.opcode = flush
	case s.Action == plan.Combine:
		b.bindCombine(s, &bound)
	case s.Action == plan.Wait:
		bound.opcode, bound.word, bound.op = wait, b.signal(s.Signal), &gin.Op{Local: b.window.At(b.plan.SignalOffset(s.Signal))}
	case b.direct[peer]:
		bound.opcode, bound.to, bound.from = copyOne, b.pointer(peer, s.To, s.Bytes), b.pointer(b.plan.Rank, s.From, s.Bytes)
		if s.Signal != plan.NoSignal {
			bound.opcode, bound.word = storeAndSignal, sys.Word(b.memory(peer), b.plan.SignalOffset(s.Signal))
		}
	default:
		bound.opcode, bound.op = put, b.post(s)
		if s.Action == plan.Raise {
			bound.opcode = raise
		}
	}
	return bound
}

// prefetchNextSlot takes the slot of a short message of the next call out of the peer's cache, while this call
// waits anyway. That message then crosses between the cores once, rather than there and back.
func (b binder) prefetchNextSlot(now, next *plan.Step) (_ step, worth bool) {
	const maxBytes = 1<<10 + 128
	if next.Signal == now.Signal || next.Action == plan.Wait || !b.direct[next.Peer] {
		return step{}, false
	}
	start := b.plan.SignalOffset(next.Signal)
	return step{opcode: claim, word: sys.Word(b.memory(int(next.Peer)), start), bytes: max(8, next.To+next.Bytes-start)}, next.To+next.Bytes-start <= maxBytes
}

func (b binder) post(s *plan.Step) *gin.Op {
	op := &gin.Op{Peer: int(s.Peer), Remote: b.window.At(s.To), Local: b.window.At(s.From), Bytes: s.Bytes}
	if s.Signal == plan.NoSignal {
		op.Flags |= gin.Aggregate // its signal is the next post
	} else {
		op.Signal = gin.Inc(b.window.At(b.plan.SignalOffset(s.Signal)))
	}
	if s.Strong {
		op.Flags |= gin.Strong
	}
	if b.plan.FlushEvery > 0 {
		op.Flags |= gin.SkipCredit
	}
	return op
}

func (b binder) bindCombine(s *plan.Step, bound *step) {
	c := &combination{divides: s.Final && b.plan.Op == reduce.Avg}
	sources, targets := b.plan.Operands(s)
	for _, place := range sources {
		c.sources = append(c.sources, b.pointer(place.Rank, place.Offset, s.Bytes))
	}
	for _, place := range targets {
		c.targets = append(c.targets, b.pointer(place.Rank, place.Offset, s.Bytes))
	}
	switch bound.to, bound.from = c.targets[0], c.sources[0]; {
	case len(targets) > 1 || len(sources) > 2 || c.divides:
		bound.opcode, bound.combination = combineMany, c
	case len(sources) == 2:
		bound.opcode, bound.with = reduceTwo, c.sources[1]
	default:
		bound.opcode = copyOne
	}
}
