package check

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// These litmus tests are of progress: under load, among threads, without polling and as windows change.

// flood posts more than any socket's buffers hold, puts and gets at once, before waiting for anything.
func flood(r *rank) error {
	const piece, pieces = 1<<20 + 8, 12
	return r.rounds(1, piece*pieces, r.previous, func(_ uint64, incoming kernel.Pattern) error {
		var spans []span
		for i := range pieces {
			s := span{i * piece, piece}
			op, post := r.putOf(s), r.Put
			if i%2 == 1 {
				op.Peer, op.Remote, op.Local, post = r.previous, op.Local, op.Remote, r.Get
			}
			if err := post(&op); err != nil {
				return err
			}
			spans = append(spans, s)
		}
		return steps(r.Barrier, func() error { return r.expect(incoming, spans) })
	})
}

func threadsShare(r *rank) error {
	const threads, posts = 3, 100
	errs := make([]error, threads)
	var running sync.WaitGroup
	for thread := range threads {
		context, expected := r.comm.Context(thread/2), uint64(posts*(2-thread/2)) // two on the first, one on the second
		running.Go(func() {
			op := gin.Op{Peer: r.next, Signal: gin.Inc(context.SignalAt(3)), Counter: context.Counter(0)}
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

func passiveTarget(r *rank) error {
	if !r.traits.Passive {
		return fabric.Unsupported("%s does not claim this", r.traits.Name)
	}
	return r.rounds(1, 8, r.previous, func(_ uint64, incoming kernel.Pattern) error {
		if _, err := r.job.AllGather(nil); err != nil { // after which the target has left the barrier
			return err
		}
		if r.rank == 0 {
			return steps(func() error { return r.postEach([]span{{0, 8}}, r.Put, nil) }, r.Flush)
		}
		for start := time.Now(); r.rank == 1 && atomic.LoadUint64(sys.Word(r.target.Bytes(), 0)) != incoming.Word(0); sys.Yield() {
			if time.Since(start) > r.job.Timeout() {
				return fmt.Errorf("%w: a put has not arrived at a target that does not poll", gin.ErrTimeout)
			}
		}
		return nil
	})
}

func windowsComeAndGo(r *rank) error {
	for _, size := range []int{8, 4104, 1 << 20, 64} {
		whole := []span{{0, size}}
		err := r.rounds(1, size, r.previous, func(_ uint64, incoming kernel.Pattern) error {
			return steps(func() error { return r.postEach(whole, r.Put, nil) }, r.Barrier, func() error { return r.expect(incoming, whole) })
		})
		// The last put is still in flight when the windows are freed.
		if err = steps(func() error { return err }, func() error { return r.postEach(whole, r.Put, nil) }, r.target.Free, r.source.Free); err != nil {
			return err
		}
	}
	return nil
}
