package gpup2p

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/gpu"
)

// ProbeNCCL returns NCCL's version if the library for it loads and matches.
func ProbeNCCL() (string, error) { return gpu.ProbeGIN(unsafe.Sizeof(plan{})) }

func (s *Backend) joinNCCL() error {
	if s.Method != gpu.NCCL {
		return nil
	}
	if slices.Contains(s.memory[:], gpu.HostMemory) { // which only GIN reaches
		s.Route = gpu.ByGIN
	}
	return s.Join(unsafe.Sizeof(plan{}))
}

// orderPuts is for ping-pong of plain puts. NCCL promises no order within a put and does not say whether the
// fabric keeps one, so the last word could be answered before the rest has arrived.
func (s *Backend) orderPuts() error {
	s.request.Specs = slices.Clone(s.request.Specs)
	for i, spec := range s.request.Specs {
		if s.UsesGIN() && spec.Test == p2p.PingPong && spec.Op == p2p.Put && !spec.SeveralPuts() {
			s.request.Specs[i].StrictOrder = true
		}
	}
	return nil
}

// ncclEntries is how many entries of one of NCCL's queues an iteration takes. A payload takes one for each
// GiB, and a counted put takes two of a second queue.
func ncclEntries(spec p2p.Spec, size int) int {
	const entryBytes = 1 << 30
	entries := spec.Entries() + spec.Posts*(max(0, size-1)/entryBytes)
	if spec.Op == p2p.PutCounter {
		return max(entries, 2*spec.Posts)
	}
	return entries
}

// checkNCCLDepth refuses what would hang or overrun NCCL's queue, which does not ring its doorbell
// when it is full. It must hold one post, and a whole iteration unless each post is checked and rung.
func checkNCCLDepth(spec p2p.Spec, size int) error {
	unit := "iteration"
	if !spec.Aggregate && !spec.SkipCredit {
		spec.Posts, unit = 1, "post"
	}
	if depth, entries := spec.Config.QueueDepth, ncclEntries(spec, size); depth < entries {
		return fmt.Errorf("--gin_tx_depth %d is less than the %d entries that NCCL needs for one %s", depth, entries, unit)
	}
	return gpu.CheckDepth(spec.Config.QueueDepth)
}

// spareContexts gives counted puts that skip credits a set of contexts of their own. On GDAKI only a checked post
// takes completions from the counters' queue, and it waits for ever once skipped ones have gone round that queue.
func (s *Backend) spareContexts() int {
	const mostNICs = 4 // of a GPU; the second set starts on the first of them
	if specs := s.request.Specs; len(specs) > 1 && specs[0].Op == p2p.PutCounter {
		return s.config.Contexts + mostNICs - 1
	}
	return 0
}

func (s *Backend) connectNCCL() error {
	own := s.Job.Rank()
	err := s.GIN.Connect(gpu.Resources{WindowBytes: s.windowBytes(), Contexts: s.config.Contexts, Signals: signals,
		Depth: s.config.QueueDepth, SpareContexts: s.spareContexts(),
		OwnOnHost: gpu.Bit(s.memory[own] == gpu.HostMemory), PeersOnHost: gpu.Bit(s.memory[1-own] == gpu.HostMemory)})
	if err != nil {
		return err
	}
	return s.leaveOutStrong()
}

// leaveOutStrong drops the strong variants if NCCL's back end has no such signals.
func (s *Backend) leaveOutStrong() error {
	reason := s.GIN.CheckStrongSignals()
	if reason == nil {
		return nil
	}
	weak := slices.DeleteFunc(slices.Clone(s.request.Specs), func(spec p2p.Spec) bool { return spec.Strong })
	if len(weak) == 0 {
		return fmt.Errorf("--gin_strong_signal: %w", reason)
	}
	if len(weak) < len(s.request.Specs) {
		s.request.Specs, s.LeftOut = weak, reason
	}
	return nil
}
