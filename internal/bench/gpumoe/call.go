package gpumoe

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/moe"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/sys/failure"
)

// call is a moe.Call. On a rank whose kernel rank 0 launches, it holds no memory and does nothing.
type call struct {
	*Engine
	layout moe.Layout
	lane   kernel.Lane
	base   launch
	stamps []uint64
	track  []int64
}

// Bind implements moe.Engine.
func (e *Engine) Bind(lane kernel.Lane, t moe.Task) (moe.Call, error) {
	c := &call{Engine: e, layout: t.Layout, lane: lane, base: launchOf(t), stamps: make([]uint64, t.Iterations)}
	if l := &c.base; e.Launches() {
		l.FirstRank, l.Window, l.WindowPitch = e.Job.Rank(), e.windows[e.Job.Rank()], e.pitch
		l.Reports, l.Abort, l.TimeoutNs = e.Control.Outcomes.Address, e.Control.AbortWord.Address, e.KernelTimeout().Nanoseconds()
		l.Depth, l.MapsPeers, l.HasAtomics = e.depth, bit(len(e.mapped) > 0), bit(e.hasAtomics)
		// A block without a peer or a row would only make the grid barrier slower.
		l.Blocks = min(e.mostBlocks, max(t.Ranks, t.Tokens*t.TopK))
	}
	return c, nil
}

func (c *call) HeldRanks() []int           { return c.LocalRanks }
func (c *call) ReturnedAt(_, slot int) int { return c.layout.ReturnedAt(slot) }

func (c *call) Write(rank, offset int, data []byte) error {
	return c.Context.Write(c.windows[rank]+cuda.Address(offset), data)
}

func (c *call) Read(rank, offset int, into []byte) error {
	return c.Context.Read(into, c.windows[rank]+cuda.Address(offset))
}

func (c *call) Reset() error {
	for _, rank := range c.LocalRanks {
		if err := c.base.reset(c, rank, c.windows); err != nil {
			return err
		}
	}
	if c.GIN == nil {
		return nil
	}
	return c.run(resetSignals, 0)
}

func (c *call) CheckSignals() error { return c.run(checkSignals, 0) }

func (c *call) Time(r kernel.Round, laps *kernel.Laps) error {
	if err := c.run(runIterations, r.Iterations); err != nil || !c.Launches() {
		return err
	}
	if err := errors.Join(c.collect(r, laps), c.Control.CheckGuards()); err != nil || c.Arena == nil {
		return err
	}
	return c.Arena.CheckGuards()
}

// run launches the kernel, and waits for it.
func (c *call) run(purpose, iterations int) (err error) {
	if !c.Launches() {
		return nil
	}
	l := c.base
	l.Purpose, l.Iterations = purpose, iterations
	clear(c.reports)
	if c.GIN != nil {
		err = c.GIN.LaunchMoE(unsafe.Pointer(&l), c.function.MostThreads)
	} else {
		err = c.Context.Launch(c.function, l.Blocks*len(c.LocalRanks), c.function.MostThreads, unsafe.Pointer(&l))
	}
	if err == nil {
		err = c.AwaitKernel(c.lane.Context.Flush)
	}
	if err = errors.Join(err, l.failures(c.reports, c.KernelTimeout())); err != nil {
		c.Control.Abort()
	}
	return err
}

// failures has the first few of the blocks', since the one that matters need not be the very first.
func (l *launch) failures(reports []report, timeout fmt.Stringer) error {
	const most = 8
	var all []error
	for block := range reports {
		if err := explain(&reports[block].Outcome, timeout); err != nil {
			all = append(all, fmt.Errorf("on the GPU, as rank %d: %w", l.FirstRank+block/l.Blocks, err))
		}
	}
	if len(all) > most {
		all = append(all[:most], fmt.Errorf("and %d more blocks failed", len(all)-most))
	}
	return errors.Join(all...)
}

func explain(o *gpu.Outcome, timeout fmt.Stringer) error {
	code := atomic.LoadUint64(&o.Failure)
	if code == gpu.NoFailure || code == gpu.Aborted { // for which the host has the reason
		return nil
	}
	sender, phase, kind := o.Offset/signalsOfASender, moe.Phase(o.Offset/2%2), [2]string{"count", "arrivals"}[o.Offset%2]
	switch {
	case code == gpu.WaitSignal:
		return fmt.Errorf("no progress for %v waiting for the %s of the %s of rank %d: expected %d, saw %d", timeout, kind, phase, sender, o.Expected, o.Seen)
	case code == gpu.WrongSignals:
		return failure.WrongDataf("wrong signals from the %s of rank %d: its %s came to %d, and should to %d", phase, sender, kind, o.Seen, o.Expected)
	case code == gpu.WrongData:
		return failure.WrongDataf("wrong data: one of the %d messages that rank %d signalled has no valid header", o.Seen, sender)
	case phase == moe.Dispatch:
		return failure.WrongDataf("wrong data: rank %d signalled %d tokens, and has at most %d", sender, o.Seen, o.Expected)
	}
	return failure.WrongDataf("wrong data: rank %d returned %d rows of the %d that are due", sender, o.Seen, o.Expected)
}

// collect gives the laps of the slowest local rank.
func (c *call) collect(r kernel.Round, laps *kernel.Laps) error {
	var track []int64
	longest, stamps := int64(-1), c.stamps[:r.Iterations+1]
	for i, rank := range c.LocalRanks {
		first := &c.reports[i*c.base.Blocks]
		if first.Outcome.Stamps != uint64(len(stamps)) {
			return fmt.Errorf("on the GPU, as rank %d: the kernel was told to stop", rank)
		}
		err := c.Read(rank, c.base.Stamps, cuda.Bytes(stamps))
		if err == nil {
			track, err = first.Outcome.Track(track[:0], stamps, first.Outcome.StartNs)
		}
		if err != nil {
			return err
		}
		if took := track[len(track)-1] - track[0]; took > longest {
			longest, laps.Waited, c.track = took, first.Outcome.Picoseconds(first.WaitedCycles), append(c.track[:0], track...)
		}
	}
	laps.Tracks = append(laps.Tracks, c.track)
	return nil
}
