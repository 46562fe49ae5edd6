package p2p

import (
	"fmt"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// SeveralPuts reports whether the benchmark is a ping-pong whose signal follows several puts.
func (s Spec) SeveralPuts() bool { return s.Test == PingPong && s.Posts > 1 }

// severalPuts is that ping-pong. One strong signal behind the puts vouches for them all, whereas a weak one
// vouches only for its own, so each put carries one.
//
// The check after a round comes too late to see a signal overtake a put. So the end of every payload changes
// from turn to turn, and the receiver looks at each as soon as it has the signal.
type severalPuts struct {
	Spec
	buffers
	ops  []gin.Op
	loop fabric.Loop
	tail tail
	wait func(signals uint64) error // await, bound once since that allocates
}

func newSeveralPuts(s Spec, b buffers) *severalPuts {
	k := &severalPuts{Spec: s, buffers: b, ops: s.operations(&b)}
	k.wait = k.await
	if b.size > 0 {
		k.tail = tailOf(b.size)
	}
	if s.Strong {
		signal := k.ops[0]
		for i := range k.ops {
			k.ops[i].Signal = gin.Signal{}
		}
		k.ops = append(k.ops, signal)
	}
	return k
}

func (k *severalPuts) signalsPerTurn() int {
	if k.Strong {
		return 1
	}
	return k.Posts
}

func (k *severalPuts) post() error {
	if err := postAll(k.Context, (*gin.Context).Put, k.ops[:k.Posts]); err != nil || !k.Strong {
		return err
	}
	return k.Context.Signal(&k.ops[k.Posts])
}

func (k *severalPuts) end(memory []byte, slot int) *uint64 {
	return sys.Word(memory, slot*k.stride+k.tail.offset)
}

func (k *severalPuts) Prepare(round kernel.Round) error {
	if k.Replayer != nil {
		if err := k.Replayer.Capture(k.post); err != nil {
			return err
		}
	}
	return k.prepare(round, true, true)
}

func (k *severalPuts) Run(round kernel.Round, laps *kernel.Laps) error {
	k.loop = fabric.Loop{Iterations: round.Iterations + untimedExchanges, FlushEvery: k.FlushEvery(), FirstMark: 2, Batch: 1,
		Awaited: k.signalWord(payloadSignal), Lead: k.Rank, Slots: k.slots, Stride: k.stride, PerTurn: k.signalsPerTurn(),
		Outgoing: k.end(k.source, 0), Sent: k.outgoing(round).Word(k.tail.offset), StampMask: k.tail.mask,
		Incoming: k.end(k.destination, 0), Expected: k.incoming(round).Word(k.tail.offset)}
	if k.Rank == 0 {
		k.loop.Marks = laps.Room()
	} else if err := k.await(uint64(k.loop.PerTurn)); err != nil {
		return err
	}
	if k.Replayer == nil {
		return k.exchange(laps)
	}
	marks, err := k.Replayer.Replay(&k.loop, k.wait)
	laps.Took(marks)
	return err
}

// exchange is the loop, in Go.
func (k *severalPuts) exchange(laps *kernel.Laps) error {
	loop, flush := &k.loop, newCountdown(k.FlushEvery())
	for turn := 1; turn <= loop.Iterations; turn++ {
		for slot := range k.slots { // the peer's message has proved that it has the last ones
			*k.end(k.source, slot) = loop.Sent ^ fabric.Stamp(uint64(turn+slot), loop.StampMask)
		}
		if err := k.post(); err != nil {
			return err
		}
		if k.Rank == 0 && turn > 1 {
			laps.Mark()
		}
		if flush.due() {
			if err := k.Context.Flush(); err != nil {
				return err
			}
		}
		if err := k.await(uint64(min(turn+k.Rank, loop.Iterations) * loop.PerTurn)); err != nil {
			return err
		}
	}
	return nil
}

// expected is the end of a payload in a turn, under the mask.
func (k *severalPuts) expected(turn uint64, slot int) uint64 {
	return k.loop.Expected ^ fabric.Stamp(turn+uint64(slot), k.tail.mask)
}

func (k *severalPuts) await(signals uint64) error {
	if err := k.Context.WaitSignal(k.signalAt(payloadSignal), signals); err != nil {
		return err
	}
	turn := signals / uint64(k.loop.PerTurn)
	for slot := range k.slots {
		if (*k.end(k.destination, slot)^k.expected(turn, slot))&k.tail.mask != 0 {
			return fmt.Errorf("%w: put %d of %d, in exchange %d", fabric.ErrEarlySignal, slot+1, k.slots, turn)
		}
	}
	return nil
}

func (k *severalPuts) Verify(round kernel.Round) error {
	exchanges := round.Iterations + untimedExchanges
	for slot := range k.slots { // a right end becomes the pattern's, and a wrong one stays wrong
		*k.end(k.destination, slot) ^= (k.expected(uint64(exchanges), slot) ^ k.incoming(round).Word(slot*k.stride+k.tail.offset)) & k.tail.mask
	}
	if err := k.verifyPayload(round); err != nil {
		return err
	}
	return k.verifySignals(exchanges * k.signalsPerTurn())
}
