package gin

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// spinPolls is how long to watch a word before looking at anything else: a few microseconds.
const spinPolls = 256

// ReadSignal returns the value of one of this rank's signals.
func (c *Context) ReadSignal(at Address) (uint64, error) {
	word, err := c.ownWord(at)
	if err != nil {
		return 0, err
	}
	_, err = c.progress()
	return atomic.LoadUint64(word), err
}

// ResetSignal sets one of this rank's signals to 0. No peer may be adding to it meanwhile.
func (c *Context) ResetSignal(at Address) error {
	word, err := c.ownWord(at)
	if err == nil {
		atomic.StoreUint64(word, 0)
	}
	return err
}

// WaitSignal returns once one of this rank's signals has reached least, by rolling comparison.
func (c *Context) WaitSignal(at Address, least uint64) error {
	if !at.readable(c.comm) {
		return at.fault(c.comm, "signal", 8)
	}
	word := at.word()
	if c.queue == nil && !c.comm.config.Yield {
		sys.SpinWhile(word, least-1, spinPolls)
		if reached(atomic.LoadUint64(word), least, signalBits) {
			return nil
		}
	} else if c.queue != nil && c.queue.waiter != nil {
		if c.queue.ringAndWait(word, least) == nil && reached(atomic.LoadUint64(word), least, signalBits) {
			return nil
		}
	}
	return c.wait(condition{subject: aSignal, at: at, word: word, wanted: least})
}

// TestSignal reports whether WaitSignal would return. It rings the doorbell, and may poll for about a microsecond.
func (c *Context) TestSignal(at Address, least uint64) (bool, error) {
	word, err := c.ownWord(at)
	if err != nil {
		return false, err
	}
	if c.queue != nil && c.queue.waiter != nil {
		err = c.queue.ringAndWait(word, least)
	} else {
		_, err = c.progress()
	}
	return reached(atomic.LoadUint64(word), least, signalBits), err
}

// WaitValue returns once an aligned word of this rank's window equals value. Unlike a signal, that
// vouches for no other data, unless the put that wrote it was Ordered.
func (c *Context) WaitValue(at Address, value uint64) error {
	if !at.readable(c.comm) {
		return at.fault(c.comm, "local", 8)
	}
	word := at.word()
	if c.queue == nil && !c.comm.config.Yield {
		sys.SpinUntil(word, value, spinPolls)
		if atomic.LoadUint64(word) == value {
			return nil
		}
	}
	return c.wait(condition{subject: aValue, at: at, word: word, wanted: value})
}

func (c *Context) ownWord(at Address) (*uint64, error) {
	if !at.readable(c.comm) {
		return nil, at.fault(c.comm, "signal", 8)
	}
	return at.word(), nil
}

type subject uint8

const (
	aSignal subject = iota
	aValue
	aCounter
	completions // of the send queue; it has no word
)

type condition struct {
	subject subject
	at      Address
	word    *uint64
	wanted  uint64
}

func (k *condition) met(seen uint64) bool {
	switch k.subject {
	case aValue:
		return seen == k.wanted
	case aCounter:
		return reached(seen, k.wanted, counterBits)
	default:
		return reached(seen, k.wanted, signalBits)
	}
}

// wait is the one loop that blocks. It always makes one round of progress, which rings the doorbell.
func (c *Context) wait(until condition) error {
	var (
		last  uint64
		watch stallWatch
	)
	for turn := uint(1); ; turn++ {
		state, seen, err := idle, uint64(0), error(nil)
		if c.queue != nil {
			state, seen, err = c.queue.progress()
		}
		if until.word != nil {
			seen = atomic.LoadUint64(until.word)
		}
		switch {
		case until.met(seen):
			return nil
		case err != nil:
			return err
		case state == moving || seen != last:
			last, watch.stalled = seen, 0
		case c.comm.config.Yield:
			sys.Yield()
		case state == idle && until.word != nil:
			sys.SpinWhile(until.word, seen, spinPolls)
			if until.met(atomic.LoadUint64(until.word)) {
				return nil
			}
		}
		if turn%64 != 0 {
			continue
		}
		if err := c.comm.job.Err(); err != nil {
			return err
		}
		stalled := watch.tick()
		if stalled > time.Millisecond {
			c.driveOthers()
			sys.Yield() // the peer may be waiting for this very CPU
		}
		if timeout := c.comm.job.Timeout(); stalled >= timeout && timeout > 0 {
			if step := c.barrierStep(until); stalled >= step.Patience(timeout) {
				return fmt.Errorf("%w for %v waiting for %s%s", ErrTimeout, timeout, c.describe(until, step, seen), c.lastContact(step))
			}
		}
	}
}

// stallWatch measures time without progress.
type stallWatch struct {
	checked time.Time
	stalled time.Duration
}

func (w *stallWatch) tick() time.Duration {
	now := time.Now()
	if !w.checked.IsZero() {
		// A long gap means that this process was not running, as when a whole job is suspended.
		w.stalled += min(now.Sub(w.checked), 250*time.Millisecond)
	}
	w.checked = now
	return w.stalled
}

// barrierStep is the step that a wait belongs to, or else one that does not wait.
func (c *Context) barrierStep(until condition) fabric.BarrierStep {
	for _, step := range c.comm.barrier {
		if step.Waits && until.at == c.controlWord(c.comm.config.Signals+step.Signal) {
			return step
		}
	}
	return fabric.BarrierStep{}
}

// lastContact names the peer that a stalled wait most likely depends on.
func (c *Context) lastContact(step fabric.BarrierStep) string {
	q := c.queue
	if q == nil {
		return ""
	}
	q.lock()
	defer q.unlock()
	lead, peer := "; last sent to ", q.lastPeer
	if step.Waits {
		lead, peer = "; the peer is ", step.Peer
	} else if c.comm.size == 2 {
		lead, peer = "; the peer is ", 1-c.comm.rank
	}
	if peer < 0 || peer == c.comm.rank {
		return ""
	}
	return lead + fabric.Peer(c.comm.job, peer, q.endpoint.Locate(peer))
}

func (c *Context) describe(until condition, step fabric.BarrierStep, seen uint64) string {
	switch until.subject {
	case completions:
		return fmt.Sprintf("the send queue of context %d: expected %d completions, saw %d", c.index, until.wanted, seen)
	case aCounter:
		return fmt.Sprintf("a counter of context %d: expected %d, saw %d", c.index, until.wanted, seen&(1<<counterBits-1))
	case aValue:
		return fmt.Sprintf("the word at offset %d: expected %#x, saw %#x", until.at.offset, until.wanted, seen)
	}
	name := fmt.Sprintf("the signal at offset %d", until.at.offset)
	switch group, split := c.comm.job.(*fabric.Group); {
	case step.Waits && split:
		name = fmt.Sprintf("rank %d of the job at a barrier of context %d", group.Members(group.Colour())[step.Peer], c.index)
	case step.Waits:
		name = fmt.Sprintf("rank %d at a barrier of context %d", step.Peer, c.index)
	case until.at.window == c.comm.control:
		name = fmt.Sprintf("signal %d of context %d", until.at.offset%c.comm.controlBytes()/wordSpacing, c.index)
	}
	return fmt.Sprintf("%s: expected %d, saw %d", name, until.wanted, seen)
}
