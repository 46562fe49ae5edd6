package check

import (
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// rank is one rank's view of a litmus test. Its methods do nothing once one has failed, so that a test reads as the
// steps that it takes.
type rank struct {
	*trial
	*gin.Context   // the first
	comm           *gin.Comm
	traits         fabric.Traits
	source, target *gin.Window
	err            error
}

// litmus makes a check of a test that needs a communicator with a queue of some depth.
func litmus(id, claim string, depth int, test func(*rank)) Check {
	return Check{"gin/" + id, claim, func(t *trial) (err error) {
		if t.NoGIN != nil {
			return t.NoGIN
		}
		r := &rank{trial: t, traits: t.Domain.Traits()}
		config := gin.Config{Contexts: 2, Signals: 4, Counters: 2, QueueDepth: depth, Engine: t.Engine, Yield: true, Guard: t.Guard}
		if r.comm, err = gin.Open((*transport.Domain)(fabric.NewHandle(t.job, t.Domain)), config); err != nil {
			return err
		}
		r.Context = r.comm.Context(0)
		test(r)
		if r.err != nil && !fabric.IsUnsupported(r.err) {
			t.job.fail(r.err) // so that closing waits for nobody
			t.afterwards = r.comm.Close
			return r.err
		}
		return errors.Join(r.err, r.comm.Close())
	}}
}

func (r *rank) do(step func() error) {
	if r.err == nil {
		r.err = step()
	}
}

func (r *rank) barrier() { r.do(r.Barrier) }

// signal raises one on the next rank.
func (r *rank) signal(signal gin.Signal, flags gin.Flags) {
	r.do(func() error { return r.Signal(&gin.Op{Peer: r.next, Signal: signal, Flags: flags}) })
}

func (r *rank) await(signal gin.Address, count uint64) {
	r.do(func() error { return r.WaitSignal(signal, count) })
}

// allocate reports whether the windows are there.
func (r *rank) allocate(size int) bool {
	if r.err == nil {
		r.source, r.err = r.comm.Allocate(size)
	}
	if r.err == nil {
		r.target, r.err = r.comm.Allocate(size)
	}
	return r.err == nil
}

// prepare puts fresh data in every source, and poisons the target against what sender has, which it returns.
func (r *rank) prepare(round uint64, sender int) kernel.Pattern {
	incoming := kernel.NewPattern(sender, 0, round)
	kernel.NewPattern(r.rank, 0, round).Fill(r.source.Bytes())
	incoming.Poison().Fill(r.target.Bytes())
	r.barrier()
	return incoming
}

// rounds allocates the windows, and prepares each round.
func (r *rank) rounds(count, size, sender int, round func(number uint64, incoming kernel.Pattern)) {
	r.allocate(size)
	for number := uint64(1); number <= uint64(count) && r.err == nil; number++ {
		round(number, r.prepare(number, sender))
		if r.err != nil {
			r.err = fmt.Errorf("round %d: %w", number, r.err)
		}
		r.barrier()
	}
}

// span is a stretch of a window.
type span struct{ offset, bytes int }

// spans picks stretches at any alignment, with gaps between, from empty up to maxBytes.
func (r *rank) spans(count, maxBytes int) (spans []span) {
	for offset := 0; len(spans) < count; {
		s := span{offset + 1 + r.random.IntN(16), r.random.IntN(1+maxBytes) >> r.random.IntN(16)}
		spans, offset = append(spans, s), s.offset+s.bytes
	}
	return spans
}

func roomFor(count, maxBytes int) int { return (count*(maxBytes+16) + 64) &^ 7 }

func (r *rank) putOf(s span) gin.Op {
	return gin.Op{Peer: r.next, Remote: r.target.At(s.offset), Local: r.source.At(s.offset), Bytes: s.bytes}
}

// expect checks that the target holds the pattern in the spans, and poison everywhere else.
func (r *rank) expect(pattern kernel.Pattern, spans []span) {
	if r.err == nil {
		r.find(r.compare(pattern, spans))
	}
}

func (r *rank) expectSignal(at gin.Address, expected uint64) {
	r.do(func() error {
		actual, err := r.ReadSignal(at)
		if err == nil && actual != expected {
			r.find(fmt.Errorf("a signal is %d, not %d", actual, expected))
		}
		return err
	})
}

func (r *rank) compare(pattern kernel.Pattern, spans []span) error {
	var mismatch kernel.Mismatch
	memory, end := r.target.Bytes(), 0
	for _, s := range spans {
		mismatch.Check(pattern.Poison(), memory, end, s.offset)
		end = s.offset + s.bytes
		mismatch.Check(pattern, memory, s.offset, end)
	}
	mismatch.Check(pattern.Poison(), memory, end, len(memory))
	return mismatch.Err()
}

// postEach posts an operation for every span, made by edit from the put of that span.
func (r *rank) postEach(spans []span, post func(*gin.Op) error, edit func(*gin.Op)) {
	for _, s := range spans {
		op := r.putOf(s)
		if edit != nil {
			edit(&op)
		}
		r.do(func() error { return post(&op) })
	}
}
