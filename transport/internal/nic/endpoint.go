//go:build cgo

package nic

// #include "queue.h"
// // cgo would check a pointer to the queue at every call.
// static bool post_to(uintptr_t queue, const struct nic_op *ops, uint64_t count) { return nic_post((void *)queue, ops, count); }
// static bool poll_of(uintptr_t queue) { return nic_poll((void *)queue); }
// static bool wait_on(uintptr_t queue, const struct nic_op *ops, uint64_t count, const uint64_t *signal, uint64_t least) {
// 	return nic_post_and_wait((void *)queue, ops, count, signal, least);
// }
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// These fail to compile if the two sides disagree.
var (
	_ [C.sizeof_struct_nic_op]byte = [unsafe.Sizeof(fabric.Op{})]byte{}
	_ [C.NIC_ADD]byte              = [fabric.Add]byte{}
	_ [C.NIC_AFTER_ALL]byte        = [fabric.AfterAll]byte{}
	_ [C.NIC_WINDOWS]byte          = [fabric.MaxWindows]byte{}
	_ [C.NIC_CONFIRMED]byte        = [Confirmed]byte{}
	_ [C.NIC_OVERRUN]byte          = [fabric.Overrun]byte{}
)

type endpoint struct {
	*domain
	port   Port
	queue  *C.struct_nic_queue
	closed bool

	stopWatchdog func()

	completed, roundTrips C.uint64_t // as last reported

	loop  *fabric.Loop
	ops   []fabric.Op
	state C.struct_nic_loop
}

func (d *domain) Endpoint(depth int) (fabric.Endpoint, error) {
	e := &endpoint{domain: d}
	var err error
	if e.port, err = e.newPort(depth); err != nil {
		return nil, e.explain(err)
	}
	rules := d.Rules()
	e.queue = C.nic_open(*(*C.struct_nic_driver)(e.port.Calls()), C.enum_nic_ordering(rules.Ordering), C.uint64_t(rules.MaxBytes), C.int(d.job.Size()), C.int(depth))
	if e.queue == nil {
		return nil, errors.Join(errors.New("no memory for a send queue"), e.port.Close())
	}
	e.stopWatchdog = e.watch()
	d.endpoints = append(d.endpoints, e)
	return e, nil
}

func (e *endpoint) Address() []byte                  { return e.port.Address() }
func (e *endpoint) Locate(peer int) string           { return e.port.Locate(peer) }
func (e *endpoint) Connect(addresses [][]byte) error { return e.explain(e.port.Connect(addresses)) }

func (e *endpoint) Close() error {
	if e.closed {
		return nil
	}
	e.stopWatchdog()
	C.nic_close(e.queue)
	e.closed, e.queue = true, nil
	return e.explain(e.port.Close())
}

// FailureAt reads a struct nic_failure, whose Go type differs from package to package.
func FailureAt(failure unsafe.Pointer) error {
	f := (*C.struct_nic_failure)(failure)
	return &Failure{Peer: int(f.peer), Text: C.GoString(&f.text[0]), OutOfMemory: bool(f.out_of_memory)}
}

func (e *endpoint) failure() error {
	if port, explains := e.port.(Explainer); explains {
		return e.explain(port.Failure())
	}
	return e.explain(FailureAt(unsafe.Pointer(&e.queue.failure)))
}

// explain names the library, and the peer or else this rank's own limit.
func (e *endpoint) explain(err error) error {
	if err == nil {
		return nil
	}
	if limited := e.lockedMemoryError(err, 0); limited != nil {
		return fmt.Errorf("%s: %w", e.name, limited)
	}
	if failure := (*Failure)(nil); errors.As(err, &failure) && failure.Peer >= 0 {
		return fmt.Errorf("%s: %s: %w", e.name, fabric.Peer(e.job, failure.Peer, e.Locate(failure.Peer)), err)
	}
	return fmt.Errorf("%s: %w", e.name, err)
}

func (e *endpoint) handle() C.uintptr_t { return C.uintptr_t(uintptr(unsafe.Pointer(e.queue))) }

func opsAt(ops []fabric.Op) *C.struct_nic_op {
	return (*C.struct_nic_op)(unsafe.Pointer(unsafe.SliceData(ops)))
}

func (e *endpoint) Post(ops []fabric.Op) (int, error) {
	if !C.post_to(e.handle(), opsAt(ops), C.uint64_t(len(ops))) {
		return len(ops), e.failure()
	}
	return len(ops), nil
}

func (e *endpoint) Poll() (fabric.Progress, error) {
	if !C.poll_of(e.handle()) {
		return e.progress(), e.failure()
	}
	return e.progress(), nil
}

func (e *endpoint) PostAndWait(ops []fabric.Op, signal *uint64, least uint64) (fabric.Progress, error) {
	if !C.wait_on(e.handle(), opsAt(ops), C.uint64_t(len(ops)), (*C.uint64_t)(signal), C.uint64_t(least)) {
		return e.progress(), e.failure()
	}
	return e.progress(), nil
}

func (e *endpoint) progress() fabric.Progress {
	q := e.queue
	progress := fabric.Progress{Completed: int(q.completed - e.completed), RoundTrips: int(q.round_trips - e.roundTrips), Moved: q.completed != e.completed}
	e.completed, e.roundTrips = q.completed, q.round_trips
	return progress
}

// idlePolls take some tens of microseconds at least, beside which a return to Go is lost.
const idlePolls = 4096

func (e *endpoint) Start(loop *fabric.Loop, posts *fabric.Posts, yield bool) {
	e.loop, e.ops = loop, posts.Ops
	e.state = C.struct_nic_loop{
		iterations: C.uint64_t(loop.Iterations), first_mark: C.uint64_t(loop.FirstMark), batch: C.uint64_t(loop.Batch),
		flush_every: C.uint64_t(loop.FlushEvery), idle_polls: idlePolls,
		lead: C.uint64_t(loop.Lead), sent: C.uint64_t(loop.Sent), expected: C.uint64_t(loop.Expected), stamp_mask: C.uint64_t(loop.StampMask),
		slots: C.uint64_t(loop.Slots), stride: C.uint64_t(loop.Stride), per_turn: C.uint64_t(max(loop.PerTurn, 1)),
		ops: C.uint64_t(len(posts.Ops)), per_doorbell: C.uint64_t(posts.PerDoorbell), skips_credits: C.bool(posts.SkipsCredits),
		most_marks: C.uint64_t(len(loop.Marks)), uses_counter: C.bool(sys.TicksAreCounted()),
	}
	if yield {
		e.state.idle_polls = 1
	}
}

func (e *endpoint) Resume() (fabric.LoopProgress, error) {
	state, posted := &e.state, e.queue.posted
	state.doorbells = 0
	stop := C.nic_repeat(e.queue, state, opsAt(e.ops), (*C.uint64_t)(e.loop.Outgoing), (*C.uint64_t)(e.loop.Awaited),
		(*C.uint64_t)(e.loop.Incoming), (*C.int64_t)(unsafe.SliceData(e.loop.Marks)))
	progress := fabric.LoopProgress{Progress: e.progress(), Stop: fabric.Stop(stop), Wanted: uint64(state.wanted),
		Posted: int(e.queue.posted - posted), Doorbells: int(state.doorbells), Marks: int(state.marks)}
	if stop == C.NIC_BROKEN {
		return progress, e.failure()
	}
	return progress, nil
}
