package transporttest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/fabric"
	"github.com/ginbench/ginbench/internal/kernel"
	"github.com/ginbench/ginbench/transport"
)

// Opener opens a transport on one rank.
type Opener func(fabric.Job) (fabric.Domain, error)

// Subject is a transport to check, and how to use it.
type Subject struct {
	Open    Opener
	Engine  gin.Engine
	Ranks   int
	Seed    uint64
	Timeout time.Duration
}

// Check is one property of a transport.
type Check struct {
	Name  string
	depth int
	run   func(*Rank) error
}

// ErrNotApplicable comes from a check of something that the transport does not claim.
var ErrNotApplicable = errors.New("the transport does not claim this")

// Run runs the check in a job of its own.
func (c Check) Run(s Subject) error {
	return s.Run(gin.Config{Contexts: 2, Signals: 4, Counters: 2, QueueDepth: c.depth}, c.run)
}

// Rank is one rank's view of a test, in which every rank sends to the next and hears from the one before.
type Rank struct {
	*gin.Context // the first
	Job          *Job
	Domain       *transport.Domain
	Comm         *gin.Comm
	Next, Prev   int
	Random       *rand.Rand // the same sequence on every rank

	source, target *gin.Window
}

// Run runs body on every rank, with an open communicator.
func (s Subject) Run(config gin.Config, body func(*Rank) error) error {
	config.Engine, config.Yield = s.Engine, true
	return RunRanks(s.Ranks, s.Timeout, func(job *Job) error {
		domain, err := s.Open(job)
		if err != nil {
			return err
		}
		r := &Rank{Job: job, Domain: (*transport.Domain)(fabric.NewHandle(job, domain)), Random: rand.New(rand.NewPCG(s.Seed, 0)),
			Next: (job.rank + 1) % job.size, Prev: (job.rank + job.size - 1) % job.size}
		if r.Comm, err = gin.Open(r.Domain, config); err == nil {
			r.Context = r.Comm.Context(0)
			if err = body(r); err != nil {
				_ = job.Abort(err)
			}
			err = errors.Join(err, r.Comm.Close())
		}
		return errors.Join(err, domain.Close())
	})
}

func (r *Rank) allocate(size int) (err error) {
	if r.source, err = r.Comm.Allocate(size); err == nil {
		r.target, err = r.Comm.Allocate(size)
	}
	return err
}

// rounds gives each round fresh data in every source, and the target poisoned against what sender has.
func (r *Rank) rounds(count, size, sender int, round func(number uint64, incoming kernel.Pattern) error) error {
	if err := r.allocate(size); err != nil {
		return err
	}
	for number := uint64(1); number <= uint64(count); number++ {
		incoming := kernel.NewPattern(sender, 0, number)
		kernel.NewPattern(r.Job.rank, 0, number).Fill(r.source.Bytes())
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

// spans picks stretches at any alignment, with gaps between, from empty up to most bytes.
func (r *Rank) spans(count, most int) (spans []span) {
	for offset := 0; len(spans) < count; {
		s := span{offset + 1 + r.Random.IntN(16), r.Random.IntN(1+most) >> r.Random.IntN(16)}
		spans, offset = append(spans, s), s.offset+s.bytes
	}
	return spans
}

func roomFor(count, most int) int { return (count*(most+16) + 64) &^ 7 }

func (r *Rank) putOf(s span) gin.Op {
	return gin.Op{Peer: r.Next, Remote: r.target.At(s.offset), Local: r.source.At(s.offset), Bytes: s.bytes}
}

// expect checks that the target holds the pattern in the spans, and poison everywhere else.
func (r *Rank) expect(pattern kernel.Pattern, spans []span) error {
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
func (r *Rank) postEach(spans []span, post func(*gin.Op) error, edit func(*gin.Op)) error {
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
