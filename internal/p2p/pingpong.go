package p2p

import (
	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/kernel"
	"github.com/ginbench/ginbench/internal/sys"
)

// pingPong has rank 0 send and rank 1 answer.
//
// Rank 0 reads the clock just after each send, while the message is in flight, so a sample runs
// from one send to the next and sampling adds nothing to it. That takes one exchange after the last
// sample; another, before the first, waits out the barrier.
type pingPong struct {
	Spec
	buffers
	op gin.Op
}

const untimedExchanges = 2

func (k *pingPong) Prepare(round kernel.Round) error { return k.prepare(round, true, true) }

func (k *pingPong) Run(round kernel.Round, laps *kernel.Laps) error {
	exchanges := uint64(round.Iterations + untimedExchanges)
	if k.Op == Put {
		return k.tradePuts(round, exchanges, laps)
	}
	return k.tradeSignals(exchanges, laps)
}

func (k *pingPong) tradeSignals(exchanges uint64, laps *kernel.Laps) error {
	context, leads := k.Context, k.Rank == 0
	op, bare := &k.op, k.Op == Signal
	signal := k.signalAt(payloadSignal)
	flush := newCadence(k.FlushEvery())
	if !leads {
		if err := context.WaitSignal(signal, 1); err != nil {
			return err
		}
	}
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
// receiver whose turn it is: every byte of it changes each turn, and it is ordered behind the rest.
// An empty put has nothing to watch, so it sends one such byte all the same.
type tail struct {
	offset, bytes int
	mask          uint64
}

func (k *pingPong) tail() tail {
	size := max(k.size, 1)
	offset := (size - 1) &^ 7
	return tail{offset, size - offset, ^uint64(0) >> (64 - 8*(size-offset))}
}

// stamp is mixed into the tail. It is never all ones, which would make the tail look like poison.
func (t tail) stamp(turn uint64) uint64 { return turn & 0x7f * 0x0101010101010101 & t.mask }

func (k *pingPong) tradePuts(round kernel.Round, exchanges uint64, laps *kernel.Laps) error {
	context, leads, tail := k.Context, k.Rank == 0, k.tail()
	body, last := k.op, k.op
	last.Remote, last.Local, last.Bytes = k.destinationAt(tail.offset), k.sourceAt(tail.offset), tail.bytes
	if body.Bytes = tail.offset; body.Bytes > 0 {
		body.Flags |= gin.Aggregate
		last.Flags |= gin.Ordered
	}
	outgoing, sent := sys.Word(k.source, tail.offset), k.outgoing(round).Word(tail.offset)
	incoming := k.incoming(round).Word(tail.offset) ^ ^tail.mask // bytes past the payload stay poisoned
	flush := newCadence(k.FlushEvery())
	if !leads {
		if err := context.WaitValue(last.Remote, incoming^tail.stamp(1)); err != nil {
			return err
		}
	}
	*outgoing = sent ^ tail.stamp(1)
	for turn := uint64(1); turn <= exchanges; turn++ {
		if body.Bytes > 0 {
			if err := context.Put(&body); err != nil {
				return err
			}
		}
		if err := context.Put(&last); err != nil {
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
		if err := context.WaitValue(last.Remote, incoming^tail.stamp(k.awaited(turn, exchanges))); err != nil {
			return err
		}
		if turn < exchanges { // the answer proves that the peer has the last tail, so its source is free
			*outgoing = sent ^ tail.stamp(turn+1)
		}
	}
	return nil
}

func (k *pingPong) Verify(round kernel.Round) error {
	signals := round.Iterations + untimedExchanges
	if k.Op == Put {
		tail := k.tail()
		*sys.Word(k.destination, tail.offset) ^= tail.stamp(uint64(signals))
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

// cadence comes due once in every so many calls, or never if that is 0.
type cadence struct{ every, left int }

func newCadence(every int) cadence { return cadence{every, every} }

func (c *cadence) due() bool {
	if c.left--; c.left != 0 {
		return false
	}
	c.left = c.every
	return true
}
