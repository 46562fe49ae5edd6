package nvml

import (
	"fmt"

	"github.com/ginbench/ginbench/results"
)

// Health is how one GPU is doing. What NVML does not answer is empty.
type Health struct {
	Index            int
	Model, UUID, PCI string
	Lost             bool // it has fallen off the bus
	State            *results.GPUState

	// Only a thorough survey has these.
	MIG         bool // it is split into instances, which turns its NVLinks off
	Links       *Links
	Fabric      *Fabric
	Uncorrected *uint64 // ECC errors since the driver was loaded or the GPU reset
	Rows        *Rows
}

// Links are a GPU's NVLinks.
type Links struct {
	Up, Down int
	MBps     int            // of one that is up, each way; 0 if unknown
	Peers    map[string]int // how many lead to each PCI address, or to results.NVSwitch
}

// Fabric is a GPU's place among NVSwitches, from Hopper on.
type Fabric struct {
	State  FabricState
	Domain string // the cluster's UUID and the clique, if the fabric can span hosts
}

// FabricState is how far a GPU has come in registering with the fabric manager.
type FabricState int

// The states.
const (
	NoFabric FabricState = iota // it has nothing to register with
	Waiting
	Refused
	Degraded // it has joined, with less bandwidth or with unhealthy routes
	Joined
)

// Rows tells of the rows of memory that a GPU has replaced with spares, from Ampere on.
type Rows struct {
	Pending bool // one waits for a reset
	Failed  bool // one could not be replaced
}

// Name is the PCI address if that is known.
func (h Health) Name() string {
	if h.PCI == "" {
		return fmt.Sprint("number ", h.Index)
	}
	return h.PCI
}
