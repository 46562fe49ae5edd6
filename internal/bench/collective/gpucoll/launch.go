package gpucoll

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/sys/failure"
)

// call is the Call of a rank that runs kernels.
type call struct {
	*kernels
	program         *program
	lane            kernel.Lane
	calls, barriers uint64 // since Reset
}

// idleRank is the Call of a rank whose kernel rank 0 launches.
type idleRank struct{ kernel.Memory }

func (idleRank) Reset() error                          { return nil }
func (idleRank) Once() error                           { return nil }
func (idleRank) Time(kernel.Round, *kernel.Laps) error { return nil }
func (idleRank) CheckSignals() error                   { return nil }

func (k *kernels) Bind(lane kernel.Lane, task collective.Task) (collective.Call, error) {
	if !k.Launches() {
		return idleRank{k}, nil
	}
	return &call{kernels: k, lane: lane, program: compile(task, k.LocalRanks, k.addressMap)}, nil
}

func (c *call) round(purpose uint64) round {
	r := c.program.round(c.base)
	r.Purpose, r.CallsBefore, r.BarriersBefore = purpose, c.calls, c.barriers
	return r
}

// run launches the kernel, and waits for it.
func (c *call) run(r round) error {
	resident := c.multiprocessors / len(c.LocalRanks)
	blocks, threads := shape(c.program.widest, min(resident, cmp.Or(c.options.MaxBlocks, resident)), c.kernel.MaxThreads)
	if r.Purpose != runCalls {
		blocks = 1
	}
	r.Blocks = uint64(blocks)
	if blocks > 1 {
		if err := c.ToDevice(r.Arrivals, make([]byte, len(c.LocalRanks)*arrivalsSpacing)); err != nil {
			return err
		}
	}
	err := c.Run(gpu.Launch{Kernel: c.kernel, Blocks: blocks * len(c.LocalRanks), Threads: threads, Argument: unsafe.Pointer(&r), Timed: true,
		Progress: c.lane.Context.Flush, Explain: c.explain})
	if err == nil && r.Purpose == runCalls {
		c.calls, c.barriers = c.calls+r.Iterations*r.Calls, c.Reports[0].Barriers
	}
	return err
}

func (c *call) explain(localRank int) error {
	own, o := c.program.plans[localRank], &c.Reports[localRank].Outcome
	err := fmt.Errorf("on the GPU, as rank %d: %w", own.Rank, o.Explain(c.KernelTimeout()))
	switch signal := int(o.Offset) - own.Signals(); {
	case o.Failure != gpu.WaitSignal:
		return err
	case signal < 0:
		return fmt.Errorf("%w; rank %d should have sent it", err, senders(own)[o.Offset])
	default:
		return fmt.Errorf("%w; rank %d should have sent it, in a barrier", err, senders(barrierLayout(own.Spec).Plan(own.Rank))[signal])
	}
}

func (c *call) Reset() error {
	c.calls, c.barriers = 0, 0
	if err := c.load(c.program); err != nil {
		return err
	}
	return c.run(c.round(resetSignals))
}

func (c *call) Once() error {
	r := c.round(runCalls)
	r.Iterations, r.Batch, r.Calls, r.Blocking, r.Touch = 1, 1, 1, uint64(collective.BackToBack), 0
	return c.run(r)
}

func (c *call) Time(timed kernel.Round, laps *kernel.Laps) (err error) {
	r := c.round(runCalls)
	r.Iterations, r.Batch = uint64(timed.Iterations), uint64(timed.Batch)
	if err = c.run(r); err == nil {
		laps.OuterNs, err = c.ElapsedNs()
	}
	if err != nil {
		return err
	}
	track, slowest, err := c.Slowest(1, c.base.Stamps, 8*(maxSamples+1))
	if err == nil {
		laps.Tracks = append(laps.Tracks, track)
		laps.AddWaiting(slowest.Outcome.Picoseconds(slowest.WaitedCycles))
	}
	return errors.Join(err, c.CheckGuards())
}

func (c *call) CheckSignals() error {
	if err := c.run(c.round(readSignals)); err != nil {
		return err
	}
	for i, own := range c.program.plans {
		inboxes := make([]inbox, c.program.ownInboxes[i])
		if err := c.ToHost(gpu.Bytes(inboxes), c.base.Program+gpu.Address(c.program.localRanks[i].Inboxes)); err != nil {
			return err
		}
		totals := own.Totals(int(c.calls))
		for _, got := range inboxes {
			if got.Seen != totals[got.Signal] {
				return failure.WrongDataf("on the GPU, as rank %d: wrong count of signal %d: expected %d, actual %d", own.Rank, got.Signal, totals[got.Signal], got.Seen)
			}
		}
	}
	return nil
}
