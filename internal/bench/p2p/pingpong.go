package p2p

import (
	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// pingPong has rank 0 send and rank 1 answer.
//
// Rank 0 reads the clock just after each send, while the message is in flight, so a sample runs
// from one send to the next and sampling adds nothing to it. That takes one exchange after the last
// sample; another, before the first, waits out the barrier.
type pingPong struct {
	Spec
	buffers
	ops   []gin.Op // of one message
	loop  fabric.Loop
	await func(wanted uint64) error // for the signal, or for the last word of the payload
}

const untimedExchanges = 2

func newPingPong(s Spec, b buffers) *pingPong {
	k := &pingPong{Spec: s, buffers: b, ops: s.operations(&b)}
	if s.Op != Put {
		k.await = func(wanted uint64) error { return k.Context.WaitSignal(k.signalAt(payloadSignal), wanted) }
		return k
	}
	tail := k.tail()
	k.await = func(wanted uint64) error { return k.Context.WaitValue(k.destinationAt(tail.offset), wanted) }
	k.ops[0].Bytes = tail.offset + tail.bytes
	if s.StrictOrder && tail.offset > 0 {
		body, last := k.ops[0], k.ops[0]
		body.Bytes, body.Flags = tail.offset, body.Flags|gin.Aggregate
		last.Remote, last.Local, last.Bytes, last.Flags = k.destinationAt(tail.offset), k.sourceAt(tail.offset), tail.bytes, last.Flags|gin.Ordered
		k.ops = []gin.Op{body, last}
	}
	return k
}

func (k *pingPong) Prepare(round kernel.Round) error {
	if k.Replayer != nil {
		if err := k.Replayer.Capture(func() error { return postAll(k.Context, k.poster(), k.ops) }); err != nil {
			return err
		}
	}
	return k.prepare(round, true, true)
}

func (k *pingPong) Run(round kernel.Round, laps *kernel.Laps) error {
	loop, first := &k.loop, uint64(1)
	*loop = fabric.Loop{Iterations: round.Iterations + untimedExchanges, FlushEvery: k.FlushEvery(), FirstMark: 2, Batch: 1,
		Awaited: k.signalWord(payloadSignal), Lead: k.Rank}
	if k.Op == Put {
		tail := k.tail()
		loop.Outgoing, loop.Sent, loop.StampMask = sys.Word(k.source, tail.offset), k.outgoing(round).Word(tail.offset), tail.mask
		// Bytes past the payload stay poisoned.
		loop.Awaited, loop.Expected = sys.Word(k.destination, tail.offset), k.incoming(round).Word(tail.offset)^^tail.mask
		first = loop.Expected ^ fabric.Stamp(1, tail.mask)
	}
	if k.Rank == 0 {
		loop.Marks = laps.Room()
	} else if err := k.await(first); err != nil {
		return err
	}
	switch {
	case k.Replayer != nil:
		marks, err := k.Replayer.Replay(loop, k.await)
		laps.Took(marks)
		return err
	case k.Op == Put:
		return k.exchangePuts(laps)
	}
	return k.exchangeSignals(laps)
}

// exchangeSignals and exchangePuts are the loop, in Go.
func (k *pingPong) exchangeSignals(laps *kernel.Laps) error {
	context, leads, exchanges := k.Context, k.Rank == 0, uint64(k.loop.Iterations)
	op, bare := &k.ops[0], k.Op == Signal
	signal := k.signalAt(payloadSignal)
	flush := newCountdown(k.FlushEvery())
	for turn := uint64(1); turn <= exchanges; turn++ {
		var err error
		if bare {
			err = context.Signal(op)
		} else {
			err = context.Put(op)
		}
		if err != nil {
			return err
		}
		if leads && turn > 1 {
			laps.Mark()
		}
		if flush.due() {
			if err := context.Flush(); err != nil {
				return err
			}
		}
		if err := context.WaitSignal(signal, k.awaited(turn, exchanges)); err != nil {
			return err
		}
	}
	return nil
}

// awaited is the turn of the message that a rank waits for after sending its own.
func (k *pingPong) awaited(turn, exchanges uint64) uint64 { return min(turn+uint64(k.Rank), exchanges) }

// tail is the last aligned word of a payload, or what there is of it. Without a signal it tells the
// receiver whose turn it is: every byte of it changes each turn.
// An empty put has nothing to watch, so it sends one such byte all the same.
type tail struct {
	offset, bytes int
	mask          uint64
}

func (k *pingPong) tail() tail { return tailOf(max(k.size, 1)) }

func tailOf(size int) tail {
	offset := (size - 1) &^ 7
	return tail{offset, size - offset, ^uint64(0) >> (64 - 8*(size-offset))}
}

func (k *pingPong) exchangePuts(laps *kernel.Laps) error {
	context, leads, loop, ops := k.Context, k.Rank == 0, &k.loop, k.ops
	exchanges, watched := uint64(loop.Iterations), k.destinationAt(k.tail().offset)
	flush := newCountdown(k.FlushEvery())
	for turn := uint64(1); turn <= exchanges; turn++ {
		// The answer has proved that the peer has the last tail, so its source is free.
		*loop.Outgoing = loop.Sent ^ fabric.Stamp(turn, loop.StampMask)
		for i := range ops {
			if err := context.Put(&ops[i]); err != nil {
				return err
			}
		}
		if leads && turn > 1 {
			laps.Mark()
		}
		if flush.due() {
			if err := context.Flush(); err != nil {
				return err
			}
		}
		if err := context.WaitValue(watched, loop.Expected^fabric.Stamp(k.awaited(turn, exchanges), loop.StampMask)); err != nil {
			return err
		}
	}
	return nil
}

func (k *pingPong) Verify(round kernel.Round) error {
	signals := round.Iterations + untimedExchanges
	if k.Op == Put {
		tail := k.tail()
		*sys.Word(k.destination, tail.offset) ^= fabric.Stamp(uint64(signals), tail.mask)
		if k.size == 0 {
			k.destination[0] ^= 0xff // the byte that stood in for a payload becomes poison again
		}
		signals = 0
	}
	if err := k.verifyPayload(round); err != nil {
		return err
	}
	return k.verifySignals(signals)
}

// countdown comes due once in every so many calls, or never if that is 0.
type countdown struct{ every, left int }

func newCountdown(every int) countdown { return countdown{every, every} }

func (c *countdown) due() bool {
	c.left--
	if c.left != 0 {
		return false
	}
	c.left = c.every
	return true
}
