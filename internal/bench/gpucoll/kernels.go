package gpucoll

import (
	"cmp"
	"errors"
	"time"
	"unsafe"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/gpup2p"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/sys"
)

// kernels is the Engine that executes plans on the GPU, over mapped memory or NCCL's GIN.
type kernels struct {
	site
	geography
	clock    sys.Clock
	function cuda.Function
	nccl     *gpu.GIN

	base    round // the fields that no task changes
	control *gpu.Control
	reports []report // by played rank
	stamps  []uint64

	loaded *program // at base.Program
}

const (
	mostSamples = 1 << 13
	ncclThreads = 512 // the bound of the kernel in device/nccl_library.cu
)

func openKernels(s site) (Engine, error) {
	k := &kernels{site: s}
	err := gpu.Agree(k.job, k.start())
	if err == nil && k.nccl != nil {
		err = k.nccl.Join(k.job, k.context, k.device.Ordinal)
	} else if err == nil && k.path == gpup2p.GPUToGPU {
		err = k.tryMapping()
	}
	if err != nil && !errors.Is(err, gpu.ErrStuck) {
		err = errors.Join(err, k.free())
	}
	return k, err
}

// start does all that needs no other rank.
func (k *kernels) start() (err error) {
	if k.clock, err = gpu.Clock(k.device); err != nil || len(k.played) == 0 {
		return err
	}
	if k.Method() == gpup2p.NCCL {
		k.function.MostThreads = ncclThreads
		k.nccl, err = gpu.LoadGIN(unsafe.Sizeof(round{}))
		err = cmp.Or(gpu.CheckDepth(k.QueueDepth), err)
	}
	if err == nil {
		err = k.open()
	}
	if err == nil && k.nccl == nil {
		k.function, err = k.loadKernel("collective")
	}
	if err != nil {
		return err
	}
	return k.allocateControl()
}

// timeout is the kernel's. Where other ranks only look on, it is shorter than theirs, so that the
// message comes from the kernel, which knows what it was waiting for.
func (k *kernels) timeout() time.Duration {
	if k.path == gpup2p.OneGPU {
		return k.job.Timeout() * 3 / 4
	}
	return k.job.Timeout()
}

func (*kernels) Refuses(plan.Spec) error { return nil }

func (k *kernels) Lay(spec plan.Spec, skew int) plan.Layout {
	spec.Mapped = k.Method() == gpup2p.Direct
	return spec.Lay(skew)
}

func (k *kernels) Describe(d *kernel.Description, l plan.Layout, _ *gin.Comm) {
	k.describe(d)
	collective.DescribeVariant(&d.Row, l, k.QueueDepth, gin.Effects{Engine: gin.Direct})
	d.Clock, d.MostSamples, d.Collective.KnowsWaiting = &k.clock, mostSamples, true
	if k.nccl != nil {
		d.Row.Engine, d.Row.Provider, d.Sleeps = "nccl", k.nccl.Describe(d.Row.TookEffect), true
	}
}

func (k *kernels) Libraries() map[string]string {
	if k.nccl == nil {
		return nil
	}
	return map[string]string{"nccl": k.nccl.Version}
}

func (k *kernels) Close() (err error) {
	if k.nccl != nil {
		err = k.nccl.Close(false)
	} else if k.path == gpup2p.GPUToGPU {
		err = k.arena.UnmapPeers(k.job)
	}
	if err != nil {
		return err
	}
	return k.free()
}

func (k *kernels) free() (err error) {
	if k.nccl != nil {
		err = k.nccl.Close(true)
	}
	if k.context != nil {
		err = errors.Join(err, k.arena.Close(), k.control.Close(), k.context.Close())
	}
	return err
}
