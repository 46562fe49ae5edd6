package check

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Litmus are the checks of GIN's promises. They go through gin, which hands a transport exactly what it is asked to.
var Litmus = []Check{
	litmus("puts", "puts land before a barrier ends, and nowhere else", 16, putsLand),
	litmus("strong_signal", "a strong signal never overtakes earlier puts", 64, signalFollowsPuts(gin.Strong)),
	litmus("claimed_order", "an ordered transport keeps even plain puts in order", 64, signalFollowsPuts(0)),
	litmus("weak_signal", "a weak signal never overtakes its own put", 64, weakSignalFollowsItsPut),
	litmus("overtaking", "puts land even if a weak signal overtakes them", 64, weakSignalMayOvertake),
	litmus("ordered_put", "an ordered put follows earlier puts", 64, orderedPutFollowsPuts),
	litmus("source_free", "a source may be reused after a flush or a counter", 64, sourceIsFree),
	litmus("gets", "fetched data is there after a flush or a counter", 8, getsArrive),
	litmus("values", "a put of a value writes only that value's bytes", 8, valuesLand),
	litmus("adds", "no add is lost or repeated among many senders", 4, addsAreExact),
	litmus("wrap", "signals wrap around at 64 bits", 8, signalsWrap),
	litmus("batches", "aggregated operations are always sent in the end", batchDepth, batchesAreSent),
	litmus("flood", "ranks that flood each other both finish", 1024, flood),
	litmus("threads", "threads can share a context, and contexts are independent", 8, threadsShare),
	litmus("passive", "a passive target need not poll", 8, passiveTarget),
	litmus("windows", "windows can be created and freed repeatedly", 8, windowsComeAndGo),
}

const (
	someRounds = 12
	someSpans  = 12
	someBytes  = 40 << 10
)

var someRoom = roomFor(someSpans, someBytes)

// putsLand takes each distance in turn, so that peers whom the barrier does not signal are covered too.
func putsLand(r *rank) {
	r.allocate(someRoom)
	for round := 0; round < max(someRounds, r.ranks) && r.err == nil; round++ {
		distance, spans := round%r.ranks, r.spans(someSpans, someBytes)
		incoming := r.prepare(uint64(round), (r.rank+r.ranks-distance)%r.ranks)
		r.postEach(spans, r.Put, func(op *gin.Op) { op.Peer = (r.rank + distance) % r.ranks })
		r.barrier()
		r.expect(incoming, spans)
	}
}

func signalFollowsPuts(strength gin.Flags) func(*rank) {
	return func(r *rank) {
		if strength != gin.Strong && !r.traits.Ordered {
			r.err = fabric.Unsupported("%s does not claim to keep order", r.traits.Name)
		}
		signal := r.SignalAt(0)
		r.rounds(someRounds, someRoom, r.previous, func(round uint64, incoming kernel.Pattern) {
			spans := r.spans(someSpans, someBytes)
			r.postEach(spans, r.Put, func(op *gin.Op) { op.Flags = gin.Flags(round%2) * gin.Aggregate })
			r.signal(gin.Inc(signal), strength)
			r.await(signal, round)
			r.expect(incoming, spans)
		})
	}
}

func weakSignalFollowsItsPut(r *rank) {
	signal := r.SignalAt(1)
	r.rounds(3*someRounds, roomFor(1, 8*someBytes), r.previous, func(round uint64, incoming kernel.Pattern) {
		spans := r.spans(1, 8*someBytes)
		r.postEach(spans, r.Put, func(op *gin.Op) { op.Signal = gin.Inc(signal) })
		r.await(signal, round)
		r.expect(incoming, spans)
	})
}

// weakSignalMayOvertake counts what is allowed, since a fabric that never does it hides a missing Strong.
func weakSignalMayOvertake(r *rank) {
	signal := r.SignalAt(1)
	r.rounds(3*someRounds, someRoom, r.previous, func(round uint64, incoming kernel.Pattern) {
		spans := r.spans(someSpans, someBytes)
		r.postEach(spans, r.Put, nil)
		r.signal(gin.Inc(signal), 0)
		r.await(signal, round)
		if r.err == nil {
			r.rankOutcome.Chances++
			if r.compare(incoming, spans) != nil {
				r.rankOutcome.Overtaken++
			}
		}
		r.barrier()
		r.expect(incoming, spans)
	})
}

const batchDepth = 8

// batchesAreSent never posts without holding the doorbell, so that each thing that must ring it has to.
func batchesAreSent(r *rank) {
	signal, sent := r.SignalAt(0), uint64(0)
	hold := func(count int) error {
		for range count {
			r.signal(gin.Inc(signal), gin.Aggregate)
			sent++
		}
		return r.err
	}
	badPost := func() error {
		if r.Put(&gin.Op{Peer: r.next}) == nil {
			r.find(errors.New("a put without addresses was accepted"))
		}
		return nil
	}
	read := func() error { return errorOf(r.ReadSignal(signal)) }
	overflow := func() error { return hold(3 * batchDepth) }
	for _, ring := range []func() error{func() error { return nil }, r.Flush, read, badPost, overflow} {
		r.do(func() error { return hold(2 + r.random.IntN(batchDepth-2)) })
		r.do(ring)
		r.await(signal, sent)
		r.barrier()
	}
}

func orderedPutFollowsPuts(r *rank) {
	r.rounds(someRounds, someRoom+8, r.previous, func(_ uint64, incoming kernel.Pattern) {
		spans, flag := r.spans(someSpans, someBytes), span{someRoom, 8}
		r.postEach(spans, r.Put, nil)
		r.postEach([]span{flag}, r.Put, func(op *gin.Op) { op.Flags = gin.Ordered })
		r.do(func() error { return r.WaitValue(r.target.At(flag.offset), incoming.Word(flag.offset)) })
		r.expect(incoming, append(spans, flag))
	})
}

// complete posts and waits for local completion: by a flush in odd rounds, by a counter in even ones.
func (r *rank) complete(round uint64, spans []span, post func(*gin.Op) error, edit func(*gin.Op)) {
	if round%2 == 1 {
		r.postEach(spans, post, edit)
		r.do(r.Flush)
		return
	}
	counter := r.Counter(1)
	counter.Reset()
	r.postEach(spans, post, func(op *gin.Op) { edit(op); op.Counter = counter })
	r.do(func() error { return counter.Wait(uint64(len(spans))) })
}

func sourceIsFree(r *rank) {
	r.rounds(someRounds, someRoom, r.previous, func(round uint64, incoming kernel.Pattern) {
		spans := r.spans(someSpans, someBytes)
		r.complete(round, spans, r.Put, func(*gin.Op) {})
		if r.err == nil { // or a peer could get zeros, and blame them
			clear(r.source.Bytes())
		}
		r.barrier()
		r.expect(incoming, spans)
	})
}

func getsArrive(r *rank) {
	r.rounds(someRounds, someRoom, r.next, func(round uint64, incoming kernel.Pattern) {
		spans := r.spans(someSpans, someBytes)
		r.complete(round, spans, r.Get, func(op *gin.Op) { op.Remote, op.Local = op.Local, op.Remote })
		r.expect(incoming, spans)
	})
}

func valuesLand(r *rank) {
	r.rounds(3, 256, r.previous, func(round uint64, incoming kernel.Pattern) {
		var spans []span
		for bytes := 1; bytes <= 8; bytes++ {
			s := span{17*bytes + int(round), bytes}
			r.postEach([]span{s}, r.PutValue, func(op *gin.Op) {
				op.Local, op.Value = gin.Address{}, binary.LittleEndian.Uint64(r.source.Bytes()[s.offset:])
			})
			spans = append(spans, s)
		}
		r.barrier()
		r.expect(incoming, spans)
	})
}

func addsAreExact(r *rank) {
	const adds, amount = 300, 1<<33 + 3
	if !r.allocate(64) {
		return
	}
	byAddress := r.target.At(24)
	for range adds {
		for peer := range r.ranks { // this rank among them
			for _, signal := range []gin.Signal{gin.Add(byAddress, amount), gin.Inc(r.SignalAt(2))} {
				r.do(func() error { return r.Signal(&gin.Op{Peer: peer, Signal: signal}) })
			}
		}
	}
	total := uint64(adds * r.ranks)
	r.barrier()
	r.expectSignal(byAddress, total*amount)
	r.expectSignal(r.SignalAt(2), total)
}

func signalsWrap(r *rank) {
	signal, total := r.SignalAt(0), uint64(0)
	for range 9 { // twice round, a quarter at a time
		const amount = math.MaxUint64/4 + 7
		total += amount
		r.signal(gin.Add(signal, amount), 0)
		r.await(signal, total)
		r.expectSignal(signal, total)
		r.barrier()
	}
	r.do(func() error { return r.ResetSignal(signal) })
	r.expectSignal(signal, 0)
}
