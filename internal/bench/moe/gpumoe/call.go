package gpumoe

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/moe"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/sys/failure"
)

// call is a moe.Call. On a rank whose kernel rank 0 launches, it holds no memory and does nothing.
type call struct {
	*Engine
	layout moe.Layout
	lane   kernel.Lane
	base   launch
}

// Bind implements moe.Engine.
func (e *Engine) Bind(lane kernel.Lane, t moe.Task) (moe.Call, error) {
	l := launchOf(t, e.rails())
	l.FirstRank, l.Window, l.WindowPitch = e.Job.Rank(), e.Windows[e.Job.Rank()], e.pitch
	l.Reports, l.Abort, l.TimeoutNs = e.ReportsAt, e.AbortWord, e.KernelTimeout().Nanoseconds()
	l.Depth, l.MapsPeers, l.HasAtomics = e.depth, gpu.Bit(e.TeamSize() > 1), gpu.Bit(e.hasAtomics)
	// A block without a peer or a row would only make the grid barrier slower.
	l.Blocks = min(e.maxBlocks, max(t.Ranks, t.Tokens*t.TopK))
	return &call{Engine: e, layout: t.Layout, lane: lane, base: l}, nil
}

func (c *call) ReturnedAt(_, slot int) int { return c.layout.ReturnedAt(slot) }

func (c *call) Reset() error {
	for _, rank := range c.LocalRanks {
		if err := c.base.reset(c, rank, c.Windows); err != nil {
			return err
		}
	}
	if !c.UsesGIN() {
		return nil
	}
	return c.run(resetSignals, 0)
}

func (c *call) CheckSignals() error { return c.run(checkSignals, 0) }

func (c *call) Time(r kernel.Round, laps *kernel.Laps) error {
	if err := c.run(runIterations, r.Iterations); err != nil || !c.Launches() {
		return err
	}
	track, slowest, err := c.Slowest(c.base.Blocks, c.base.Window+gpu.Address(c.base.Stamps), c.pitch)
	if err == nil && len(track) != r.Iterations+1 {
		err = fmt.Errorf("the GPU kernel took %d clock readings, expected %d", len(track), r.Iterations+1)
	}
	if err == nil {
		laps.Tracks = append(laps.Tracks, track)
		laps.AddWaiting(slowest.Outcome.Picoseconds(slowest.WaitedCycles))
	}
	return errors.Join(err, c.CheckGuards())
}

// run launches the kernel, and waits for it.
func (c *call) run(purpose, iterations int) error {
	if !c.Launches() {
		return nil
	}
	l := c.base
	l.Purpose, l.Iterations = purpose, iterations
	return c.Run(gpu.Launch{Kernel: c.kernel, Blocks: l.Blocks * len(c.LocalRanks), Threads: c.kernel.MaxThreads, Argument: unsafe.Pointer(&l),
		Progress: c.lane.Context.Flush, Explain: func(block int) error {
			return fmt.Errorf("on the GPU, as rank %d: %w", c.LocalRanks[block/l.Blocks], explain(&c.Reports[block].Outcome, c.KernelTimeout()))
		}})
}

func explain(o *gpu.Outcome, timeout fmt.Stringer) error {
	sender, phase, kind := o.Offset/signalsOfASender, moe.Phase(o.Offset/2%2), [2]string{"count", "arrivals"}[o.Offset%2]
	switch code := o.Failure; {
	case code == gpu.WaitSignal:
		return fmt.Errorf("no progress for %v waiting for the %s of the %s of rank %d: expected %d, saw %d", timeout, kind, phase, sender, o.Expected, o.Seen)
	case code == gpu.WrongSignals:
		return failure.WrongDataf("wrong signals from the %s of rank %d: the signal of its %s is %d, expected %d", phase, sender, kind, o.Seen, o.Expected)
	case code == gpu.WrongData:
		return failure.WrongDataf("wrong data: one of the %d messages that rank %d signalled has no valid header", o.Seen, sender)
	case code == gpu.WrongCounter && phase == moe.Dispatch:
		return failure.WrongDataf("wrong data: rank %d signalled %d tokens, and has at most %d", sender, o.Seen, o.Expected)
	case code == gpu.WrongCounter:
		return failure.WrongDataf("wrong data: rank %d returned %d rows of the %d that are due", sender, o.Seen, o.Expected)
	}
	return o.Explain(timeout)
}
