package run

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/gpucoll"
	"github.com/ginbench/ginbench/internal/bench/gpup2p"
	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/gpu/nvml"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport"
)

// GPUOptions ask for GPU kernels. Without any, those run if every rank has a GPU.
type GPUOptions struct {
	Path                gpu.Path
	Memory              [2]string // by rank
	Required, Reference bool
}

// NeedsGPU reports whether the host will not do.
func (b Benchmark) NeedsGPU(t Transport) bool {
	return t.OnGPU() || b.GPU.Required || b.GPU.Reference || b.GPU.Path != "" || slices.Contains(b.GPU.Memory[:], gpu.DeviceMemory)
}

// allowsGPU reports whether to try one. Naming a host's transport or engine measures the host.
func (b Benchmark) allowsGPU(r *rank) bool {
	engine := b.Plan.Config.Engine
	return b.NeedsGPU(r.Transport) || r.Transport.IsAuto() && r.Interface == "" && (engine == "" || engine == gin.Proxy)
}

// GPUMethod is empty if any will do.
func (b Benchmark) GPUMethod(t Transport) (gpu.Method, error) {
	switch engine := b.Plan.Config.Engine; {
	case engine == gin.Queue || engine != "" && t.method == gpu.NCCL:
		return "", Usagef("--engine %s does not apply to these GPU kernels: --transport cuda has direct and proxy, and nccl has its own", engine)
	case engine == gin.Proxy:
		return gpu.Proxy, nil
	case t.OnGPU():
		return t.method, nil
	case !t.IsAuto():
		return "", Usagef("GPU kernels reach --transport %s only through --engine proxy", t)
	case engine == gin.Direct:
		return gpu.Direct, nil
	}
	return "", nil
}

// ownGPU is a rank's GPU, or the reason why it has none.
type ownGPU struct {
	device      *cuda.Device
	absent      error
	description *results.GPU
	nearCPUs    []int
}

func pickGPU(job fabric.Job) (own ownGPU) {
	if own.device, own.absent = gpu.Pick(hosts.LocalRank(job)); own.absent == nil {
		own.description, own.nearCPUs = describeGPU(*own.device)
	}
	return own
}

func describeGPU(device cuda.Device) (*results.GPU, []int) {
	description := &results.GPU{Name: device.Name, Ordinal: device.Ordinal, UUID: device.UUID, PCI: device.PCI, CUDA: device.CUDA}
	return description, nvml.Describe(description)
}

// GPUs describes those of this host.
func GPUs() []*results.GPU {
	all := []*results.GPU{}
	devices, _ := cuda.Devices() // the probe of cuda says why there are none
	for _, device := range devices {
		description, _ := describeGPU(device)
		all = append(all, description)
	}
	return all
}

func (r *rank) gpuRequest(b Benchmark, own ownGPU, domain *transport.Domain) (gpu.Request, error) {
	method, err := b.GPUMethod(r.Transport)
	if err == nil {
		err = r.bindNCCL()
	}
	return gpu.Request{Device: own.device, Absent: own.absent, Method: method, Path: b.GPU.Path, OneHost: sharesMemory(domain),
		Guard: b.Plan.Config.Guard, Progress: r.recorder.Note, ArenaShare: b.Plan.Config.ArenaShare, Warn: r.recorder.Warn}, err
}

// gpuOpened takes the outcome of opening a GPU session. With false and no error, all ranks measure the host.
func (r *rank) gpuOpened(b Benchmark, own ownGPU, skipped []error, err error) (bool, error) {
	switch {
	case err == nil:
		for _, reason := range skipped {
			r.recorder.Note(fmt.Sprint("skipped ", reason))
		}
		return true, nil
	case b.NeedsGPU(r.Transport):
		return false, err
	case !errors.Is(err, gpu.ErrNoGPU):
		return false, fmt.Errorf("no GPU path works (--transport shm or tcp measures the host): %w", err)
	case own.device != nil:
		r.recorder.Warn(fmt.Sprintf("measuring the host, because there is %v", err))
	}
	return false, nil
}

func measureOnGPU(r *rank, p PointToPoint, domain *transport.Domain) (measured bool, err error) {
	own := pickGPU(r.job)
	where, err := r.gpuRequest(p.Benchmark, own, domain)
	if err != nil {
		return false, err
	}
	session, skipped, err := gpup2p.Open(r.job, where, gpup2p.Request{Memory: p.GPU.Memory, Specs: p.Specs(),
		LaneBytes: p.Plan.WindowBytes() / p.Plan.Config.Contexts, Reference: p.GPU.Reference})
	if opened, err := r.gpuOpened(p.Benchmark, own, skipped, err); !opened {
		return false, err
	}
	if session.LeftOut != nil {
		r.recorder.Warn(fmt.Sprint("the strong variants are left out, because ", session.LeftOut))
	}
	r.recorder.addLibraries(session.Libraries())
	name := string(session.Method)
	if session.Method == gpu.Proxy {
		name = domain.Describe().Name
	}
	if session.Path == gpu.GPUToHost && r.job.Rank() == 1 && p.GPU.Path != "" {
		own = ownGPU{}
	}
	p.Plan.Benchmarks, p.Plan.Config = session.Benchmarks(), session.HostConfig()
	if err := r.measure(p.Plan, bench.Site{Domain: domain, Backend: session}, name, own); err != nil {
		return true, err
	}
	return true, r.closeGPU(own, session.Close)
}

// openGPUCollectives returns nil, on every rank, if the host is to be measured.
func openGPUCollectives(r *rank, c Collective, domain *transport.Domain) (_ *collectiveBackEnd, err error) {
	own, err := c.pickGPU(r)
	if err != nil {
		return nil, err
	}
	where, err := r.gpuRequest(c.Benchmark, own, domain)
	if err != nil {
		return nil, err
	}
	if c.Library {
		where.Method = gpu.NCCL
	}
	request := gpucoll.Request{Library: c.Library, QueueDepth: c.Plan.Config.QueueDepth, Registration: c.Registration, GraphLaunches: c.GraphLaunches}
	// As in nccl-tests, calls are timed one by one only if the user asks for more than their mean.
	request.Unsampled = c.NCCLTests && !c.Like.Unbatched && !c.Plan.Histogram
	if c.Kind == plan.SendRecv {
		request.MostPeers = 2
	}
	engine, skipped, err := gpucoll.Open(r.peers(), where, request)
	if opened, err := r.gpuOpened(c.Benchmark, own, skipped, err); !opened {
		return nil, err
	}
	r.recorder.addLibraries(engine.Libraries())
	return &collectiveBackEnd{engine: engine, transport: engine.Transport(), gpu: own, reserve: engine.Reserve,
		close: func() error { return r.closeGPU(own, engine.Close) }}, nil
}

// closeGPU first records how the GPUs are running after the last row.
func (r *rank) closeGPU(own ownGPU, close func() error) error {
	var state *results.GPUState
	if own.device != nil {
		state = nvml.State(own.device.UUID)
	}
	states, err := fabric.Gather(r.job, state)
	if err != nil {
		return err
	}
	r.recorder.setGPUStates(states)
	return close()
}
