package run

import (
	"errors"
	"slices"

	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/bench/moe"
	"github.com/ginbench/ginbench/internal/bench/mpi"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/transport"
)

// Transport is what a job runs on: one of package transport's, or a back end that runs beside the best of those.
type Transport struct {
	Name string
	// Flags are those that choose a path, such as nic, and that it follows.
	Flags []string

	Host        bool // it is one of package transport's
	Library     bool // it has collectives of its own
	OnlyLibrary bool // and no GIN

	backEnd
}

var backEnds = []Transport{
	{Name: mpi.Transport, Library: true, OnlyLibrary: true, backEnd: mpiBackEnd{}},
	{Name: "cuda", Flags: transport.Takes("tcp"), backEnd: cudaBackEnd{}},
	{Name: "nccl", Flags: transport.Takes(auto), Library: true, backEnd: ncclBackEnd{}},
}

// backEnd carries benchmarks out. The ranks keep a host transport beside it, for the harness's barriers.
type backEnd interface {
	// Probe says what it has to work with on this host, or why it is missing.
	Probe() (string, error)

	// These are collective, and set it up for one workload.
	openPointToPoint(*rank, PointToPoint, *transport.Domain) (opened[bench.Plan], error)
	openCollectives(*rank, Collective, *transport.Domain) (opened[collective.Engine], error)
	openMoE(*rank, MoE, *transport.Domain) (opened[moe.Engine], error)
}

// memoryBackEnd is a backEnd that registers memory, for reg and check.
type memoryBackEnd interface {
	// openMemory takes the host transport that a host's back end registers with, and a session that may be nil.
	openMemory(fabric.Job, fabric.Domain, *gpu.Session) (*memdomain.Domain, error)
}

// opened is a back end that is ready for a workload.
type opened[Workload any] struct {
	workload  Workload
	transport string // for the record
	gpu       ownGPU
	route     gpu.Route     // where GIN was preferred
	attached  bench.Backend // or nil
	close     func() error  // or nil
}

// openBackEnd opens the one that the user named. In place of the host's, it takes GPUs if it may and all ranks have one.
func openBackEnd[Work, Workload any](r *rank, work Work, domain *transport.Domain, mayUseGPU bool,
	open func(backEnd, *rank, Work, *transport.Domain) (opened[Workload], error)) (opened[Workload], error) {
	if r.Transport.Host && mayUseGPU {
		if found, err := open(gpuBackEnd{}, r, work, domain); !errors.Is(err, errUseHost) {
			return found, err
		}
	}
	return open(r.Transport.backEnd, r, work, domain)
}

// measure runs a plan, and then closes the back end. After a failure that stays open, since closing it is collective.
func (o opened[_]) measure(r *rank, plan bench.Plan, site bench.Site) error {
	site.Backend = o.attached
	if err := r.measure(plan, site, o.transport, o.gpu); err != nil || o.close == nil {
		return err
	}
	return o.close()
}

const auto = "auto"

// Auto leaves the choice to what the ranks have.
var Auto = hostTransport(auto)

func hostTransport(name string) Transport {
	return Transport{Name: name, Host: true, Flags: transport.Takes(name), backEnd: hostBackEnd{name}}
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
func (t Transport) OnGPU() bool { return t.method() != "" }

func (t Transport) method() gpu.Method {
	if kernels, onGPU := t.backEnd.(interface{ method() gpu.Method }); onGPU {
		return kernels.method()
	}
	return ""
}

// HasMemory reports whether it has a memory domain.
func (t Transport) HasMemory() bool {
	_, has := t.backEnd.(memoryBackEnd)
	return has
}

// host names the transport that the ranks open in any case.
func (t Transport) host() string {
	if t.Host {
		return t.Name
	}
	return auto
}

func (r *rank) openTransport(options transport.Options) (*transport.Domain, error) {
	return transport.Open((*launch.Job)(r.job), options)
}

func fabricOf(domain *transport.Domain) fabric.Domain { return (*fabric.Handle)(domain).Domain() }

func sharesMemory(domain *transport.Domain) bool { return fabricOf(domain).Traits().Mapped }
