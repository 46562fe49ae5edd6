package run

import (
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/bench/gpup2p"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/bench/mpi"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// Transport is what a job runs on: one of package transport's, or a back end that runs beside the best of those.
type Transport struct {
	Name string
	// Probe says what it has to work with on this host, or why it is missing.
	Probe func() (string, error)

	Host        bool // it is one of package transport's
	NIC         bool // it may use an RDMA NIC of our choosing
	Interface   bool // it may use tcp, and so a network interface
	Library     bool // it has collectives of its own
	OnlyLibrary bool // and no GIN

	method gpu.Method // of the kernels, if it runs on GPUs
	// memory opens the memory domain of a back end that has one.
	memory       func(fabric.Job, *memdomain.GPU) (*memdomain.Domain, error)
	pointToPoint func(*rank, PointToPoint, *transport.Domain) error
	collectives  func(*rank, Collective, *transport.Domain) (*collectiveBackEnd, error)
	moe          func(*rank, MoE, *transport.Domain) (*moeBackEnd, error) // or nil
}

var backEnds = []Transport{
	{Name: mpi.Transport, Probe: mpi.Probe, Library: true, OnlyLibrary: true, pointToPoint: measureMPI, collectives: openMPICollectives, moe: openMPIMoE},
	{Name: "cuda", Probe: probeCUDA, Interface: true, method: gpu.Direct, memory: memdomain.OpenCUDA, pointToPoint: measureGIN, collectives: openGINCollectives, moe: openGINMoE},
	{Name: "nccl", Probe: probeNCCL, NIC: true, Interface: true, Library: true, method: gpu.NCCL, pointToPoint: measureGIN, collectives: openGINCollectives, moe: openGINMoE},
}

const auto = "auto"

// Auto leaves the choice to what the ranks have.
var Auto = hostTransport(auto)

func hostTransport(name string) Transport {
	return Transport{Name: name, Probe: func() (string, error) { return transport.Probe(name) }, Host: true,
		NIC: name != "shm" && name != "tcp", Interface: name == auto || name == "tcp", pointToPoint: measureGIN, collectives: openGINCollectives, moe: openGINMoE}
}

// Transports lists all but Auto.
func Transports() (all []Transport) {
	for _, name := range transport.Names() {
		all = append(all, hostTransport(name))
	}
	return slices.Concat(all, backEnds)
}

func (t Transport) String() string { return t.Name }

// IsAuto reports whether t is Auto.
func (t Transport) IsAuto() bool { return t.Name == auto }

// OnGPU reports whether it runs GPU kernels.
func (t Transport) OnGPU() bool { return t.method != "" }

// HasMemory reports whether it has a memory domain.
func (t Transport) HasMemory() bool { return t.Host || t.memory != nil }

// host names the transport that the ranks open in any case.
func (t Transport) host() string {
	if t.Host {
		return t.Name
	}
	return auto
}

func fabricOf(domain *transport.Domain) fabric.Domain { return (*fabric.Handle)(domain).Domain() }

func sharesMemory(domain *transport.Domain) bool { return fabricOf(domain).Traits().Mapped }

func probeCUDA() (string, error) {
	if _, err := gpu.Pick(0); err != nil {
		return "", fmt.Errorf("%w; it needs an NVIDIA GPU and its driver", err)
	}
	return "built in", nil
}

func probeNCCL() (string, error) {
	version, err := gpup2p.ProbeNCCL()
	if err != nil {
		return "", err
	}
	if _, err := probeCUDA(); err != nil {
		return "", fmt.Errorf("NCCL %s is there, but %w", version, err)
	}
	return "NCCL " + version + "; whether it has GIN shows when two ranks connect", nil
}
