package gpup2p

import (
	"fmt"
	"unsafe"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/gpu"
)

// gpuLane is a lane of a rank that runs kernels. The first lane launches for them all.
type gpuLane struct {
	benchmark
	lane   kernel.Lane
	size   int
	server *server // with the proxy engine
}

func (l *gpuLane) leads() bool { return l.lane.Offset == 0 }

func (l *gpuLane) plan(round kernel.Round) *plan {
	stride, slots := l.spec.Layout(l.size)
	p := &plan{Abort: l.AbortWord, TimeoutNs: uint64(l.KernelTimeout()), Gate: gpu.Bit(l.Path != gpu.GPUToHost),
		Round: round.Number, Iterations: uint64(round.Iterations), Batch: uint64(round.Batch), StampsPerLane: uint64(l.stampsPerLane()),
		Test: testNumbers[l.spec.Test], Op: opOf(l.spec), Bidirectional: gpu.Bit(l.spec.Bidirectional),
		Lanes: uint64(l.config.Contexts), LaneBytes: uint64(l.request.LaneBytes),
		Size: uint64(l.size), Stride: uint64(stride), Slots: uint64(slots), Posts: uint64(l.spec.Posts),
		Depth: uint64(l.config.QueueDepth), FlushEvery: uint64(l.spec.FlushEvery())}
	for i, rank := range l.LocalRanks {
		block := i * l.config.Contexts
		p.Sides[i] = side{Rank: uint64(rank), Window: l.Windows[rank], PeerWindow: l.Windows[1-rank], Rings: l.Rings.Address,
			Stamps: l.stamps + gpu.Address(8*block*l.stampsPerLane()), Outcomes: l.ReportsAt + gpu.Address(block*int(unsafe.Sizeof(gpu.Outcome{})))}
	}
	if l.UsesGIN() && l.spec.SkipCredit {
		p.FlushEvery = max(1, p.Depth/2/uint64(ncclEntries(l.spec, l.size)))
	}
	if l.role == unsampled {
		p.Batch = 0
	}
	return p
}

// start launches a kernel, and leaves the reports as they are: the one that verifies reads those of the timed one.
func (l *gpuLane) start(key gpu.KernelKey, round kernel.Round) (gpu.Launch, error) {
	launch := gpu.Launch{Kernel: l.kernels[key], Blocks: len(l.Reports), Threads: l.spec.Posts, Argument: unsafe.Pointer(l.plan(round)),
		Timed: key != prepareKernel && key != verifyKernel, Progress: l.lane.Context.Flush, Explain: l.explain}
	switch together := key.Flags&flagTogether != 0; {
	case !launch.Timed || together && l.size > loneCopyBytes:
		launch.Threads = launch.Kernel.MaxThreads
	case together, l.spec.SeveralPuts():
		launch.Threads = 1
	case launch.Threads > launch.Kernel.MaxThreads:
		return launch, fmt.Errorf("-t %d is more than the %d threads of a block", launch.Threads, launch.Kernel.MaxThreads)
	}
	return launch, l.Start(launch)
}

func (s *Backend) explain(block int) error {
	return fmt.Errorf("on the GPU, as rank %d, in block %d: %w", s.LocalRanks[block/s.config.Contexts], block%s.config.Contexts,
		s.Reports[block].Explain(s.KernelTimeout()))
}

// complete runs a kernel that waits for no other.
func (l *gpuLane) complete(key gpu.KernelKey, round kernel.Round) error {
	launch, err := l.start(key, round)
	if err != nil {
		return err
	}
	return l.Wait(launch)
}

func (l *gpuLane) Prepare(round kernel.Round) error {
	if l.Method == gpu.Proxy {
		if l.server == nil {
			l.server = newServer(l.Backend, l.lane)
		}
		l.server.reset()
	}
	if !l.leads() {
		return nil
	}
	clear(l.Reports)
	if err := l.checkLimitsOfNCCL(round); err != nil {
		return err
	}
	return l.complete(prepareKernel, round)
}

func (l *gpuLane) checkLimitsOfNCCL(round kernel.Round) error {
	if !l.UsesGIN() {
		return nil
	}
	if l.spec.Op.Signals() || l.spec.Op == p2p.PutCounter || l.spec.StrictOrder {
		const untimedExchanges = 2
		if err := l.GIN.CheckCount((round.Iterations + untimedExchanges) * l.spec.Posts); err != nil {
			return err
		}
	}
	return checkNCCLDepth(l.spec, l.size)
}

func (l *gpuLane) Run(round kernel.Round, laps *kernel.Laps) error {
	if !l.leads() {
		return l.serve()
	}
	key := l.timedKernel(l.spec, l.size)
	if l.role == bare {
		key = bareKernel
	}
	launch, err := l.start(key, round)
	if err != nil {
		return err
	}
	if err := l.serve(); err != nil {
		return err
	}
	if err := l.Wait(launch); err != nil {
		return err
	}
	if laps.OuterNs, err = l.ElapsedNs(); err != nil {
		return err
	}
	laps.Tracks, err = l.Tracks(laps.Tracks, l.stamps, l.stampsPerLane())
	return err
}

// serve is the proxy's work, with the GPU current: a library that moves device memory calls the driver from this thread.
func (l *gpuLane) serve() error {
	if l.server == nil {
		return nil
	}
	return l.AbortOn(l.Do(func() error { return l.server.serve(l.leads()) }))
}

func (l *gpuLane) Verify(round kernel.Round) error {
	if !l.leads() {
		return nil
	}
	if err := l.CheckGuards(); err != nil { // first, since a stray write would explain wrong data
		return err
	}
	return l.complete(verifyKernel, round)
}
