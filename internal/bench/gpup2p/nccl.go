package gpup2p

import (
	"fmt"
	"unsafe"

	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/gpu"
)

// ProbeNCCL returns NCCL's version if the library for it loads and matches.
func ProbeNCCL() (string, error) { return gpu.ProbeGIN(unsafe.Sizeof(plan{})) }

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
	if err = s.GIN.Join(s.Device.Ordinal); err != nil {
		return err
	}
	s.base.Sides[0].Window, err = s.GIN.Connect(gpu.Resources{WindowBytes: s.windowBytes(), Contexts: s.config.Contexts, Signals: signals,
		Depth: s.config.QueueDepth, Strict: s.request.Specs[0].Test == p2p.PingPong && s.request.Specs[0].Op == p2p.Put}) // whose last word must land last
	return err
}
