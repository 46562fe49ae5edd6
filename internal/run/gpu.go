package run

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/collective/gpucoll"
	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/bench/moe"
	"github.com/ginbench/ginbench/internal/bench/moe/gpumoe"
	"github.com/ginbench/ginbench/internal/bench/p2p/gpup2p"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/gpu"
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
	case engine == gin.Queue || engine != "" && t.method() == gpu.NCCL:
		return "", Usagef("--engine %s does not apply to these GPU kernels: --transport cuda has direct and proxy, and nccl has its own", engine)
	case engine == gin.Proxy:
		return gpu.Proxy, nil
	case t.OnGPU():
		return t.method(), nil
	case !t.IsAuto():
		return "", Usagef("GPU kernels reach --transport %s only through --engine proxy", t)
	case engine == gin.Direct:
		return gpu.Direct, nil
	}
	return "", nil
}

// ownGPU is a rank's GPU, or the reason why it has none.
type ownGPU struct {
	device *gpu.Device
	absent error
}

func pickGPU(job fabric.Job) (own ownGPU) {
	own.device, own.absent = gpu.Pick(hosts.LocalRank(job))
	return own
}

// GPUs describes those of this host.
func GPUs() []*results.GPU {
	all := []*results.GPU{}
	count, _ := gpu.Count() // the probe of cuda says why there are none
	for ordinal := range count {
		if device, err := gpu.Pick(ordinal); err == nil {
			all = append(all, &device.GPU)
		}
	}
	return all
}

// gpuBackEnd runs benchmarks on GPUs, by the method that GPUMethod gives or else the first that works.
type gpuBackEnd struct{}

func (gpuBackEnd) Probe() (string, error) {
	if _, err := gpu.Count(); err != nil {
		return "", fmt.Errorf("%w; it needs an NVIDIA GPU and its driver", err)
	}
	return "built in", nil
}

// cudaBackEnd keeps to memory that the GPUs of a host map from each other.
type cudaBackEnd struct{ gpuBackEnd }

func (cudaBackEnd) method() gpu.Method { return gpu.Direct }

func (cudaBackEnd) openMemory(job fabric.Job, _ fabric.Domain, session *gpu.Session) (*memdomain.Domain, error) {
	return memdomain.OpenCUDA(job, session)
}

// ncclBackEnd keeps to NCCL: its GIN, or its own collectives.
type ncclBackEnd struct{ gpuBackEnd }

func (ncclBackEnd) method() gpu.Method { return gpu.NCCL }

func (n ncclBackEnd) Probe() (string, error) {
	version, err := gpup2p.ProbeNCCL()
	if err != nil {
		return "", err
	}
	if _, err := n.gpuBackEnd.Probe(); err != nil {
		return "", fmt.Errorf("NCCL %s is there, but %w", version, err)
	}
	return "NCCL " + version + "; whether it has GIN is known only once two ranks connect", nil
}

// errUseHost is the error, on every rank, if some have no GPU and the host will do.
var errUseHost = errors.New("the host is to be measured")

// openGPU completes the request from the benchmark, and sets a workload up in a session.
func openGPU[Workload any](r *rank, b Benchmark, own ownGPU, domain *transport.Domain, request gpu.Request,
	setUp func(*gpu.Session) (Workload, error)) (o opened[Workload], err error) {
	method, err := b.GPUMethod(r.Transport)
	if err != nil {
		return o, err
	}
	if err := r.bindNCCL(); err != nil {
		return o, err
	}
	request.Device, request.Absent = own.device, own.absent
	request.Method, request.Path, request.OneHost = cmp.Or(request.Method, method), b.GPU.Path, sharesMemory(domain)
	request.PrefersGIN = request.PrefersGIN || request.Method == gpu.NCCL
	request.Guard, request.ArenaShare = b.Plan.Config.Guard, b.Plan.Config.ArenaShare
	request.Progress, request.Warn = r.recorder.Note, r.recorder.Warn
	session, skipped, err := gpu.Open(r.peers(), request, func(s *gpu.Session) (err error) {
		o.workload, err = setUp(s)
		return err
	})
	if err != nil {
		return o, b.withoutGPU(r, own, err)
	}
	for _, reason := range skipped {
		r.recorder.Note(fmt.Sprint("skipped ", reason))
	}
	r.recorder.addLibraries(session.Libraries())
	o.transport, o.gpu = string(session.Method), own
	if request.PrefersGIN && request.Route == "" && r.peers().Size() > 1 {
		o.route = session.Route
	}
	if session.Method == gpu.Proxy {
		o.transport = domain.Describe().Name
	}
	if b.GPU.Path == gpu.GPUToHost && r.job.Rank() == 1 {
		o.gpu = ownGPU{}
	}
	o.close = func() error { return r.closeGPU(o.gpu, session) }
	return o, nil
}

// withoutGPU takes the reason why no session opened. It gives errUseHost if that is no failure.
func (b Benchmark) withoutGPU(r *rank, own ownGPU, reason error) error {
	switch {
	case b.NeedsGPU(r.Transport):
		return reason
	case !errors.Is(reason, gpu.ErrNoGPU):
		return fmt.Errorf("no GPU path works (--transport shm or tcp measures the host): %w", reason)
	case own.device != nil:
		r.recorder.Warn(fmt.Sprintf("measuring the host, because there is %v", reason))
	}
	return cmp.Or(b.refuseHost(), errUseHost)
}

// gpuState is the part of a results.GPU that is known only at the end.
type gpuState struct {
	After     *results.GPUState
	MemoryUse *results.GPUMemoryUse
}

// closeGPU first records how the GPUs are running after the last row.
func (r *rank) closeGPU(own ownGPU, session *gpu.Session) error {
	use, err := session.MemoryUse()
	if err := gpu.Agree(r.job, err); err != nil {
		return err
	}
	state := gpuState{MemoryUse: use}
	if own.device != nil {
		state.After = own.device.State()
	}
	states, err := fabric.Gather(r.job, state)
	if err != nil {
		return err
	}
	r.recorder.setGPUStates(states)
	return session.Close()
}

func (gpuBackEnd) openPointToPoint(r *rank, p PointToPoint, domain *transport.Domain) (opened[bench.Plan], error) {
	plan := p.hostPlan(r.job)
	request := gpup2p.Request{Memory: p.GPU.Memory, Specs: p.Specs(), LaneBytes: plan.WindowBytes() / plan.Config.Contexts, Reference: p.GPU.Reference}
	var kernels *gpup2p.Backend
	o, err := openGPU(r, p.Benchmark, pickGPU(r.job), domain, gpu.Request{HasProxy: true, PrefersGIN: p.NCCLTests}, func(s *gpu.Session) (_ bench.Plan, err error) {
		kernels, err = gpup2p.Open(s, request)
		return plan, err
	})
	if err != nil {
		return o, err
	}
	if kernels.LeftOut != nil {
		r.recorder.Warn(fmt.Sprint("the strong variants are left out, because ", kernels.LeftOut))
	}
	o.workload.Benchmarks, o.workload.Config, o.attached = kernels.Benchmarks(), kernels.HostConfig(), kernels
	return o, nil
}

func (gpuBackEnd) openCollectives(r *rank, c Collective, domain *transport.Domain) (o opened[collective.Engine], err error) {
	own, err := c.pickGPU(r)
	if err != nil {
		return o, err
	}
	if !c.Library {
		options := gpucoll.KernelOptions{QueueDepth: c.Plan.Config.QueueDepth, DeviceImplementation: c.DeviceImplementation, MaxBlocks: c.MaxCTAs}
		return openGPU(r, c.Benchmark, own, domain, gpu.Request{Route: c.Route}, func(s *gpu.Session) (collective.Engine, error) {
			return gpucoll.OpenKernels(s, options)
		})
	}
	options := gpucoll.LibraryOptions{CommOptions: gpu.CommOptions{Registration: c.Registration, CTAPolicy: c.CTAPolicy, Abort: r.peers().Abort},
		GraphLaunches: c.GraphLaunches}
	// As in nccl-tests, calls are timed one by one only if the user asks for more than their mean.
	options.MeanOnly = c.NCCLTests && !c.Template.Unbatched && !c.Plan.Histogram
	if c.Kind == plan.SendRecv {
		options.MaxPeers = 2
	}
	o, err = openGPU(r, c.Benchmark, own, domain, gpu.Request{Method: gpu.NCCL}, func(s *gpu.Session) (collective.Engine, error) {
		return gpucoll.OpenLibrary(s, options)
	})
	if errors.Is(err, errUseHost) && c.LibraryFlag != "" {
		return o, fmt.Errorf("--%s is for NCCL's collectives, but there is no GPU", c.LibraryFlag)
	}
	return o, err
}

func (gpuBackEnd) openMoE(r *rank, m MoE, domain *transport.Domain) (opened[moe.Engine], error) {
	strong := slices.ContainsFunc(m.Variants(), func(v Variant) bool { return v.Strong })
	return openGPU(r, m.Benchmark, pickGPU(r.job), domain, gpu.Request{}, func(s *gpu.Session) (moe.Engine, error) {
		return gpumoe.Open(s, m.Plan.Config.QueueDepth, strong)
	})
}
