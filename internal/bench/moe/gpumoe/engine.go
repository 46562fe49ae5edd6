// Package gpumoe runs the dispatch and combine of package moe as a GPU kernel, over mapped memory, NCCL's GIN, or both.
//
// One launch runs a round, and a phase ends at a barrier of all the rank's blocks. In mapped memory, the strong variant
// releases each count after such a barrier, and in the weak one each warp adds to a signal after its copy. Where CUDA
// promises no atomics in a peer's memory, the weak variant runs as the strong one. On GIN there is one context.
package gpumoe

import (
	_ "embed" // for the PTX
	"fmt"
	"slices"
	"unsafe"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/moe"
	"github.com/ginbench/ginbench/internal/gpu"
)

//go:embed kernel.ptx.gz
var kernelPTX []byte

// Engine is a moe.Engine on a GPU.
type Engine struct {
	*gpu.Launcher[report] // with a report for each block
	depth                 int
	strong                bool  // some variant needs strong signals
	maxBlocks             int   // of a rank
	mapped                []int // the other ranks whose windows this one loads and stores in
	anyMapped             bool  // by any rank
	hasAtomics            bool  // every rank, in those windows
	kernel                gpu.Kernel
	pitch                 int // between the local ranks' windows
}

// Open sets the engine up in a session. It is collective.
func Open(s *gpu.Session, queueDepth int, strongSignals bool) (*Engine, error) {
	multiprocessors, err := s.Multiprocessors()
	if err != nil {
		return nil, err
	}
	e := &Engine{depth: queueDepth, strong: strongSignals, hasAtomics: true, maxBlocks: max(1, multiprocessors/max(1, len(s.LocalRanks)))}
	if e.Launcher, err = gpu.NewLauncher[report](s, e.maxBlocks*len(s.LocalRanks), 0); err != nil {
		return nil, err
	}
	if e.Method != gpu.NCCL {
		oneTeam := make([]int, e.Job.Size())
		return e, gpu.InTurn(e.TryMapping, func() error { return e.willMap(oneTeam) }, e.loadKernel)
	}
	teams, err := e.JoinTeams(unsafe.Sizeof(launch{}), queueDepth)
	if teams == nil {
		return e, err
	}
	return e, e.willMap(teams)
}

// loadKernel must on NCCL follow Connect, which shows the back end.
func (e *Engine) loadKernel() (err error) {
	e.kernel, err = e.CompileOne(kernelPTX, "dispatch_and_combine", gpu.MoEKernel)
	return err
}

// willMap takes the other ranks of this one's team for mapped. It is collective.
func (e *Engine) willMap(teams []int) (err error) {
	type finding struct{ Maps, HasAtomics bool }
	own := finding{HasAtomics: true}
	for rank, team := range teams {
		if rank == e.Job.Rank() || team != teams[e.Job.Rank()] {
			continue
		}
		own.Maps, e.mapped = true, append(e.mapped, rank)
		if e.Launches() && own.HasAtomics && err == nil {
			own.HasAtomics, err = e.HasAtomics(rank, gpu.DeviceMemory)
		}
	}
	all, err := gpu.Share(e.Job, own, err)
	e.anyMapped = slices.ContainsFunc(all, func(f finding) bool { return f.Maps })
	e.hasAtomics = !slices.ContainsFunc(all, func(f finding) bool { return !f.HasAtomics })
	return err
}

// Reserve implements moe.Engine.
func (e *Engine) Reserve(layouts []moe.Layout) error {
	for _, l := range layouts {
		e.pitch = max(e.pitch, launchOf(moe.Task{Layout: l}).End)
	}
	if e.GIN != nil {
		return e.connectGIN(layouts)
	}
	own := &e.Windows[e.Job.Rank()]
	parts := []gpu.Part{{Name: "the buffers of moe", Bytes: e.pitch * len(e.LocalRanks), Address: own}}
	if err := e.CheckRoom(parts, 0, 0); err != nil {
		return moe.NoRoom(layouts, err)
	}
	if err := e.AllocateArena(parts, 0, 0); err != nil {
		return err
	}
	for i, rank := range e.LocalRanks {
		e.Windows[rank] = *own + gpu.Address(i*e.pitch)
	}
	return e.MapWindows()
}

func (e *Engine) connectGIN(layouts []moe.Layout) error {
	needs := gpu.Resources{WindowBytes: gpu.WholeBlocks(e.pitch), Contexts: 1, Depth: e.depth,
		Signals: signalsOfASender * e.Job.Size(), MapsPeers: gpu.Bit(e.anyMapped)}
	if err := e.CheckRoom(nil, 0, needs.WindowBytes); err != nil {
		return moe.NoRoom(layouts, err)
	}
	if err := e.GIN.Connect(needs, e.mapped); err != nil {
		return err
	}
	if reason := e.GIN.CheckStrongSignals(); reason != nil && e.strong {
		return fmt.Errorf("%w; add --gin_strong_signal=false, and leave out --variants all", reason)
	}
	return e.loadKernel()
}

// HostWindowBytes implements moe.Engine.
func (*Engine) HostWindowBytes(moe.Layout) int { return 0 }

// Describe implements moe.Engine.
func (e *Engine) Describe(d *kernel.Description, t moe.Task, _ kernel.Lane) {
	moe.DescribeVariant(&d.Row, t.Variant, e.depth, gin.Effects{Engine: gin.Direct})
	e.Session.Describe(&d.Row)
	d.DeviceClock = &e.Clock
	// Here the weak variant adds a signal to each put, also where a back end's two kinds of signal are the same.
	d.Row.TookEffect["signal"] = e.hasAtomics
}
