package gpucoll

import (
	"fmt"
	"unsafe"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/gpu"
)

// KernelOptions say how our own collectives run.
type KernelOptions struct {
	QueueDepth           int
	MaxBlocks            int // of a rank; 0 for one on each multiprocessor
	DeviceImplementation int // for the record
}

// kernels is the Engine that executes plans on the GPU, over mapped memory or NCCL's GIN.
type kernels struct {
	*gpu.Launcher[report] // with a report for each local rank
	addressMap
	options         KernelOptions
	multiprocessors int
	kernel          gpu.Kernel
	hosts           *plan.Hosts // on NCCL, the teams that its route has

	base   round    // the fields that no task changes
	loaded *program // at base.Program
}

const maxSamples = 1 << 13

// OpenKernels sets our own collectives up in a session. It is collective.
func OpenKernels(s *gpu.Session, options KernelOptions) (_ collective.Engine, err error) {
	k := &kernels{options: options}
	if k.multiprocessors, err = s.Multiprocessors(); err != nil {
		return nil, err
	}
	if k.Launcher, err = gpu.NewLauncher[report](s, len(s.LocalRanks), 0); err != nil {
		return nil, err
	}
	k.base = round{Abort: k.AbortWord, Reports: k.ReportsAt, TimeoutNs: uint64(k.KernelTimeout()), StampsPerRank: maxSamples + 1}
	if k.Method != gpu.NCCL {
		return k, gpu.InTurn(k.TryMapping, k.loadKernel)
	}
	if err := gpu.InTurn(func() error { return gpu.CheckDepth(options.QueueDepth) }, func() error { return k.Join(unsafe.Sizeof(round{})) }); err != nil {
		return nil, err
	}
	teams := make([]int, k.Job.Size())
	for rank := range teams {
		teams[rank] = rank / k.TeamSize()
	}
	if k.TeamSize() > 1 {
		k.hosts = plan.NewHosts(teams)
	}
	return k, nil
}

// loadKernel must on NCCL follow Connect, which shows the back end.
func (k *kernels) loadKernel() (err error) {
	k.kernel, err = k.CompileOne(kernelsPTX, "collective", gpu.CollectiveKernel)
	return err
}

func (*kernels) HostWindowBytes(plan.Layout) int { return 0 }

func (k *kernels) Refuses(spec plan.Spec) error {
	if k.Route == gpu.ByLSAAndRail && spec.Algorithm != "" && spec.Algorithm != spec.OnRails() {
		return fmt.Errorf("%w; leave out --algo, and %s runs", gpu.OffRails(string(spec.Algorithm)), spec.OnRails())
	}
	if spec.Kind.Reduces() && spec.Type.IsFloat8() {
		return fmt.Errorf("ginbench's GPU kernels cannot reduce %s; NCCL's can, with --transport nccl --algo library", reduce.TypeNames[spec.Type])
	}
	return nil
}

func (k *kernels) Lay(spec plan.Spec, skew int) plan.Layout {
	spec = spec.On(k.hosts)
	spec.Mapped, spec.Rails, spec.OnGPU = k.MapsAll(), k.Route == gpu.ByLSAAndRail, true
	return spec.Lay(skew)
}

func (k *kernels) Describe(d *kernel.Description, l plan.Layout, _ kernel.Lane) {
	kernel.DescribeVariant(&d.Row, l.Strong, l.FlushEvery > 0, k.options.QueueDepth, gin.Effects{Engine: gin.Direct})
	k.Session.Describe(&d.Row)
	d.Row.Options.DeviceImplementation, d.Row.Options.MaxCTAs = k.options.DeviceImplementation, k.options.MaxBlocks
	d.DeviceClock, d.MaxSamples = &k.Clock, maxSamples
}
