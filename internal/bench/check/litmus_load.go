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
func flood(r *rank) {
	const piece, pieces = 1<<20 + 8, 12
	r.rounds(1, piece*pieces, r.previous, func(_ uint64, incoming kernel.Pattern) {
		for i := 0; i < pieces; i += 2 {
			r.postEach([]span{{i * piece, piece}}, r.Put, nil)
			r.postEach([]span{{(i + 1) * piece, piece}}, r.Get, func(op *gin.Op) { op.Peer, op.Remote, op.Local = r.previous, op.Local, op.Remote })
		}
		r.barrier()
		r.expect(incoming, []span{{0, piece * pieces}})
	})
}

func threadsShare(r *rank) {
	const threads, posts = 3, 100
	errs := make([]error, threads)
	var running sync.WaitGroup
	for thread := range threads {
		own, expected := &rank{trial: r.trial, Context: r.comm.Context(thread / 2)}, uint64(posts*(2-thread/2)) // two on the first, one on the second
		running.Go(func() {
			op := gin.Op{Peer: r.next, Signal: gin.Inc(own.SignalAt(3)), Counter: own.Counter(0)}
			for range posts {
				own.do(func() error { return own.Signal(&op) })
			}
			own.await(own.SignalAt(3), expected)
			own.do(func() error { return own.Counter(0).Wait(expected) })
			if thread != 0 {
				own.barrier()
				own.expectSignal(own.SignalAt(3), expected)
			}
			errs[thread] = own.err
		})
	}
	running.Wait()
	r.err = cmp.Or(errs...)
}

func passiveTarget(r *rank) {
	if !r.traits.Passive {
		r.err = fabric.Unsupported("%s does not promise delivery to a target that does not poll", r.traits.Name)
	}
	r.rounds(1, 8, r.previous, func(_ uint64, incoming kernel.Pattern) {
		r.do(func() error { return errorOf(r.job.AllGather(nil)) }) // after which the target has left the barrier
		if r.rank == 0 {
			r.postEach([]span{{0, 8}}, r.Put, nil)
			r.do(r.Flush)
		}
		for start := time.Now(); r.rank == 1 && r.err == nil && atomic.LoadUint64(sys.Word(r.target.Bytes(), 0)) != incoming.Word(0); sys.Yield() {
			if time.Since(start) > r.job.Timeout() {
				r.err = fmt.Errorf("%w: a put has not arrived at a target that does not poll", gin.ErrTimeout)
			}
		}
	})
}

func windowsComeAndGo(r *rank) {
	for _, size := range []int{8, 4104, 1 << 20, 64} {
		whole := []span{{0, size}}
		r.rounds(1, size, r.previous, func(_ uint64, incoming kernel.Pattern) {
			r.postEach(whole, r.Put, nil)
			r.barrier()
			r.expect(incoming, whole)
		})
		if r.err != nil {
			return
		}
		r.postEach(whole, r.Put, nil) // which is still in flight when the windows are freed
		r.do(r.target.Free)
		r.do(r.source.Free)
	}
}
