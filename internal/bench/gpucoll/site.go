package gpucoll

import (
	"fmt"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
)

// site is what both engines have: a GPU, and the windows on it. It is also the part of a collective.Call
// that reaches those.
type site struct {
	*gpu.Session
	request         Request
	job             Job
	multiprocessors int
	windows         []cuda.Address // by rank, where they are mapped
}

func (s *site) Transport() string             { return string(s.Method) }
func (*site) HostWindowBytes(plan.Layout) int { return 0 }
func (s *site) HeldRanks() []int              { return s.LocalRanks }

func (s *site) Write(rank, offset int, data []byte) error {
	return s.Context.Write(s.windows[rank]+cuda.Address(offset), data)
}

func (s *site) Read(rank, offset int, into []byte) error {
	return s.Context.Read(into, s.windows[rank]+cuda.Address(offset))
}

func (s *site) describe(d *kernel.Description) {
	d.Row.Transport, d.Row.Path = string(s.Method), string(s.Path)
	d.Row.Options.LocalMemory, d.Row.Options.RemoteMemory = gpu.DeviceMemory, gpu.DeviceMemory
}

func (s *site) windowPart(rank, bytes int) gpu.Part {
	return gpu.Part{Name: fmt.Sprint("the window of rank ", rank), Bytes: bytes, Address: &s.windows[rank]}
}

func (s *site) loadKernel(name string) (cuda.Function, error) {
	module, err := gpu.Load(s.Context, kernelsPTX, name)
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
