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
	strong                bool // some variant needs strong signals
	maxBlocks             int  // of a rank
	hasAtomics            bool // every rank, in the windows of its team
	kernel                gpu.Kernel
	pitch                 int // between the local ranks' windows
}

// Open sets the engine up in a session. It is collective.
func Open(s *gpu.Session, queueDepth int, strongSignals bool) (*Engine, error) {
	multiprocessors, err := s.Multiprocessors()
	if err != nil {
		return nil, err
	}
	e := &Engine{depth: queueDepth, strong: strongSignals, maxBlocks: max(1, multiprocessors/max(1, len(s.LocalRanks)))}
	if e.Launcher, err = gpu.NewLauncher[report](s, e.maxBlocks*len(s.LocalRanks), 0); err != nil {
		return nil, err
	}
	if e.Method != gpu.NCCL {
		return e, gpu.InTurn(e.TryMapping, e.findAtomics, e.loadKernel)
	}
	return e, gpu.InTurn(func() error { return gpu.CheckDepth(queueDepth) }, func() error { return e.Join(unsafe.Sizeof(launch{})) }, e.findAtomics)
}

// loadKernel must on NCCL follow Connect, which shows the back end.
func (e *Engine) loadKernel() (err error) {
	e.kernel, err = e.CompileOne(kernelPTX, "dispatch_and_combine", gpu.MoEKernel)
	return err
}

// findAtomics is collective.
func (e *Engine) findAtomics() (err error) {
	own := true
	for _, rank := range e.Teammates() {
		if e.Launches() && own && err == nil {
			own, err = e.HasAtomics(rank, gpu.DeviceMemory)
		}
	}
	all, err := gpu.Share(e.Job, own, err)
	e.hasAtomics = !slices.Contains(all, false)
	return err
}

// rails is launch.Rails.
func (e *Engine) rails() int { return e.TeamSize() * int(gpu.Bit(e.Route == gpu.ByLSAAndRail)) }

// Reserve implements moe.Engine.
func (e *Engine) Reserve(layouts []moe.Layout) error {
	for _, l := range layouts {
		e.pitch = max(e.pitch, launchOf(moe.Task{Layout: l}, e.rails()).End)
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
	needs := gpu.Resources{WindowBytes: gpu.WholeBlocks(e.pitch), Contexts: 1, Depth: e.depth, Signals: signalsOfASender * e.Job.Size()}
	if err := e.CheckRoom(nil, 0, needs.WindowBytes); err != nil {
		return moe.NoRoom(layouts, err)
	}
	if err := e.GIN.Connect(needs); err != nil {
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
