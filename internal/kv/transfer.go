package kv

import (
	"cmp"
	"slices"

	"github.com/ginbench/ginbench/bench"
	"github.com/ginbench/ginbench/gin"
)

// transfer is one iteration. Each rank of the job's first half posts it, to or from its partner in the second half.
type transfer struct {
	name               string
	planes, planeBytes int
	requests           [][]span // the same in every plane
	pull               bool
}

// The signals of a push.
const (
	sent = iota
	arrived
)

// doorbellBytes is how much is posted before the doorbell rings. Held for a whole queue, it would leave the NIC idle.
const doorbellBytes = 1 << 20

func (t transfer) messages() (count int) {
	for _, spans := range t.requests {
		count += t.planes * len(spans)
	}
	return count
}

func partner(b *bench.B) (peer int, posts bool) {
	rank, half := b.Comm.Rank(), b.Comm.Size()/2
	return (rank + half) % b.Comm.Size(), rank < half
}

func (t transfer) run(b *bench.B) error {
	peer, posts := partner(b)
	if !posts {
		return t.answer(b, peer)
	}
	signal := gin.Op{Peer: peer, Signal: gin.Inc(b.Context.SignalAt(sent)), Flags: gin.Strong}
	for done := uint64(1); b.Loop(); done++ {
		for _, spans := range t.requests {
			err := t.post(b, peer, spans)
			if err == nil && !t.pull {
				err = b.Context.Signal(&signal)
			}
			if err != nil {
				return err
			}
		}
		if err := t.await(b, done); err != nil {
			return err
		}
	}
	return nil
}

func (t transfer) post(b *bench.B, peer int, spans []span) (err error) {
	op, held := gin.Op{Peer: peer}, 0
	for plane := range t.planes {
		base := plane * t.planeBytes
		for _, s := range spans {
			op.Bytes, op.Flags = s.bytes, gin.Aggregate
			if held += s.bytes; held >= doorbellBytes {
				op.Flags, held = 0, 0
			}
			if source, target := b.Window.At(base+s.source), b.Window.At(base+s.target); t.pull {
				op.Remote, op.Local = source, target
				err = b.Context.Get(&op)
			} else {
				op.Local, op.Remote = source, target
				err = b.Context.Put(&op)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// await returns once the target has the last byte of so many iterations.
func (t transfer) await(b *bench.B, iterations uint64) error {
	if t.pull {
		return b.Context.Flush()
	}
	return b.Context.WaitSignal(b.Context.SignalAt(arrived), iterations)
}

// answer tells the sender when a push has arrived, since its own completions say nothing of that.
func (t transfer) answer(b *bench.B, peer int) error {
	signal := gin.Op{Peer: peer, Signal: gin.Inc(b.Context.SignalAt(arrived))}
	for i := 1; i <= b.N && !t.pull; i++ {
		if err := b.Context.WaitSignal(b.Context.SignalAt(sent), uint64(i*len(t.requests))); err != nil {
			return err
		}
		if err := b.Context.Signal(&signal); err != nil {
			return err
		}
	}
	return nil
}

// check goes through the whole window: each piece must be its source's, and all else as it was.
func (t transfer) check(b *bench.B) error {
	peer, posts := partner(b)
	var spans []span
	if posts == t.pull {
		spans = slices.SortedFunc(slices.Values(slices.Concat(t.requests...)), func(a, b span) int { return cmp.Compare(a.target, b.target) })
	}
	checked := 0
	untouched := func(end int) error { return b.Expect(checked, end-checked, b.Comm.Rank(), checked) }
	for plane := range t.planes {
		base := plane * t.planeBytes
		for _, s := range spans {
			if err := cmp.Or(untouched(base+s.target), b.Expect(base+s.target, s.bytes, peer, base+s.source)); err != nil {
				return err
			}
			checked = base + s.target + s.bytes
		}
	}
	return untouched(t.planes * t.planeBytes)
}
