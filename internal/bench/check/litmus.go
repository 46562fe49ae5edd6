package check

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Litmus are the checks of GIN's promises. They go through gin, which hands a transport exactly what it is asked to.
var Litmus = []Check{
	litmus("puts", "puts land before a barrier ends, and nowhere else", 16, putsLand),
	litmus("strong_signal", "a strong signal never overtakes earlier puts", 64, signalFollowsPuts(gin.Strong)),
	litmus("claimed_order", "an ordered transport keeps order unasked", 64, signalFollowsPuts(0)),
	litmus("weak_signal", "a weak signal never overtakes its own put", 64, weakSignalFollowsItsPut),
	litmus("overtaking", "puts land even if a weak signal overtakes them", 64, weakSignalMayOvertake),
	litmus("ordered_put", "an ordered put follows earlier puts", 64, orderedPutFollowsPuts),
	litmus("source_free", "a source is free after a flush or a counter", 64, sourceIsFree),
	litmus("gets", "fetched data is there after a flush or a counter", 8, getsArrive),
	litmus("values", "a value has exactly its bytes", 8, valuesLand),
	litmus("adds", "no add is lost or repeated among many senders", 4, addsAreExact),
	litmus("wrap", "signals wrap", 8, signalsWrap),
	litmus("batches", "a batch is never stranded", batchDepth, batchesAreSent),
	litmus("flood", "ranks that flood each other both finish", 1024, flood),
	litmus("threads", "threads share a context, and contexts are apart", 8, threadsShare),
	litmus("passive", "a passive target need not poll", 8, passiveTarget),
	litmus("windows", "windows come and go", 8, windowsComeAndGo),
}

const (
	someRounds = 12
	someSpans  = 12
	someBytes  = 40 << 10
)

var someRoom = roomFor(someSpans, someBytes)

func putsLand(r *rank) error {
	// Each distance in turn, so that peers whom the barrier does not signal are covered too.
	if err := r.allocate(someRoom); err != nil {
		return err
	}
	rank, size := r.rank, r.ranks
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

func signalFollowsPuts(strength gin.Flags) func(*rank) error {
	return func(r *rank) error {
		if strength != gin.Strong && !r.traits.Ordered {
			return fabric.Unsupported("%s does not claim to keep order", r.traits.Name)
		}
		signal := r.SignalAt(0)
		return r.rounds(someRounds, someRoom, r.previous, func(round uint64, incoming kernel.Pattern) error {
			spans := r.spans(someSpans, someBytes)
			return steps(
				func() error {
					return r.postEach(spans, r.Put, func(op *gin.Op) { op.Flags = gin.Flags(round%2) * gin.Aggregate })
				},
				func() error { return r.Signal(&gin.Op{Peer: r.next, Signal: gin.Inc(signal), Flags: strength}) },
				func() error { return r.WaitSignal(signal, round) },
				func() error { return r.expect(incoming, spans) })
		})
	}
}

func weakSignalFollowsItsPut(r *rank) error {
	signal := r.SignalAt(1)
	return r.rounds(3*someRounds, roomFor(1, 8*someBytes), r.previous, func(round uint64, incoming kernel.Pattern) error {
		spans := r.spans(1, 8*someBytes)
		return steps(
			func() error { return r.postEach(spans, r.Put, func(op *gin.Op) { op.Signal = gin.Inc(signal) }) },
			func() error { return r.WaitSignal(signal, round) },
			func() error { return r.expect(incoming, spans) })
	})
}

// weakSignalMayOvertake counts what is allowed, since a fabric that never does it hides a missing Strong.
func weakSignalMayOvertake(r *rank) error {
	signal := r.SignalAt(1)
	return r.rounds(3*someRounds, someRoom, r.previous, func(round uint64, incoming kernel.Pattern) error {
		spans := r.spans(someSpans, someBytes)
		return steps(
			func() error { return r.postEach(spans, r.Put, nil) },
			func() error { return r.Signal(&gin.Op{Peer: r.next, Signal: gin.Inc(signal)}) },
			func() error { return r.WaitSignal(signal, round) },
			func() error {
				r.rankOutcome.Chances++
				if r.compare(incoming, spans) != nil {
					r.rankOutcome.Overtaken++
				}
				return r.Barrier()
			},
			func() error { return r.expect(incoming, spans) })
	})
}

const batchDepth = 8

// batchesAreSent never posts without holding the doorbell, so that each thing that must ring it has to.
func batchesAreSent(r *rank) error {
	signal, sent := r.SignalAt(0), uint64(0)
	hold := func(count int) error {
		for range count {
			if err := r.Signal(&gin.Op{Peer: r.next, Signal: gin.Inc(signal), Flags: gin.Aggregate}); err != nil {
				return err
			}
			sent++
		}
		return nil
	}
	badPost := func() error {
		if r.Put(&gin.Op{Peer: r.next}) == nil {
			r.find(errors.New("a put without addresses was accepted"))
		}
		return nil
	}
	read := func() error {
		_, err := r.ReadSignal(signal)
		return err
	}
	overflow := func() error { return hold(3 * batchDepth) }
	for _, ring := range []func() error{func() error { return nil }, r.Flush, read, badPost, overflow} {
		err := steps(func() error { return hold(2 + r.random.IntN(batchDepth-2)) }, ring,
			func() error { return r.WaitSignal(signal, sent) }, r.Barrier)
		if err != nil {
			return err
		}
	}
	return nil
}

func orderedPutFollowsPuts(r *rank) error {
	return r.rounds(someRounds, someRoom+8, r.previous, func(_ uint64, incoming kernel.Pattern) error {
		spans, flag := r.spans(someSpans, someBytes), span{someRoom, 8}
		return steps(
			func() error { return r.postEach(spans, r.Put, nil) },
			func() error { return r.postEach([]span{flag}, r.Put, func(op *gin.Op) { op.Flags = gin.Ordered }) },
			func() error { return r.WaitValue(r.target.At(flag.offset), incoming.Word(flag.offset)) },
			func() error { return r.expect(incoming, append(spans, flag)) })
	})
}

// complete posts and waits for local completion: by a flush in odd rounds, by a counter in even ones.
func (r *rank) complete(round uint64, spans []span, post func(*gin.Op) error, edit func(*gin.Op)) error {
	if round%2 == 1 {
		return steps(func() error { return r.postEach(spans, post, edit) }, r.Flush)
	}
	counter := r.Counter(1)
	counter.Reset()
	if err := r.postEach(spans, post, func(op *gin.Op) { edit(op); op.Counter = counter }); err != nil {
		return err
	}
	return counter.Wait(uint64(len(spans)))
}

func sourceIsFree(r *rank) error {
	return r.rounds(someRounds, someRoom, r.previous, func(round uint64, incoming kernel.Pattern) error {
		spans := r.spans(someSpans, someBytes)
		if err := r.complete(round, spans, r.Put, func(*gin.Op) {}); err != nil {
			return err
		}
		clear(r.source.Bytes())
		return steps(r.Barrier, func() error { return r.expect(incoming, spans) })
	})
}

func getsArrive(r *rank) error {
	return r.rounds(someRounds, someRoom, r.next, func(round uint64, incoming kernel.Pattern) error {
		spans := r.spans(someSpans, someBytes)
		if err := r.complete(round, spans, r.Get, func(op *gin.Op) { op.Remote, op.Local = op.Local, op.Remote }); err != nil {
			return err
		}
		return r.expect(incoming, spans)
	})
}

func valuesLand(r *rank) error {
	return r.rounds(3, 256, r.previous, func(round uint64, incoming kernel.Pattern) error {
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

func (r *rank) expectSignal(context *gin.Context, at gin.Address, expected uint64) error {
	actual, err := context.ReadSignal(at)
	if err == nil && actual != expected {
		r.find(fmt.Errorf("a signal is %d, not %d", actual, expected))
	}
	return err
}

func addsAreExact(r *rank) error {
	const adds, amount = 300, 1<<33 + 3
	if err := r.allocate(64); err != nil {
		return err
	}
	byAddress := r.target.At(24)
	for range adds {
		for peer := range r.ranks { // this rank among them
			for _, signal := range []gin.Signal{gin.Add(byAddress, amount), gin.Inc(r.SignalAt(2))} {
				if err := r.Signal(&gin.Op{Peer: peer, Signal: signal}); err != nil {
					return err
				}
			}
		}
	}
	total := uint64(adds * r.ranks)
	return steps(r.Barrier,
		func() error { return r.expectSignal(r.Context, byAddress, total*amount) },
		func() error { return r.expectSignal(r.Context, r.SignalAt(2), total) })
}

func signalsWrap(r *rank) error {
	signal, total := r.SignalAt(0), uint64(0)
	for range 9 { // twice round, a quarter at a time
		const amount = math.MaxUint64/4 + 7
		total += amount
		err := steps(
			func() error { return r.Signal(&gin.Op{Peer: r.next, Signal: gin.Add(signal, amount)}) },
			func() error { return r.WaitSignal(signal, total) },
			func() error { return r.expectSignal(r.Context, signal, total) },
			r.Barrier)
		if err != nil {
			return err
		}
	}
	return steps(func() error { return r.ResetSignal(signal) }, func() error { return r.expectSignal(r.Context, signal, 0) })
}
