package gpucoll

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
)

// kernels is the Engine that executes plans on the GPU, over mapped memory or NCCL's GIN.
type kernels struct {
	site
	addressMap
	function cuda.Function
	hosts    *plan.Hosts // on NCCL, its LSA teams if there are several

	base    round    // the fields that no task changes
	reports []report // by local rank
	stamps  []uint64

	loaded *program // at base.Program
}

const mostSamples = 1 << 13

func openKernels(s site) (Engine, error) {
	k := &kernels{site: s}
	if err := k.allocateControl(); err != nil {
		return nil, err
	}
	if k.Method == gpu.NCCL {
		return k, k.joinNCCL()
	}
	if k.Path == gpu.GPUToGPU {
		if err := k.TryMapping(); err != nil {
			return nil, err
		}
	}
	return k, k.Compile(func() (err error) {
		k.function, err = k.loadKernel("collective")
		return err
	})
}

func (k *kernels) joinNCCL() error {
	if err := gpu.CheckDepth(k.request.QueueDepth); err != nil {
		return err
	}
	if err := k.LoadGIN(unsafe.Sizeof(round{})); err != nil {
		return err
	}
	if err := k.GIN.Join(); err != nil {
		return err
	}
	// Within one team, peer memory would leave nothing for GIN, which is what was asked for.
	teams, err := k.GIN.LSATeams()
	if err == nil && slices.Max(teams) > 0 {
		k.hosts = plan.NewHosts(teams)
	}
	return err
}

// loadOnGIN comes after Connect, which shows NCCL's back end. It is collective.
func (k *kernels) loadOnGIN(layouts []plan.Layout) error {
	if reason := k.GIN.CheckStrongSignals(); reason != nil && slices.ContainsFunc(layouts, func(l plan.Layout) bool { return l.Strong }) {
		return fmt.Errorf("%w; leave out --gin_strong_signal and --variants all", reason)
	}
	return k.Compile(func() (err error) {
		k.function, err = k.GIN.Load(nil)
		return err
	})
}

func (*kernels) Refuses(spec plan.Spec) error {
	if spec.Kind.Reduces() && spec.Type.IsFloat8() {
		return fmt.Errorf("ginbench's GPU kernels cannot reduce %s; NCCL's can, with --transport nccl --algo library", reduce.TypeNames[spec.Type])
	}
	return nil
}

func (k *kernels) Lay(spec plan.Spec, skew int) plan.Layout {
	spec = spec.On(k.hosts)
	spec.Mapped, spec.OnGPU = k.Method == gpu.Direct, true
	return spec.Lay(skew)
}

func (k *kernels) Describe(d *kernel.Description, l plan.Layout, _ kernel.Lane) {
	k.describe(d)
	kernel.DescribeVariant(&d.Row, l.Strong, l.FlushEvery > 0, k.request.QueueDepth, gin.Effects{Engine: gin.Direct})
	d.Timer.Clock, d.Timer.MaxSamples, d.Collective.KnowsWaiting = &k.Clock, mostSamples, true
	if k.GIN != nil {
		d.Row.Engine, d.Row.Provider, d.Timer.Sleeps = "nccl", k.GIN.Describe(d.Row.TookEffect), true
	}
}
