package collective

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/coll"
	"github.com/ginbench/ginbench/internal/cuda"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/rig"
	"github.com/ginbench/ginbench/internal/kernel"
	"github.com/ginbench/ginbench/internal/plan"
	"github.com/ginbench/ginbench/internal/sys"
)

// kernels is the Engine that executes plans on the GPU, over mapped memory or NCCL's GIN.
type kernels struct {
	site
	geography
	clock    sys.Clock
	function cuda.Function
	nccl     *rig.GIN
	imported int // the context's mark before the peers' windows were mapped

	base    round // the fields that no task changes
	control *sys.Segment
	reports []report // by played rank
	stamps  []uint64

	// Calls take turns with the memory at base.Program.
	programRoom int
	loaded      *program
}

const (
	mostSamples = 1 << 13
	ncclThreads = 512 // the bound of the kernel in device/nccl_library.cu
)

func openKernels(s site) (Engine, error) {
	k := &kernels{site: s}
	err := rig.Agree(k.job, k.start())
	if err == nil && k.nccl != nil {
		err = k.nccl.Join(k.job, k.context, k.device.Ordinal)
	} else if err == nil && k.path == gpu.GPUToGPU {
		err = k.tryMapping()
	}
	if err != nil && !errors.Is(err, rig.ErrStuck) {
		err = errors.Join(err, k.free())
	}
	return k, err
}

// start does all that needs no other rank.
func (k *kernels) start() (err error) {
	if k.clock, err = rig.Clock(k.device); err != nil || len(k.played) == 0 {
		return err
	}
	if k.Method() == gpu.NCCL {
		k.function.MostThreads = ncclThreads
		k.nccl, err = rig.LoadGIN(unsafe.Sizeof(round{}))
		err = cmp.Or(rig.CheckDepth(k.QueueDepth), err)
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
	if k.path == gpu.OneGPU {
		return k.job.Timeout() * 3 / 4
	}
	return k.job.Timeout()
}

// allocateControl puts the abort word and the reports in pinned memory.
func (k *kernels) allocateControl() (err error) {
	const reportsAt = 128
	players := len(k.played)
	if k.control, err = sys.NewSegment(reportsAt + players*int(unsafe.Sizeof(report{}))); err != nil {
		return err
	}
	k.reports, k.stamps = unsafe.Slice((*report)(unsafe.Pointer(&k.control.Bytes[reportsAt])), players), make([]uint64, mostSamples+1)
	pinned, err := k.context.Pin(k.control.Bytes)
	if err != nil {
		return err
	}
	onDevice, err := k.context.Allocate(players * (arrivalsSpacing + 8*len(k.stamps)))
	k.base = round{Abort: pinned, Reports: pinned + reportsAt, Arrivals: onDevice, Stamps: onDevice + cuda.Address(players*arrivalsSpacing),
		TimeoutNs: uint64(k.timeout()), StampsPerPlayer: uint64(len(k.stamps))}
	return err
}

func (k *kernels) abort() { atomic.StoreUint64(sys.Word(k.control.Bytes, 0), 1) }

// tryMapping finds out whether the GPUs reach each other, while another method can still be chosen.
func (k *kernels) tryMapping() error {
	before := k.context.Mark()
	err := k.mapWindows(rig.WholeBlocks(1))
	return cmp.Or(err, k.unmapWindows(), k.context.Rewind(before))
}

func (k *kernels) mapWindows(bytes int) (err error) {
	var exported cuda.IPCHandle
	own := k.job.Rank()
	if k.windows[own], err = k.context.Allocate(bytes); err == nil {
		exported, err = k.context.Export(k.windows[own])
	}
	k.imported = k.context.Mark()
	handles, err := rig.Share(k.job, exported, err)
	if err != nil {
		return err
	}
	for rank, handle := range handles {
		if rank != own && err == nil {
			k.windows[rank], err = rig.Import(k.context, handle)
		}
	}
	return rig.Agree(k.job, err)
}

// unmapWindows is collective: memory may be freed only once every peer has unmapped it.
func (k *kernels) unmapWindows() error { return rig.Agree(k.job, k.context.Rewind(k.imported)) }

func (k *kernels) Reserve(layouts []plan.Layout) (err error) {
	const page = 4096
	barrier := barrierLayout(k.job.Size())
	k.barrierAt = (most(layouts, plan.Layout.WindowBytes) + page - 1) / page * page
	bytes := rig.WholeBlocks(k.barrierAt + barrier.WindowBytes())
	if err := k.checkMemory(bytes); err != nil || len(k.played) == 0 {
		return err
	}
	switch {
	case k.nccl != nil:
		k.windows[k.job.Rank()], err = k.nccl.Connect(rig.Resources{WindowBytes: bytes, Contexts: 1, Depth: k.QueueDepth,
			Signals: max(1, most(layouts, plan.Layout.Signals)+barrier.Signals())})
	case k.path == gpu.GPUToGPU:
		err = k.mapWindows(bytes)
	default:
		k.windows[0], err = k.context.Allocate(bytes * len(k.played))
		for rank := range k.windows {
			k.windows[rank] = k.windows[0] + cuda.Address(rank*bytes)
		}
	}
	k.base.Window = k.windows[k.job.Rank()]
	for _, window := range k.windows {
		k.distances = append(k.distances, uint64(window-k.base.Window))
	}
	return err
}

func (*kernels) Refuses(plan.Spec) error { return nil }

func (k *kernels) Lay(spec plan.Spec, skew int) plan.Layout {
	spec.Mapped = k.Method() == gpu.Direct
	return spec.Lay(skew)
}

func (k *kernels) Describe(d *kernel.Description, l plan.Layout, _ *gin.Comm) {
	k.describe(d)
	coll.DescribeVariant(&d.Row, l, k.QueueDepth, gin.Effects{Engine: gin.Direct})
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
	} else if k.path == gpu.GPUToGPU {
		err = k.unmapWindows()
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
		err = errors.Join(err, k.context.Close())
	}
	if k.control != nil {
		err = errors.Join(err, k.control.Close())
	}
	return err
}
