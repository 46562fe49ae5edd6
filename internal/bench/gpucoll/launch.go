package gpucoll

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/sys/failure"
)

// launcher is the Call of a rank that runs kernels.
type launcher struct {
	*kernels
	program         *program
	lane            kernel.Lane
	calls, barriers uint64 // since Reset
	track           []int64
}

// idleRank is the Call of a rank whose kernel rank 0 launches.
type idleRank struct{ *site }

func (idleRank) Reset() error                          { return nil }
func (idleRank) Once() error                           { return nil }
func (idleRank) Time(kernel.Round, *kernel.Laps) error { return nil }
func (idleRank) CheckSignals() error                   { return nil }

func (k *kernels) Bind(lane kernel.Lane, task collective.Task) (collective.Call, error) {
	if !k.Launches() {
		return idleRank{&k.site}, nil
	}
	return &launcher{kernels: k, lane: lane, program: compile(task, k.LocalRanks, k.addressMap)}, nil
}

func (l *launcher) round(purpose uint64) round {
	r := l.program.round(l.base)
	r.Purpose, r.CallsBefore, r.BarriersBefore = purpose, l.calls, l.barriers
	return r
}

// run launches the kernel, and waits for it.
func (l *launcher) run(r round) error {
	blocks, threads := shape(l.program.widest, l.multiprocessors/len(l.LocalRanks), l.function.MostThreads)
	if r.Purpose != runCalls {
		blocks = 1
	}
	if r.Blocks = uint64(blocks); blocks > 1 {
		if err := l.Context.Write(r.Arrivals, make([]byte, len(l.LocalRanks)*arrivalsSpacing)); err != nil {
			return err
		}
	}
	clear(l.reports)
	err := l.Context.Between(func() error {
		if l.GIN != nil {
			return l.GIN.LaunchCollective(unsafe.Pointer(&r), threads)
		}
		return l.Context.Launch(l.function, blocks*len(l.LocalRanks), threads, unsafe.Pointer(&r))
	})
	if err == nil {
		err = l.AwaitKernel(l.lane.Context.Flush)
	}
	if err = errors.Join(err, l.failures()); err != nil {
		l.Control.Abort()
	} else if r.Purpose == runCalls {
		l.calls, l.barriers = l.calls+r.Iterations*r.Calls, l.reports[0].Barriers
	}
	return err
}

// failures has every local rank's, since the one that matters need not be the first.
func (l *launcher) failures() (err error) {
	for i, own := range l.program.plans {
		o := &l.reports[i].Outcome
		if atomic.LoadUint64(&o.Failure) != gpu.WaitSignal {
			continue // it is well, or has been aborted for a reason that the host has
		}
		var origin string
		if signal := int(o.Offset) - own.Signals(); signal < 0 {
			origin = fmt.Sprintf("it comes from rank %d", senders(own)[o.Offset])
		} else {
			origin = fmt.Sprintf("it comes from rank %d, in a barrier", senders(barrierLayout(own.Ranks).Plan(own.Rank))[signal])
		}
		err = errors.Join(err, fmt.Errorf("on the GPU, as rank %d: %w; %s", own.Rank, o.Explain(l.KernelTimeout()), origin))
	}
	return err
}

func (l *launcher) Reset() error {
	l.calls, l.barriers = 0, 0
	if err := l.load(l.program); err != nil {
		return err
	}
	return l.run(l.round(resetSignals))
}

func (l *launcher) Once() error {
	r := l.round(runCalls)
	r.Iterations, r.Batch, r.Calls, r.Blocking, r.Touch = 1, 1, 1, uint64(collective.BackToBack), 0
	return l.run(r)
}

func (l *launcher) Time(timed kernel.Round, laps *kernel.Laps) (err error) {
	r := l.round(runCalls)
	r.Iterations, r.Batch = uint64(timed.Iterations), uint64(timed.Batch)
	if err = l.run(r); err == nil {
		laps.OuterNs, err = l.Context.ElapsedNs()
	}
	if err != nil {
		return err
	}
	return errors.Join(l.collect(laps), l.CheckGuards())
}

// collect gives the laps of the slowest local rank.
func (l *launcher) collect(laps *kernel.Laps) error {
	var track []int64
	longest := int64(-1)
	for i := range l.reports {
		o := &l.reports[i].Outcome
		err := l.Context.Read(cuda.Bytes(l.stamps[:o.Stamps]), l.base.Stamps+cuda.Address(8*i*len(l.stamps)))
		if err == nil {
			track, err = o.Track(track[:0], l.stamps, o.StartNs)
		}
		if err != nil {
			return err
		}
		if took := track[len(track)-1] - track[0]; took > longest {
			longest, laps.Waited, l.track = took, o.Picoseconds(l.reports[i].WaitedCycles), append(l.track[:0], track...)
		}
	}
	laps.Tracks = append(laps.Tracks, l.track)
	return nil
}

func (l *launcher) CheckSignals() error {
	if err := l.run(l.round(readSignals)); err != nil {
		return err
	}
	for i, own := range l.program.plans {
		inboxes := make([]inbox, l.program.ownInboxes[i])
		if err := l.Context.Read(cuda.Bytes(inboxes), l.base.Program+cuda.Address(l.program.localRanks[i].Inboxes)); err != nil {
			return err
		}
		totals := own.Totals(int(l.calls))
		for _, got := range inboxes {
			if got.Seen != totals[got.Signal] {
				return failure.WrongDataf("on the GPU, as rank %d: wrong count of signal %d: expected %d, actual %d", own.Rank, got.Signal, totals[got.Signal], got.Seen)
			}
		}
	}
	return nil
}
