package transporttest

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/fabric"
	"github.com/ginbench/ginbench/internal/kernel"
	"github.com/ginbench/ginbench/internal/sys"
)

// Checks is the suite. It goes through gin, which hands a transport exactly what it is asked to.
var Checks = []Check{
	{"puts land before a barrier ends, and nowhere else", 16, putsLand},
	{"a strong signal follows earlier puts", 64, signalFollowsPuts(gin.Strong)},
	{"an ordered transport keeps order unasked", 64, signalFollowsPuts(0)},
	{"a weak signal follows its own put", 64, weakSignalFollowsItsPut},
	{"an ordered put follows earlier puts", 64, orderedPutFollowsPuts},
	{"a source is free after a flush or a counter", 64, sourceIsFree},
	{"fetched data is there after a flush or a counter", 8, getsArrive},
	{"a value has exactly its bytes", 8, valuesLand},
	{"no add is lost or repeated among many senders", 4, addsAreExact},
	{"signals wrap", 8, signalsWrap},
	{"ranks that flood each other both finish", 1024, flood},
	{"threads share a context, and contexts are apart", 8, threadsShare},
	{"a passive target need not poll", 8, passiveTarget},
	{"windows come and go", 8, windowsComeAndGo},
}

const (
	someRounds = 12
	someSpans  = 12
	someBytes  = 40 << 10
)

var someRoom = roomFor(someSpans, someBytes)

func putsLand(r *Rank) error {
	// Each distance in turn, so that peers whom the barrier does not signal are covered too.
	if err := r.allocate(someRoom); err != nil {
		return err
	}
	rank, size := r.Job.rank, r.Job.size
	for round := range uint64(max(someRounds, size)) {
		distance, spans := int(round)%size, r.spans(someSpans, someBytes)
		incoming := kernel.NewPattern((rank+size-distance)%size, 0, round)
		kernel.NewPattern(rank, 0, round).Fill(r.source.Bytes())
		incoming.Poison().Fill(r.target.Bytes())
		err := steps(r.Barrier,
			func() error { return r.postEach(spans, r.Put, func(op *gin.Op) { op.Peer = (rank + distance) % size }) },
			r.Barrier,
			func() error { return r.expect(incoming, spans) })
		if err != nil {
			return err
		}
	}
	return nil
}

func signalFollowsPuts(strength gin.Flags) func(*Rank) error {
	return func(r *Rank) error {
		if strength != gin.Strong && !(*fabric.Handle)(r.Domain).Domain().Traits().Ordered {
			return ErrNotApplicable
		}
		signal := r.SignalAt(0)
		return r.rounds(someRounds, someRoom, r.Prev, func(round uint64, incoming kernel.Pattern) error {
			spans := r.spans(someSpans, someBytes)
			return steps(
				func() error {
					return r.postEach(spans, r.Put, func(op *gin.Op) { op.Flags = gin.Flags(round%2) * gin.Aggregate })
				},
				func() error { return r.Signal(&gin.Op{Peer: r.Next, Signal: gin.Inc(signal), Flags: strength}) },
				func() error { return r.WaitSignal(signal, round) },
				func() error { return r.expect(incoming, spans) })
		})
	}
}

func weakSignalFollowsItsPut(r *Rank) error {
	signal := r.SignalAt(1)
	return r.rounds(3*someRounds, roomFor(1, 8*someBytes), r.Prev, func(round uint64, incoming kernel.Pattern) error {
		spans := r.spans(1, 8*someBytes)
		return steps(
			func() error { return r.postEach(spans, r.Put, func(op *gin.Op) { op.Signal = gin.Inc(signal) }) },
			func() error { return r.WaitSignal(signal, round) },
			func() error { return r.expect(incoming, spans) })
	})
}

func orderedPutFollowsPuts(r *Rank) error {
	return r.rounds(someRounds, someRoom+8, r.Prev, func(_ uint64, incoming kernel.Pattern) error {
		spans, flag := r.spans(someSpans, someBytes), span{someRoom, 8}
		return steps(
			func() error { return r.postEach(spans, r.Put, nil) },
			func() error { return r.postEach([]span{flag}, r.Put, func(op *gin.Op) { op.Flags = gin.Ordered }) },
			func() error { return r.WaitValue(r.target.At(flag.offset), incoming.Word(flag.offset)) },
			func() error { return r.expect(incoming, append(spans, flag)) })
	})
}

// complete posts and waits for local completion: by a flush in odd rounds, by a counter in even ones.
func (r *Rank) complete(round uint64, spans []span, post func(*gin.Op) error, edit func(*gin.Op)) error {
	if round%2 == 1 {
		return cmp.Or(r.postEach(spans, post, edit), r.Flush())
	}
	counter := r.Counter(1)
	counter.Reset()
	if err := r.postEach(spans, post, func(op *gin.Op) { edit(op); op.Counter = counter }); err != nil {
		return err
	}
	return counter.Wait(uint64(len(spans)))
}

func sourceIsFree(r *Rank) error {
	return r.rounds(someRounds, someRoom, r.Prev, func(round uint64, incoming kernel.Pattern) error {
		spans := r.spans(someSpans, someBytes)
		if err := r.complete(round, spans, r.Put, func(*gin.Op) {}); err != nil {
			return err
		}
		clear(r.source.Bytes())
		return steps(r.Barrier, func() error { return r.expect(incoming, spans) })
	})
}

func getsArrive(r *Rank) error {
	return r.rounds(someRounds, someRoom, r.Next, func(round uint64, incoming kernel.Pattern) error {
		spans := r.spans(someSpans, someBytes)
		if err := r.complete(round, spans, r.Get, func(op *gin.Op) { op.Remote, op.Local = op.Local, op.Remote }); err != nil {
			return err
		}
		return r.expect(incoming, spans)
	})
}

func valuesLand(r *Rank) error {
	return r.rounds(3, 256, r.Prev, func(round uint64, incoming kernel.Pattern) error {
		var spans []span
		for bytes := 1; bytes <= 8; bytes++ {
			s := span{17*bytes + int(round), bytes}
			op := r.putOf(s)
			op.Local, op.Value = gin.Address{}, binary.LittleEndian.Uint64(r.source.Bytes()[s.offset:])
			if err := r.PutValue(&op); err != nil {
				return err
			}
			spans = append(spans, s)
		}
		return steps(r.Barrier, func() error { return r.expect(incoming, spans) })
	})
}

func (r *Rank) expectSignal(context *gin.Context, at gin.Address, expected uint64) error {
	actual, err := context.ReadSignal(at)
	if err == nil && actual != expected {
		return fmt.Errorf("a signal is %d, not %d", actual, expected)
	}
	return err
}

func addsAreExact(r *Rank) error {
	const adds, amount = 300, 1<<33 + 3
	if err := r.allocate(64); err != nil {
		return err
	}
	byAddress := r.target.At(24)
	for range adds {
		for peer := range r.Job.size { // this rank among them
			err := cmp.Or(r.Signal(&gin.Op{Peer: peer, Signal: gin.Add(byAddress, amount)}),
				r.Signal(&gin.Op{Peer: peer, Signal: gin.Inc(r.SignalAt(2))}))
			if err != nil {
				return err
			}
		}
	}
	total := uint64(adds * r.Job.size)
	return steps(r.Barrier,
		func() error { return r.expectSignal(r.Context, byAddress, total*amount) },
		func() error { return r.expectSignal(r.Context, r.SignalAt(2), total) })
}

func signalsWrap(r *Rank) error {
	signal, total := r.SignalAt(0), uint64(0)
	for range 9 { // twice round, a quarter at a time
		const amount = math.MaxUint64/4 + 7
		total += amount
		err := steps(
			func() error { return r.Signal(&gin.Op{Peer: r.Next, Signal: gin.Add(signal, amount)}) },
			func() error { return r.WaitSignal(signal, total) },
			func() error { return r.expectSignal(r.Context, signal, total) },
			r.Barrier)
		if err != nil {
			return err
		}
	}
	return steps(func() error { return r.ResetSignal(signal) }, func() error { return r.expectSignal(r.Context, signal, 0) })
}

// flood posts more than any socket's buffers hold, puts and gets at once, before waiting for anything.
func flood(r *Rank) error {
	const piece, pieces = 1<<20 + 8, 12
	return r.rounds(1, piece*pieces, r.Prev, func(_ uint64, incoming kernel.Pattern) error {
		var spans []span
		for i := range pieces {
			s := span{i * piece, piece}
			op, post := r.putOf(s), r.Put
			if i%2 == 1 {
				op.Peer, op.Remote, op.Local, post = r.Prev, op.Local, op.Remote, r.Get
			}
			if err := post(&op); err != nil {
				return err
			}
			spans = append(spans, s)
		}
		return steps(r.Barrier, func() error { return r.expect(incoming, spans) })
	})
}

func threadsShare(r *Rank) error {
	const threads, posts = 3, 100
	errs := make([]error, threads)
	var running sync.WaitGroup
	for thread := range threads {
		context, expected := r.Comm.Context(thread/2), uint64(posts*(2-thread/2)) // two on the first, one on the second
		running.Go(func() {
			op := gin.Op{Peer: r.Next, Signal: gin.Inc(context.SignalAt(3)), Counter: context.Counter(0)}
			for i := 0; i < posts && errs[thread] == nil; i++ {
				errs[thread] = context.Signal(&op)
			}
			errs[thread] = steps(func() error { return errs[thread] },
				func() error { return context.WaitSignal(context.SignalAt(3), expected) },
				func() error { return context.Counter(0).Wait(expected) })
			if thread != 0 {
				errs[thread] = steps(func() error { return errs[thread] }, context.Barrier,
					func() error { return r.expectSignal(context, context.SignalAt(3), expected) })
			}
		})
	}
	running.Wait()
	return cmp.Or(errs...)
}

func passiveTarget(r *Rank) error {
	if !(*fabric.Handle)(r.Domain).Domain().Traits().Passive {
		return ErrNotApplicable
	}
	return r.rounds(1, 8, r.Prev, func(_ uint64, incoming kernel.Pattern) error {
		if _, err := r.Job.AllGather(nil); err != nil { // after which the target has left the barrier
			return err
		}
		if r.Job.rank == 0 {
			return cmp.Or(r.postEach([]span{{0, 8}}, r.Put, nil), r.Flush())
		}
		for start := time.Now(); r.Job.rank == 1 && atomic.LoadUint64(sys.Word(r.target.Bytes(), 0)) != incoming.Word(0); sys.Yield() {
			if time.Since(start) > r.Job.timeout {
				return fmt.Errorf("%w: a put has not arrived at a target that does not poll", gin.ErrTimeout)
			}
		}
		return nil
	})
}

func windowsComeAndGo(r *Rank) error {
	for _, size := range []int{8, 4104, 64} {
		whole := []span{{0, size}}
		err := r.rounds(1, size, r.Prev, func(_ uint64, incoming kernel.Pattern) error {
			return steps(func() error { return r.postEach(whole, r.Put, nil) }, r.Barrier, func() error { return r.expect(incoming, whole) })
		})
		// The last put is still in flight when the windows are freed.
		if err = steps(func() error { return err }, func() error { return r.postEach(whole, r.Put, nil) }, r.target.Free, r.source.Free); err != nil {
			return err
		}
	}
	return nil
}
