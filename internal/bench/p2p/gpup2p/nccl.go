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

func (s *Backend) loadGIN() error {
	if s.Method != gpu.NCCL {
		return nil
	}
	return s.LoadGIN(unsafe.Sizeof(plan{}))
}

// ncclEntries is how many entries of NCCL's queues an iteration takes. A counted put takes two.
func ncclEntries(spec p2p.Spec) int {
	if spec.Op == p2p.PutCounter {
		return 2 * spec.Posts
	}
	return spec.Entries()
}

// checkNCCLDepth refuses what would hang or overrun NCCL's queue, which does not ring its doorbell
// when it is full.
func checkNCCLDepth(specs []p2p.Spec) error {
	for _, spec := range specs {
		holds := spec.Aggregate || spec.StrictOrder
		if depth := spec.Config.QueueDepth; (holds || spec.SkipCredit) && depth < ncclEntries(spec) {
			return fmt.Errorf("--gin_tx_depth %d is less than the %d entries that NCCL needs for one iteration", depth, ncclEntries(spec))
		}
	}
	return gpu.CheckDepth(specs[0].Config.QueueDepth)
}

func (s *Backend) connectNCCL() (err error) {
	if err = s.GIN.Join(); err != nil {
		return err
	}
	own := s.Job.Rank()
	err = s.GIN.Connect(gpu.Resources{WindowBytes: s.windowBytes(), Contexts: s.config.Contexts, Signals: signals,
		Depth: s.config.QueueDepth, Strict: gpu.Bit(s.request.Specs[0].StrictOrder),
		OwnOnHost: gpu.Bit(s.memory[own] == gpu.HostMemory), PeersOnHost: gpu.Bit(s.memory[1-own] == gpu.HostMemory)}, nil)
	if err != nil {
		return err
	}
	return s.leaveOutOrdered()
}

// leaveOutOrdered drops the variants that need an order which NCCL's back end does not have.
func (s *Backend) leaveOutOrdered() error {
	reason := s.GIN.CheckStrongSignals()
	if reason == nil {
		return nil
	}
	if s.request.Specs[0].StrictOrder {
		return fmt.Errorf("--strict_order needs puts to arrive in order, and %w", reason)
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
