package gpucoll

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// library is the Engine that calls NCCL's own collectives.
type library struct {
	site
	nccl         *libnccl
	comm         uintptr
	registration uintptr // NCCL's handle, or 0
	noFloat8     error

	spare, stage cuda.Address // for a barrier's element, and for what NCCL cannot do in place
	events       []cuda.Event
	toucher      cuda.Function

	abandonment sync.Once
	cause       error
}

const mostEventSamples = 1 << 9

// eventClock has CUDA's documented resolution. The cost of an event is an estimate.
var eventClock = sys.Clock{Source: "cuda_event", NsPerTick: 1, CostNs: 1000, ResolutionNs: 500}

func openLibrary(s site) (Engine, error) {
	l := &library{site: s}
	var err error
	if l.nccl, err = loadLibnccl(); err == nil {
		err = l.nccl.canRegister(l.request.Registration)
	}
	if err = gpu.Agree(l.job, err); err != nil {
		return nil, err
	}
	if l.noFloat8, err = fabric.AbsentAnywhere(l.job, l.lacksFloat8()); err != nil {
		return nil, err
	}
	bytes, err := gpu.ShareID(l.job, l.Context, func(id *[128]byte) error { return l.nccl.check("ncclGetUniqueId", l.nccl.getUniqueID(id)) })
	if err != nil {
		return nil, err
	}
	var id [1]uniqueID
	copy(cuda.Bytes(id[:]), bytes[:])
	return l, gpu.Together(l.job, l.Context, func() error {
		n, ranks, rank := l.nccl, int32(l.job.Size()), int32(l.job.Rank())
		if n.initRankConfig == nil {
			return n.check("ncclCommInitRank", n.initRank(&l.comm, ranks, id[0], rank))
		}
		return n.check("ncclCommInitRankConfig", n.initRankConfig(&l.comm, ranks, id[0], rank, newCommConfig(l.request.MostPeers)))
	})
}

func (l *library) Reserve(layouts []plan.Layout) error {
	const spareBytes = 4
	parts := []gpu.Part{{Name: "the barrier's element", Bytes: spareBytes, Address: &l.spare},
		{Name: "the copy of the input", Bytes: max(1, most(layouts, stagedBytes)), Address: &l.stage}}
	windowBytes, ncclBytes := max(1, most(layouts, plan.Layout.WindowBytes)), 0
	if l.nccl.memAlloc != nil {
		ncclBytes = gpu.WholeBlocks(windowBytes)
	} else {
		parts = append(parts, l.windowPart(l.job.Rank(), windowBytes))
	}
	err := l.AllocateArena(parts, 0, ncclBytes)
	if err == nil && ncclBytes > 0 {
		err = l.allocateWindow(ncclBytes)
	}
	if err != nil {
		return err
	}
	l.events = make([]cuda.Event, mostEventSamples+1)
	for i := 0; i < len(l.events) && err == nil; i++ {
		l.events[i], err = l.Context.NewEvent()
	}
	return gpu.Agree(l.job, err)
}

func powerOfTwo(number int) bool { return number&(number-1) == 0 }

// lacksFloat8 says why this rank's NCCL cannot reduce the 8-bit floats, if it cannot.
func (l *library) lacksFloat8() error {
	const hopper = 9
	if major, err := l.Device.ComputeMajor(); err != nil {
		return err
	} else if major < hopper || l.nccl.code < withFloat8 {
		return fmt.Errorf("that needs NCCL %s and compute capability %d, not %s and %d", gpu.NCCLVersion(withFloat8), hopper, l.nccl.version, major)
	}
	return nil
}

// CanPremultiply implements collective.Premultiplier.
func (l *library) CanPremultiply() bool { return l.nccl.createPreMulSum != nil }

func (l *library) Refuses(spec plan.Spec) error {
	if spec.Type.IsFloat8() && l.noFloat8 != nil {
		return fmt.Errorf("NCCL cannot take %s here: %w", reduce.TypeNames[spec.Type], l.noFloat8)
	}
	if spec.Kind == plan.Hypercube && !powerOfTwo(spec.Ranks) {
		return fmt.Errorf("hypercube on NCCL's own calls needs a power of two of ranks, not %d", spec.Ranks)
	}
	return nil
}

// Slack implements collective.Rounder. NCCL multiplies each term of a floating average by the reciprocal of
// the number of ranks. That number, the products and each sum are rounded, unless it is a power of two.
func (*library) Slack(spec plan.Spec) int {
	if spec.Op == reduce.Avg && spec.Type >= reduce.Half && !powerOfTwo(spec.Ranks) {
		return spec.Ranks + 1
	}
	return 0
}

func (*library) Lay(spec plan.Spec, skew int) plan.Layout { return spec.LayBuffers(skew) }

func (l *library) Describe(d *kernel.Description, layout plan.Layout, _ kernel.Lane) {
	l.describe(d)
	collective.DescribeLibrary(d, layout, string(l.Method))
	d.Timer.Clock, d.Timer.MaxSamples, d.Timer.Sleeps = &eventClock, mostEventSamples, true // it yields to NCCL's threads
	d.Row.Options.Registration = l.request.Registration.Name()
	if l.request.Unsampled {
		d.Sampling = kernel.MeanOnly
	}
	if launches := l.request.GraphLaunches; launches > 0 {
		d.Row.Engine, d.Row.Options.GraphLaunches = "graph", launches
		d.Legs, d.Sampling = d.Legs*launches, kernel.MeanOnly
	}
}

func (l *library) Libraries() map[string]string { return map[string]string{"nccl": l.nccl.version} }

// abandon ends NCCL's kernels, and returns the first cause that was given.
func (l *library) abandon(cause error) error {
	l.abandonment.Do(func() {
		const grace = 2 * time.Second // ncclCommAbort can hang too
		l.cause = errors.Join(cause, gpu.Within(grace, l.Context, func() error { return l.nccl.check("ncclCommAbort", l.nccl.abort(l.comm)) }))
	})
	return l.cause
}

// enqueue makes calls of NCCL, which block while it connects or the stream is full. They stay on the
// measuring thread, so it is a timer that gives up on them.
func (l *library) enqueue(calls func() error) error {
	if timeout := l.job.Timeout(); timeout > 0 {
		defer time.AfterFunc(timeout, func() {
			_ = l.job.Abort(l.abandon(fmt.Errorf("%w within %v; NCCL_DEBUG=INFO shows where it is", gpu.ErrStuck, timeout)))
		}).Stop()
	}
	if err := l.Context.Do(calls); err != nil {
		return l.abandon(err)
	}
	return nil
}

func (l *library) await() error {
	err := gpu.Await(l.Context, l.job.Timeout(), func() error {
		var found status
		err := l.nccl.check("ncclCommGetAsyncError", l.nccl.asyncError(l.comm, &found))
		return errors.Join(err, l.nccl.check("NCCL failed in the background", found), l.job.Err())
	}, sys.Yield)
	if errors.Is(err, gpu.ErrOverdue) {
		err = fmt.Errorf("in NCCL: %w", err)
	}
	if err != nil {
		return l.abandon(err)
	}
	return nil
}

func (l *library) Close() error {
	destroy := func() error { return l.nccl.check("ncclCommDestroy", l.nccl.destroy(l.comm)) }
	if err := gpu.Together(l.job, l.Context, func() error { return inTurn(l.deregister, destroy, l.freeWindow) }); err != nil {
		return err
	}
	return l.Session.Close()
}
