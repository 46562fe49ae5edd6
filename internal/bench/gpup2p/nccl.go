package gpup2p

import (
	"fmt"
	"unsafe"

	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/gpu"
)

func loadNCCL() (*gpu.GIN, error) { return gpu.LoadGIN(unsafe.Sizeof(plan{})) }

// ProbeNCCL returns NCCL's version if the library for it loads and matches.
func ProbeNCCL() (string, error) {
	n, err := loadNCCL()
	if err != nil {
		return "", err
	}
	return n.Version, nil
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
func checkNCCLDepth(spec p2p.Spec, skipsCredits bool) error {
	holds := spec.Aggregate || spec.Test == p2p.PingPong && spec.Op == p2p.Put
	if depth := spec.Config.QueueDepth; (holds || skipsCredits) && depth < ncclEntries(spec) {
		return fmt.Errorf("--gin_tx_depth %d is less than the %d entries that NCCL needs for one iteration", depth, ncclEntries(spec))
	}
	return gpu.CheckDepth(spec.Config.QueueDepth)
}

func (s *Session) connectNCCL() (err error) {
	if err = s.nccl.Join(s.job, s.context, s.ordinal); err != nil {
		return err
	}
	s.base.Sides[0].Window, err = s.nccl.Connect(gpu.Resources{WindowBytes: s.windowBytes(), Contexts: s.lanes, Signals: signals,
		Depth: s.Spec.Config.QueueDepth, Strict: s.Spec.Test == p2p.PingPong && s.Spec.Op == p2p.Put}) // whose last word must land last
	return err
}

// Libraries gives the versions to record.
func (s *Session) Libraries() map[string]string {
	if s.nccl == nil {
		return nil
	}
	return map[string]string{"nccl": s.nccl.Version}
}
