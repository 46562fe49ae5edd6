package gpucoll

import (
	"fmt"

	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/gpu"
)

// LibraryOptions say how NCCL's own collectives are called and timed.
type LibraryOptions struct {
	gpu.CommOptions
	GraphLaunches int // 0 for no graph
	// MeanOnly leaves out the events between calls, each of which holds up the stream.
	MeanOnly bool
}

// library is the Engine that calls NCCL's own collectives.
type library struct {
	*gpu.Comm
	options         LibraryOptions
	multiprocessors int
	stage           gpu.Address  // for what NCCL cannot do in place
	toucher         []gpu.Kernel // once it is loaded
}

// OpenLibrary sets NCCL's own collectives up in a session. It is collective.
func OpenLibrary(s *gpu.Session, options LibraryOptions) (_ collective.Engine, err error) {
	l := &library{options: options}
	if l.multiprocessors, err = s.Multiprocessors(); err != nil {
		return nil, err
	}
	l.Comm, err = s.OpenComm(options.CommOptions)
	return l, err
}

func (*library) HostWindowBytes(plan.Layout) int { return 0 }

func (l *library) Reserve(layouts []plan.Layout) error {
	stage := gpu.Part{Name: "the copy of the input", Bytes: max(1, greatest(layouts, stagedBytes)), Address: &l.stage}
	if err := l.Comm.Reserve(stage, max(1, greatest(layouts, plan.Layout.WindowBytes))); err != nil {
		return err
	}
	// NCCL connects an algorithm when it first takes it, and takes others for long arrays than for short ones.
	call := func(layout plan.Layout) func() error {
		return l.newCall(kernel.Lane{Rank: l.Job.Rank()}, collective.Task{Layout: layout}).post
	}
	return l.Connect(func() error { return gpu.InTurn(call(layouts[0]), call(layouts[len(layouts)-1])) })
}

func powerOfTwo(number int) bool { return number&(number-1) == 0 }

func (l *library) Refuses(spec plan.Spec) error {
	if spec.Type.IsFloat8() && l.NoFloat8 != nil {
		return fmt.Errorf("NCCL cannot take %s here: %w", reduce.TypeNames[spec.Type], l.NoFloat8)
	}
	if spec.Kind == plan.Hypercube && !powerOfTwo(spec.Ranks) {
		return fmt.Errorf("hypercube on NCCL's own calls needs a number of ranks that is a power of two, not %d", spec.Ranks)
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

func (l *library) Describe(d *kernel.Description, _ plan.Layout, _ kernel.Lane) {
	l.Session.Describe(&d.Row)
	collective.DescribeLibrary(d)
	d.DeviceClock, d.MaxSamples = &gpu.EventClock, gpu.MaxEventSamples
	d.Row.Options.Registration, d.Row.Options.CTAPolicy = l.options.Registration.Name(), l.options.CTAPolicy
	d.Complete = addCPUTime
	if l.options.MeanOnly || l.options.GraphLaunches > 0 {
		d.Sampling, d.MeanOnly = kernel.Iterations, true
	}
	if launches := l.options.GraphLaunches; launches > 0 {
		d.Row.Engine, d.Row.Options.GraphLaunches = "graph", launches
		d.Legs *= launches
	}
}
