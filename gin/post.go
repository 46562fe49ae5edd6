package gin

import (
	"sync/atomic"
	"unsafe"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// On the direct engine an operation takes a few nanoseconds, of which slices' bounds checks would be
// a third. So the common cases are checked once here and then use pointers. All else, and every
// refusal, goes through transfer.

// Put copies op.Bytes from op.Local to op.Remote.
func (c *Context) Put(op *Op) error {
	if remote, local := op.Remote.window, op.Local.window; op.plain() && remote != nil && local != nil {
		if to := remote.peerBase(op.Peer); to != nil && op.inBounds(c.comm) {
			move(unsafe.Add(to, op.Remote.offset), unsafe.Add(local.base(), op.Local.offset), op.Bytes)
			return nil
		}
	}
	return c.transfer(fabric.Put, op)
}

// PutValue stores the low op.Bytes of op.Value, from 1 to 8, at op.Remote.
func (c *Context) PutValue(op *Op) error { return c.transfer(fabric.PutValue, op) }

// Get copies op.Bytes from op.Remote to op.Local. The data is there after Flush, or once op.Counter
// has counted it. A get carries no signal.
func (c *Context) Get(op *Op) error {
	if remote, local := op.Remote.window, op.Local.window; op.plain() && remote != nil && local != nil {
		if from := remote.peerBase(op.Peer); from != nil && op.inBounds(c.comm) {
			move(unsafe.Add(local.base(), op.Local.offset), unsafe.Add(from, op.Remote.offset), op.Bytes)
			return nil
		}
	}
	return c.transfer(fabric.Get, op)
}

// Signal sends op.Signal without data.
func (c *Context) Signal(op *Op) error {
	if at := op.Signal.at; op.Counter == nil && at.holdsWord(c.comm) {
		if to := at.window.peerBase(op.Peer); to != nil {
			atomic.AddUint64((*uint64)(unsafe.Add(to, at.offset)), op.Signal.amount)
			return nil
		}
	}
	return c.transfer(fabric.Add, op)
}

func (op *Op) plain() bool { return !op.Signal.wanted && op.Counter == nil && op.Flags&Ordered == 0 }

// inBounds leaves empty transfers to the slow path, since their pointers could lie past a window.
// The sum of two numbers that are not negative cannot wrap as an unsigned one.
func (op *Op) inBounds(comm *Comm) bool {
	remote, local := op.Remote, op.Local
	return remote.offset|local.offset >= 0 && op.Bytes > 0 && remote.window.comm == comm && local.window.comm == comm &&
		uint(remote.offset+op.Bytes) <= uint(len(remote.window.bytes)) &&
		uint(local.offset+op.Bytes) <= uint(len(local.window.bytes))
}

func (w *Window) base() unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(w.bytes)) }

// peerBase is nil unless the direct engine serves the peer.
func (w *Window) peerBase(peer int) unsafe.Pointer {
	if uint(peer) < uint(len(w.direct)) {
		return unsafe.Pointer(unsafe.SliceData(w.direct[peer]))
	}
	return nil
}

func move(to, from unsafe.Pointer, bytes int) {
	if bytes == 8 {
		*(*[8]byte)(to) = *(*[8]byte)(from)
	} else {
		sys.CopyAt(to, from, bytes)
	}
}

// word is the word at an address that holdsWord has passed.
func (a Address) word() *uint64 { return (*uint64)(unsafe.Add(a.window.base(), a.offset)) }
