package gin

import (
	"errors"
	"fmt"
	"math/bits"
	"sync"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// queue is the queue engine of one context. An entry takes a credit when it is posted, is held
// until the doorbell rings, and gives the credit back when the endpoint completes it.
type queue struct {
	mu       sync.Mutex
	shared   bool // whether mu is used
	passive  bool
	endpoint fabric.Endpoint
	waiter   fabric.Waiter // the endpoint, if it is one and may spin
	depth    uint64
	err      error // an endpoint that has failed stays failed

	held      []fabric.Op // from held[taken] on, what the endpoint has not accepted yet
	taken     int
	posted    uint64 // entries, ever
	completed uint64
	flushed   uint64     // what had been posted at the latest flush
	counters  []*Counter // by entry number, modulo a power of two
	counting  int        // how many of those are set

	written  []bool // by peer: has puts or signals since the last barrier
	lastPeer int    // that anything was posted to, or -1
	traffic  Traffic

	capture *replayer // while it takes the posts
}

// Traffic counts what a context's queue has done. The direct engine adds nothing to it.
type Traffic struct {
	Operations uint64 // posts
	Doorbells  uint64 // batches handed to the transport
	RoundTrips uint64 // entries that were held, for their order, until the target had answered
}

// Traffic returns the counts since the context was opened.
func (c *Context) Traffic() Traffic {
	if c.queue == nil {
		return Traffic{}
	}
	c.queue.lock()
	defer c.queue.unlock()
	return c.queue.traffic
}

func (c *Comm) newQueue(index int) (*queue, error) {
	depth := c.config.QueueDepth
	endpoint, err := fabric.OpenEndpoint(c.handle.Domain(), depth, c.AllGather)
	if err != nil {
		return nil, err
	}
	if c.config.Engine == Proxy {
		cpu := -1
		if index < len(c.config.ProxyCPUs) {
			cpu = c.config.ProxyCPUs[index]
		}
		endpoint = startProxy(endpoint, depth, cpu, c.config.Yield)
	}
	waiter, _ := endpoint.(fabric.Waiter)
	if c.config.Yield {
		waiter = nil
	}
	return &queue{shared: c.config.Sharing != ShareThread, passive: c.traits.Passive, endpoint: endpoint, waiter: waiter, depth: uint64(depth), lastPeer: -1,
		held: make([]fabric.Op, 0, depth), counters: make([]*Counter, 1<<bits.Len(uint(depth-1))), written: make([]bool, c.size)}, nil
}

func (q *queue) close() error {
	q.err = errClosed
	return q.endpoint.Close()
}

func (q *queue) lock() {
	if q.shared {
		q.mu.Lock()
	}
}

func (q *queue) unlock() {
	if q.shared {
		q.mu.Unlock()
	}
}

func (q *queue) post(c *Context, kind fabric.Kind, op *Op) error {
	entries := uint64(1)
	if kind != fabric.Add && op.Signal.wanted {
		entries = 2
	}
	if q.capture != nil {
		q.capture.take(kind, op)
		return nil
	}
	q.lock()
	if q.posted+entries-q.completed > q.depth {
		if err := q.awaitCredits(c, entries, op.Flags); err != nil {
			q.unlock()
			return err
		}
	}
	if kind != fabric.Add {
		op.describeQueuedData(q.next(), kind)
	}
	if op.Signal.wanted {
		op.describeSignal(q.next(), kind != fabric.Add)
	}
	if op.Counter != nil {
		q.counters[(q.posted-1)&uint64(len(q.counters)-1)] = op.Counter
		q.counting++
	}
	if kind != fabric.Get && op.Flags&ofBarrier == 0 {
		q.written[op.Peer] = true
	}
	q.lastPeer = op.Peer
	q.traffic.Operations++
	if op.Flags&Aggregate == 0 {
		q.ring()
	}
	err := q.err
	q.unlock()
	return err
}

func (q *queue) next() *fabric.Op {
	if len(q.held) == cap(q.held) {
		q.held, q.taken = q.held[:copy(q.held, q.held[q.taken:])], 0
	}
	q.held = q.held[:len(q.held)+1]
	q.posted++
	return &q.held[len(q.held)-1]
}

// awaitCredits is entered and left with the lock held, but lets other threads in while it waits.
func (q *queue) awaitCredits(c *Context, entries uint64, flags Flags) error {
	if flags&SkipCredit != 0 || entries > q.depth {
		return q.overrun(entries)
	}
	for q.posted+entries-q.completed > q.depth {
		wanted := q.posted + entries - q.depth
		q.unlock()
		err := c.wait(condition{subject: completions, wanted: wanted})
		q.lock()
		if err != nil {
			return err
		}
	}
	return nil
}

func (q *queue) overrun(entries uint64) error {
	q.ring()
	return errors.Join(fmt.Errorf("%w: %d of %d entries are in use and the post needs %d", ErrOverrun, q.posted-q.completed, q.depth, entries), q.err)
}

// ring offers the endpoint everything that is held.
func (q *queue) ring() {
	if q.err != nil || len(q.held) == 0 {
		return
	}
	var accepted int
	if accepted, q.err = q.endpoint.Post(q.held[q.taken:]); accepted > 0 {
		q.traffic.Doorbells++
	}
	q.taken += accepted
	if q.taken == len(q.held) {
		q.held, q.taken = q.held[:0], 0
	}
}

// ringAndWait is progress that goes on for a short while, unless a signal reaches a count sooner.
func (q *queue) ringAndWait(signal *uint64, least uint64) error {
	q.lock()
	if q.err == nil {
		var polled fabric.Progress
		if polled, q.err = q.waiter.PostAndWait(q.held, signal, least); len(q.held) > 0 {
			q.traffic.Doorbells++
		}
		q.held = q.held[:0]
		q.retire(polled.Completed)
		q.traffic.RoundTrips += uint64(polled.RoundTrips)
	}
	err := q.err
	q.unlock()
	return err
}

// activity is what a round of progress found.
type activity uint8

const (
	waiting activity = iota // polling again may bring something
	moving
	idle // nothing will come of polling until the next post
)

// progress rings the doorbell and reaps completions. It returns how many there have ever been.
func (q *queue) progress() (activity, uint64, error) {
	q.lock()
	q.ring()
	state := q.poll()
	completed, err := q.completed, q.err
	q.unlock()
	return state, completed, err
}

func (q *queue) poll() activity {
	if q.err != nil {
		return waiting
	}
	var polled fabric.Progress
	polled, q.err = q.endpoint.Poll()
	q.retire(polled.Completed)
	q.traffic.RoundTrips += uint64(polled.RoundTrips)
	switch {
	case polled.Moved:
		return moving
	case q.passive && q.completed == q.posted:
		return idle
	}
	return waiting
}

// driveOthers polls the other contexts that no thread is using. What a peer waits for may be stuck in one of
// them, as in a connection that is still being made, though its operations there are locally complete.
func (c *Context) driveOthers() {
	for _, other := range c.comm.contexts {
		switch q := other.queue; {
		case other == c || q == nil:
		case !q.shared && c.comm.collective:
			q.poll()
		case q.shared && q.mu.TryLock():
			q.poll()
			q.mu.Unlock()
		}
	}
}

func (q *queue) retire(entries int) {
	end := q.completed + uint64(entries)
	for entry := q.completed; entry < end && q.counting > 0; entry++ {
		if slot := &q.counters[entry&uint64(len(q.counters)-1)]; *slot != nil {
			(*slot).add(1)
			*slot = nil
			q.counting--
		}
	}
	q.completed = end
}

func (c *Context) progress() (activity, error) {
	if c.queue == nil {
		return idle, nil
	}
	state, _, err := c.queue.progress()
	return state, err
}

// Flush returns once every operation posted so far on this context is locally complete. With nothing new to
// wait for it polls once, so a loop of flushes keeps the transport moving.
func (c *Context) Flush() error {
	if c.queue == nil {
		return nil
	}
	return c.flushQueue()
}

func (c *Context) flushQueue() error {
	q := c.queue
	q.lock()
	posted := q.posted
	polledSince := posted != q.flushed && q.completed == posted && q.err == nil // only a poll completes a post
	q.flushed = posted
	q.unlock()
	if polledSince {
		return nil
	}
	return c.wait(condition{subject: completions, wanted: posted})
}
