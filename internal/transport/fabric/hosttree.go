package fabric

import (
	"math/bits"
	"slices"
	"time"
)

// HostTree is a rank's place in the job's barriers and broadcasts. Each host's ranks form a binary tree, and only the
// roots talk between hosts. They take NICs of one rail, so this works where rails cannot reach each other.
type HostTree struct {
	rank  int
	local []int // the ranks of this host
	roots []int // the first rank of each host
	// height is that of the tallest host's tree.
	height int
}

// NewHostTree does not communicate. In a job of one host every rank is a root, which halves the steps of a barrier.
func NewHostTree(job Job) HostTree {
	t, seen := HostTree{rank: job.Rank()}, map[string]int{}
	for rank := range job.Size() {
		host := job.Host(rank)
		if seen[host] == 0 {
			t.roots = append(t.roots, rank)
		}
		t.height = max(t.height, depthOf(seen[host]))
		seen[host]++
		if host == job.Host(t.rank) {
			t.local = append(t.local, rank)
		}
	}
	if len(t.roots) == 1 {
		t.local, t.roots, t.height = []int{t.rank}, t.local, 0
	}
	return t
}

func depthOf(place int) int { return bits.Len(uint(place+1)) - 1 }

func childrenIn(tree []int, rank int) []int {
	first := 2*slices.Index(tree, rank) + 1
	return tree[min(first, len(tree)):min(first+2, len(tree))]
}

// Children lists the ranks to which this one passes on a broadcast from rank 0, other hosts first.
func (t HostTree) Children() []int {
	if t.rank != t.local[0] {
		return childrenIn(t.local, t.rank)
	}
	return slices.Concat(childrenIn(t.roots, t.rank), childrenIn(t.local, t.rank))
}

// BarrierStep adds one to a peer's signal, or waits until this rank's own has the number of barriers begun.
// Each signal has one sender, since a NIC's add need not be atomic against a CPU's.
type BarrierStep struct {
	Waits        bool
	Peer, Signal int
	// Level, of a wait, is above that of every wait that can hold the peer up.
	Level int
}

// Patience is how long a wait may last. It grows with the level, so that of all the ranks that a late one holds up,
// the first to give up is one that waits for that rank itself.
func (s BarrierStep) Patience(timeout time.Duration) time.Duration {
	return timeout + time.Duration(s.Level)*min(timeout/8, 500*time.Millisecond)
}

// The first signals of a barrier are for the two children, and one for each step between the roots follows these.
const (
	releaseSignal = 2
	treeSignals   = 3
)

// BarrierSignals is how many a barrier of so many ranks may use.
func BarrierSignals(ranks int) int { return treeSignals + bits.Len(uint(ranks-1)) }

// Barrier gathers each host at its root, disseminates among the roots, and releases each host.
func (t HostTree) Barrier() (steps []BarrierStep) {
	children, place := childrenIn(t.local, t.rank), slices.Index(t.local, t.rank)
	for side, child := range children {
		steps = append(steps, BarrierStep{true, child, side, t.height - depthOf(place) - 1})
	}
	if count := len(t.roots); place > 0 {
		parent, level := t.local[(place-1)/2], t.height+bits.Len(uint(count))+depthOf(place)
		steps = append(steps, BarrierStep{false, parent, (place - 1) % 2, 0}, BarrierStep{true, parent, releaseSignal, level})
	} else {
		// After step k a root has heard, directly or not, from the 2^(k+1) before it.
		place := slices.Index(t.roots, t.rank)
		for k := 0; 1<<k < count; k++ {
			steps = append(steps, BarrierStep{false, t.roots[(place+1<<k)%count], treeSignals + k, 0},
				BarrierStep{true, t.roots[(place+count-1<<k)%count], treeSignals + k, t.height + k})
		}
	}
	for _, child := range children {
		steps = append(steps, BarrierStep{false, child, releaseSignal, 0})
	}
	return steps
}
