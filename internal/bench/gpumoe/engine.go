// Package gpumoe runs the dispatch and combine of package moe as a GPU kernel, over mapped memory, NCCL's GIN, or both.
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
	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

//go:embed kernel.ptx.gz
var kernelPTX []byte

const kernelName = "dispatch_and_combine"

// Engine is a moe.Engine that holds a GPU.
type Engine struct {
	*gpu.Session
	depth      int
	mostBlocks int   // of a rank
	mapped     []int // the other ranks whose windows this one loads and stores in
	anyMapped  bool  // by any rank
	hasAtomics bool  // every rank, in those windows
	function   cuda.Function
	reports    []report       // by block
	windows    []cuda.Address // by rank, where they are mapped
	pitch      int            // between the local ranks' windows
}

// Open sets an engine up on the first method that works, as gpu.Open describes.
func Open(job fabric.Job, where gpu.Request, queueDepth int) (*Engine, []error, error) {
	return gpu.Open(job, where, func(session *gpu.Session) (*Engine, error) {
		e := &Engine{Session: session, depth: queueDepth, windows: make([]cuda.Address, job.Size())}
		if err := e.allocateReports(); err != nil {
			return nil, err
		}
		if e.Method == gpu.NCCL {
			return e, e.openNCCL()
		}
		return e, e.openDirect()
	})
}

// allocateReports is collective.
func (e *Engine) allocateReports() error {
	multiprocessors, err := e.Device.Multiprocessors()
	if err = gpu.Agree(e.Job, err); err != nil {
		return err
	}
	e.mostBlocks = max(1, multiprocessors/max(1, len(e.LocalRanks)))
	blocks := e.mostBlocks * len(e.LocalRanks)
	if err := e.AllocateControl(blocks*int(unsafe.Sizeof(report{})), 0); err != nil || !e.Launches() {
		return err
	}
	e.reports = unsafe.Slice((*report)(unsafe.Pointer(&e.Control.Outcomes.Bytes[0])), blocks)
	return nil
}

func (e *Engine) openDirect() error {
	if e.Path == gpu.GPUToGPU {
		if err := e.TryMapping(); err != nil {
			return err
		}
	}
	if err := e.willMap(make([]int, e.Job.Size())); err != nil {
		return err
	}
	return e.Compile(func() error {
		module, err := gpu.Load(e.Context, kernelPTX, kernelName)
		if err == nil {
			e.function, err = module.Function(kernelName)
		}
		return err
	})
}

func (e *Engine) openNCCL() error {
	if err := gpu.CheckDepth(e.depth); err != nil {
		return err
	}
	if err := e.LoadGIN(unsafe.Sizeof(launch{})); err != nil {
		return err
	}
	if err := e.GIN.Join(); err != nil {
		return err
	}
	teams, err := e.GIN.LSATeams()
	if err != nil || slices.Max(teams) == 0 { // within one team, peer memory would leave nothing for GIN
		e.hasAtomics = true
		return err
	}
	return e.willMap(teams)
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

// Fit sizes the windows for all the layouts that will be bound, or says that they do not fit. It is collective.
func (e *Engine) Fit(layouts []moe.Layout) (err error) {
	for _, l := range layouts {
		e.pitch = max(e.pitch, launchOf(moe.Task{Layout: l}).End)
	}
	if e.Launches() {
		parts, ncclBytes := e.memory()
		err = e.Context.CheckMemory(e.Owner().ArenaBytes(parts, 0) + ncclBytes)
	}
	return gpu.Agree(e.Job, err)
}

// memory is what the local ranks' windows take: a part of the arena, or else memory of NCCL's.
func (e *Engine) memory() (parts []gpu.Part, ncclBytes int) {
	if e.GIN != nil {
		return nil, gpu.WholeBlocks(e.pitch)
	}
	return []gpu.Part{{Name: "the buffers of moe", Bytes: e.pitch * len(e.LocalRanks), Address: &e.windows[e.Job.Rank()]}}, 0
}

// Connect follows Fit, and makes the windows. It is collective.
func (e *Engine) Connect(strongSignals bool) (err error) {
	parts, ncclBytes := e.memory()
	if e.GIN != nil {
		return e.connectGIN(ncclBytes, strongSignals)
	}
	if err := e.AllocateArena(parts, 0, 0); err != nil {
		return err
	}
	own := e.windows[e.Job.Rank()]
	for i, rank := range e.LocalRanks {
		e.windows[rank] = own + cuda.Address(i*e.pitch)
	}
	if e.Path == gpu.GPUToGPU {
		e.windows, err = e.Arena.MapPeers(e.Job, own)
	}
	return err
}

func (e *Engine) connectGIN(windowBytes int, strongSignals bool) (err error) {
	e.windows[e.Job.Rank()], err = e.GIN.Connect(gpu.Resources{WindowBytes: windowBytes, Contexts: 1, Depth: e.depth,
		Signals: signalsOfASender * e.Job.Size(), MapsPeers: uint64(bit(e.anyMapped))})
	if err != nil {
		return err
	}
	for _, rank := range e.mapped {
		if err == nil {
			e.windows[rank], err = e.GIN.PeerWindow(rank)
		}
	}
	if err = gpu.Agree(e.Job, err); err != nil {
		return err
	}
	if reason := e.GIN.CheckStrongSignals(); reason != nil && strongSignals {
		return fmt.Errorf("%w; add --gin_strong_signal=false, and leave out --variants all", reason)
	}
	return e.Compile(func() (err error) {
		e.function, err = e.GIN.Load(&gpu.MoEKernel)
		return err
	})
}

// HostWindowBytes implements moe.Engine.
func (*Engine) HostWindowBytes(moe.Layout) int { return 0 }

// Describe implements moe.Engine.
func (e *Engine) Describe(d *kernel.Description, t moe.Task, _ kernel.Lane) {
	moe.DescribeVariant(&d.Row, t.Variant, e.depth, gin.Effects{Engine: gin.Direct})
	d.Row.Transport, d.Row.Path = string(e.Method), string(e.Path)
	d.Row.Options.LocalMemory, d.Row.Options.RemoteMemory = gpu.DeviceMemory, gpu.DeviceMemory
	d.Timer.Clock, d.Collective.KnowsWaiting = &e.Clock, true
	if e.GIN != nil {
		d.Row.Engine, d.Row.Provider, d.Timer.Sleeps = "nccl", e.GIN.Describe(d.Row.TookEffect), true
	}
	// Here the weak variant adds a signal to each put, also where a back end's two kinds of signal are the same.
	d.Row.TookEffect["signal"] = e.hasAtomics
}
