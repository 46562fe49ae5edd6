package gpucoll

import (
	"fmt"

	"github.com/ginbench/ginbench/internal/bench/gpup2p"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
)

// site is what both engines have: a GPU, and the windows on it. It is also the part of a coll.Call
// that reaches those.
type site struct {
	Request
	job    Job
	device *cuda.Device
	path   gpup2p.Path
	played []int // none on the ranks that only look on

	context         *cuda.Context
	multiprocessors int
	arena           *gpu.Arena     // from Reserve on
	windows         []cuda.Address // by rank, where they are mapped
}

func (s *site) open() (err error) {
	s.windows = make([]cuda.Address, s.job.Size())
	if s.multiprocessors, err = s.device.Multiprocessors(); err == nil {
		s.context, err = s.device.Open()
	}
	return err
}

func (s *site) Method() gpup2p.Method         { return s.Request.Method }
func (*site) HostWindowBytes(plan.Layout) int { return 0 }
func (s *site) Plays() []int                  { return s.played }

func (s *site) Write(rank, offset int, data []byte) error {
	return s.context.Write(s.windows[rank]+cuda.Address(offset), data)
}

func (s *site) Read(rank, offset int, into []byte) error {
	return s.context.Read(into, s.windows[rank]+cuda.Address(offset))
}

func (s *site) describe(d *kernel.Description) {
	d.Row.Transport, d.Row.Path = string(s.Method()), string(s.path)
	d.Row.Options.LocalMemory, d.Row.Options.RemoteMemory = gpup2p.DeviceMemory, gpup2p.DeviceMemory
}

func (s *site) owner() gpu.Owner {
	return gpu.Owner{Context: s.context, Rank: s.job.Rank(), Guard: s.Guard}
}

func (s *site) windowPart(rank, bytes int) gpu.Part {
	return gpu.Part{Name: fmt.Sprint("the window of rank ", rank), Bytes: bytes, Address: &s.windows[rank]}
}

// allocateArena also sees that NCCL will find ncclBytes free. It is collective.
func (s *site) allocateArena(parts []gpu.Part, room, ncclBytes int) (err error) {
	if len(s.played) > 0 {
		err = s.context.CheckMemory(s.owner().ArenaBytes(parts, room) + ncclBytes)
	}
	if err = gpu.Agree(s.job, err); err != nil {
		return fmt.Errorf("%w; lower -e/--maxbytes", err)
	}
	if len(s.played) > 0 {
		s.arena, err = s.owner().NewArena(parts, room)
	}
	return gpu.Agree(s.job, err)
}

func (s *site) loadKernel(name string) (cuda.Function, error) {
	module, err := gpu.Load(s.context, kernelsPTX)
	if err != nil {
		return cuda.Function{}, err
	}
	return module.Function(name)
}

// most is the greatest of a measure over all layouts.
func most(layouts []plan.Layout, measure func(plan.Layout) int) (greatest int) {
	for _, l := range layouts {
		greatest = max(greatest, measure(l))
	}
	return greatest
}
