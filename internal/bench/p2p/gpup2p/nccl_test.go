package gpup2p

import (
	"testing"

	"github.com/ginbench/ginbench/internal/bench/p2p"
)

// Too few would let a sender that skips credits go round the queue between two flushes.
func TestALongPayloadTakesAnEntryOfNCCLsQueueForEachGibibyte(t *testing.T) {
	for _, c := range []struct {
		op         p2p.Op
		size, want int
	}{{p2p.Put, 0, 3}, {p2p.Put, 1 << 30, 3}, {p2p.Get, 1<<30 + 1, 6}, {p2p.PutSignal, 4 << 30, 15}, {p2p.PutCounter, 8, 6}, {p2p.PutCounter, 4 << 30, 12}} {
		if got := ncclEntries(p2p.Spec{Test: p2p.Bandwidth, Op: c.op, Posts: 3}, c.size); got != c.want {
			t.Errorf("three of %s with %d bytes take %d entries, want %d", c.op, c.size, got, c.want)
		}
	}
}
