package gpucoll

import (
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/gpu"
)

// programRoom holds some ten thousand steps. A longer program is allocated by itself.
const programRoom = 3 << 19

func (k *kernels) Reserve(layouts []plan.Layout) (err error) {
	const page = 4096
	own, barrier := k.Job.Rank(), barrierLayout(layouts[0].Spec)
	k.barrierAt = (greatest(layouts, plan.Layout.WindowBytes) + page - 1) / page * page
	windowBytes, ncclBytes := max(1, k.barrierAt+barrier.WindowBytes()), 0
	parts := []gpu.Part{{Name: "the stamps", Bytes: 8 * len(k.LocalRanks) * (maxSamples + 1), Address: &k.base.Stamps},
		{Name: "the counts of arrivals", Bytes: len(k.LocalRanks) * arrivalsSpacing, Address: &k.base.Arrivals}}
	if k.GIN != nil {
		ncclBytes = gpu.WholeBlocks(windowBytes)
	} else {
		for _, rank := range k.LocalRanks {
			parts = append(parts, k.WindowPart(rank, windowBytes))
		}
	}
	if err := k.AllocateArena(parts, programRoom, ncclBytes); err != nil || !k.Launches() {
		return err
	}
	if k.GIN != nil {
		err = k.connect(layouts, ncclBytes, barrier.Signals())
	} else {
		err = k.MapWindows()
	}
	if err != nil {
		return err
	}
	k.base.Window = k.Windows[own]
	for _, window := range k.Windows {
		k.distances = append(k.distances, uint64(window-k.base.Window))
	}
	return nil
}

// connect makes NCCL's window, and finds those of the team. It is collective.
func (k *kernels) connect(layouts []plan.Layout, windowBytes, barrierSignals int) error {
	err := k.GIN.Connect(gpu.Resources{WindowBytes: windowBytes, Contexts: max(1, greatest(layouts, contexts)), Depth: k.options.QueueDepth,
		Signals: max(1, greatest(layouts, plan.Layout.Signals)+barrierSignals)})
	if err != nil {
		return err
	}
	if reason := k.GIN.CheckStrongSignals(); reason != nil && slices.ContainsFunc(layouts, func(l plan.Layout) bool { return l.Strong }) {
		return fmt.Errorf("%w; leave out --gin_strong_signal and --variants all", reason)
	}
	return k.loadKernel()
}

// load puts a program in the place of the one before.
func (k *kernels) load(p *program) (err error) {
	if k.loaded == p {
		return nil
	}
	if k.loaded != nil {
		k.loaded, err = nil, k.Arena.Free(k.base.Program)
	}
	if err == nil {
		k.base.Program, err = k.Arena.Allocate("the program", len(p.image))
	}
	if err != nil {
		return err
	}
	k.loaded = p
	return k.ToDevice(k.base.Program, p.image)
}
