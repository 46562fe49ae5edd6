package check

import (
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// rank is one rank's view of a litmus test.
type rank struct {
	*trial
	*gin.Context   // the first
	comm           *gin.Comm
	traits         fabric.Traits
	source, target *gin.Window
}

// litmus makes a check of a test that needs a communicator with a queue of some depth.
func litmus(id, claim string, depth int, test func(*rank) error) Check {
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
		if err = test(r); err != nil && !fabric.IsUnsupported(err) {
			t.job.fail(err) // so that closing waits for nobody
			t.afterwards = r.comm.Close
			return err
		}
		return errors.Join(err, r.comm.Close())
	}}
}

func (r *rank) allocate(size int) (err error) {
	if r.source, err = r.comm.Allocate(size); err == nil {
		r.target, err = r.comm.Allocate(size)
	}
	return err
}

// rounds gives each round fresh data in every source, and the target poisoned against what sender has.
func (r *rank) rounds(count, size, sender int, round func(number uint64, incoming kernel.Pattern) error) error {
	if err := r.allocate(size); err != nil {
		return err
	}
	for number := uint64(1); number <= uint64(count); number++ {
		incoming := kernel.NewPattern(sender, 0, number)
		kernel.NewPattern(r.rank, 0, number).Fill(r.source.Bytes())
		incoming.Poison().Fill(r.target.Bytes())
		if err := r.Barrier(); err != nil {
			return err
		}
		if err := round(number, incoming); err != nil {
			return fmt.Errorf("round %d: %w", number, err)
		}
		if err := r.Barrier(); err != nil {
			return err
		}
	}
	return nil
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
func (r *rank) expect(pattern kernel.Pattern, spans []span) error {
	r.find(r.compare(pattern, spans))
	return nil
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
func (r *rank) postEach(spans []span, post func(*gin.Op) error, edit func(*gin.Op)) error {
	for _, s := range spans {
		op := r.putOf(s)
		if edit != nil {
			edit(&op)
		}
		if err := post(&op); err != nil {
			return err
		}
	}
	return nil
}

// steps runs functions in order until one fails.
func steps(all ...func() error) error {
	for _, step := range all {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
