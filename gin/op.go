package gin

import "sync/atomic"

// Op describes an operation. Posting does not keep it, so it can be changed and posted again.
type Op struct {
	Peer    int
	Remote  Address // on the peer
	Local   Address // for Put and Get
	Bytes   int
	Value   uint64   // for PutValue
	Signal  Signal   // raised on the peer once the data is there; none if zero
	Counter *Counter // incremented here once the operation is locally complete; none if nil
	Flags   Flags
}

// Flags change how an operation is posted.
type Flags uint8

const (
	// Strong makes the signal vouch for all earlier puts and signals to the peer on this context.
	Strong Flags = 1 << iota
	// Ordered makes the data itself move only after those have landed.
	Ordered
	// SkipCredit promises that the send queue has room. If it has none, the post fails with
	// ErrOverrun instead of waiting. A post takes one entry, or two with both data and a signal.
	SkipCredit
	// Aggregate holds the doorbell until a post without this flag. A read, a wait, a flush, a full
	// queue and a failed post also ring it.
	Aggregate

	// ofBarrier marks a signal that needs no settling by the next barrier.
	ofBarrier Flags = 1 << 7
)

// Signal is an addition to a word on the peer.
type Signal struct {
	at     Address
	amount uint64
	wanted bool
}

// Inc adds 1 to a signal: one from [Context.SignalAt], or any aligned 8 bytes of a window.
func Inc(at Address) Signal { return Add(at, 1) }

// Add adds amount to a signal.
func Add(at Address, amount uint64) Signal { return Signal{at, amount, true} }

const (
	signalBits  = 64
	counterBits = 56
)

// reached compares in rolling fashion over the low bits, so that a count may wrap.
func reached(seen, least uint64, bits uint) bool { return int64((seen-least)<<(64-bits)) >= 0 }

// Counter counts locally completed operations, modulo 2^56.
type Counter struct {
	count   uint64
	context *Context
	_       [112]byte // the rest of its own cache lines
}

func (k *Counter) add(completions uint64) { atomic.AddUint64(&k.count, completions) }

func (k *Counter) load() uint64 { return atomic.LoadUint64(&k.count) & (1<<counterBits - 1) }

// Read returns the count so far.
func (k *Counter) Read() (uint64, error) {
	_, err := k.context.progress()
	return k.load(), err
}

// Wait returns once the count has reached least, by rolling comparison.
func (k *Counter) Wait(least uint64) error {
	if k.context.queue == nil && reached(k.load(), least, counterBits) {
		return nil
	}
	return k.context.wait(condition{subject: aCounter, word: &k.count, wanted: least})
}

// Reset sets the count to 0. No counted operation may be outstanding.
func (k *Counter) Reset() { atomic.StoreUint64(&k.count, 0) }
