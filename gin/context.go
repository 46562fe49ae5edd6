package gin

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Context is an independent channel to every rank, with its own send queue, signals and counters.
// What it sends to a signal by index arrives on the peer's context of the same index.
type Context struct {
	comm     *Comm
	queue    *queue // nil when the direct engine serves every peer
	index    int
	counters []Counter
	barriers uint64 // passed so far
}

func newContext(comm *Comm, index int) *Context {
	c := &Context{comm: comm, index: index, counters: make([]Counter, comm.config.Counters)}
	for i := range c.counters {
		c.counters[i].context = c
	}
	return c
}

// Each word of the control window has two cache lines to itself, since CPUs fetch lines in pairs.
// A context's words are its signals, those of its barrier, and a spare.
const wordSpacing = 128

func (c *Comm) controlBytes() int {
	return (c.config.Signals + fabric.BarrierSignals(c.size) + 1) * wordSpacing
}

func (c *Context) controlWord(number int) Address {
	return c.comm.control.At(c.index*c.comm.controlBytes() + number*wordSpacing)
}

// SignalAt returns the address of one of the context's signals. An index that is not below
// Config.Signals gives an address that every operation refuses.
func (c *Context) SignalAt(index int) Address {
	if index < 0 || index >= c.comm.config.Signals {
		return Address{}
	}
	return c.controlWord(index)
}

// Counter returns the counter with an index below Config.Counters.
func (c *Context) Counter(index int) *Counter { return &c.counters[index] }

// transfer turns an operation into queue entries and has an engine carry them out.
func (c *Context) transfer(kind fabric.Kind, op *Op) error {
	if err := c.check(kind, op); err != nil {
		_, failure := c.progress() // what is held must not be stranded behind a failed post
		return errors.Join(err, failure)
	}
	if c.comm.control.direct[op.Peer] == nil {
		return c.queue.post(c, kind, op)
	}
	if kind != fabric.Add {
		var entry fabric.Op
		var local []byte
		op.describeData(&entry, kind)
		if kind != fabric.PutValue {
			local = op.Local.window.bytes
		}
		entry.Apply(op.Remote.window.direct[op.Peer], local)
	}
	// The add follows every earlier store of this thread, so each direct signal is a strong one.
	if at := op.Signal.at; op.Signal.wanted {
		atomic.AddUint64(sys.Word(at.window.direct[op.Peer], at.offset), op.Signal.amount)
	}
	if op.Counter != nil {
		op.Counter.add(1)
	}
	return nil
}

func (c *Context) check(kind fabric.Kind, op *Op) error {
	comm := c.comm
	switch {
	case uint(op.Peer) >= uint(comm.size):
		return fmt.Errorf("%w: there is no rank %d among %d", ErrOutOfBounds, op.Peer, comm.size)
	case kind != fabric.Add && !op.Remote.holds(comm, op.Bytes):
		return op.Remote.fault(comm, "remote", op.Bytes)
	case (kind == fabric.Put || kind == fabric.Get) && !op.Local.holds(comm, op.Bytes):
		return op.Local.fault(comm, "local", op.Bytes)
	case kind == fabric.PutValue && (op.Bytes < 1 || op.Bytes > 8):
		return fmt.Errorf("a value has 1 to 8 bytes, not %d", op.Bytes)
	case kind == fabric.Get && op.Signal.wanted:
		return errors.New("a get cannot carry a signal")
	case (kind == fabric.Add || op.Signal.wanted) && !op.Signal.at.holdsWord(comm):
		return op.Signal.at.fault(comm, "signal", 8)
	case op.Counter != nil && op.Counter.context != c:
		return errors.New("the counter belongs to another context")
	}
	return nil
}

// describeData gives offsets into the windows, as the direct engine needs them.
func (op *Op) describeData(entry *fabric.Op, kind fabric.Kind) {
	entry.Kind, entry.Order, entry.Peer = kind, fabric.Unordered, int32(op.Peer)
	entry.Window, entry.Offset, entry.Bytes, entry.Value = op.Remote.window.id, op.Remote.offset, op.Bytes, op.Value
	entry.LocalWindow, entry.LocalOffset = 0, 0
	if kind != fabric.PutValue {
		entry.LocalWindow, entry.LocalOffset = op.Local.window.id, op.Local.offset
	}
	if op.Flags&Ordered != 0 {
		entry.Order = fabric.AfterAll
	}
}

// describeQueuedData gives offsets into what the transport has registered.
func (op *Op) describeQueuedData(entry *fabric.Op, kind fabric.Kind) {
	op.describeData(entry, kind)
	entry.Offset += op.Remote.window.origin
	if kind != fabric.PutValue {
		entry.LocalOffset += op.Local.window.origin
	}
}

func (op *Op) describeSignal(entry *fabric.Op, followsData bool) {
	entry.Kind, entry.Order, entry.Peer = fabric.Add, fabric.Unordered, int32(op.Peer)
	at := op.Signal.at
	entry.Window, entry.Offset, entry.Bytes, entry.Value = at.window.id, at.window.origin+at.offset, 8, op.Signal.amount
	entry.LocalWindow, entry.LocalOffset = 0, 0
	if op.Flags&Strong != 0 {
		entry.Order = fabric.AfterAll
	} else if followsData {
		entry.Order = fabric.AfterPrevious
	}
}
