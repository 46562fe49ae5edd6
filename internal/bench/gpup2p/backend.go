package gpup2p

import (
	"unsafe"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
)

// Backend is the benchmarks' state in a session.
type Backend struct {
	*gpu.Session
	// LeftOut is why the strong variants are not measured, or nil.
	LeftOut error

	request Request
	config  gin.Config // a block for each of its contexts
	memory  [2]string  // by rank
	atomics bool       // are promised in the peer's window
	kernels map[gpu.KernelKey]cuda.Function

	base     plan          // the fields that no round changes, with a side for each local rank
	outcomes []gpu.Outcome // by block
	stamps   []uint64      // read back, by block

	// The harness's window comes later, and goes sooner, than the rest.
	proxied   *gin.Window // what the proxy's descriptors refer to
	boundMark int
}

// setUp is collective.
func (s *Backend) setUp() error {
	if s.Method == gpu.NCCL {
		if err := s.LoadGIN(unsafe.Sizeof(plan{})); err != nil {
			return err
		}
	}
	if err := s.allocateControl(); err != nil {
		return err
	}
	if err := s.allocateArena(); err != nil {
		return err
	}
	if err := s.connect(); err != nil {
		return err
	}
	return s.Compile(s.loadKernels)
}

func (s *Backend) connect() error {
	switch s.Method {
	case gpu.NCCL:
		return s.connectNCCL()
	case gpu.Direct:
		if err := gpu.Agree(s.Job, s.findAtomics()); err != nil || s.Path != gpu.GPUToGPU {
			return err
		}
		return s.mapPeer()
	}
	return nil
}

func (s *Backend) findAtomics() error {
	s.atomics = true
	for _, rank := range s.LocalRanks {
		promised, err := s.HasAtomics(1-rank, s.memory[1-rank])
		if err != nil {
			return err
		}
		s.atomics = s.atomics && promised
	}
	return nil
}

func (s *Backend) samplesPerLane() int { return max(1<<10, 1<<15/s.config.Contexts) }

// usesHostWindow says whether the harness's window holds payloads.
func (s *Backend) usesHostWindow() bool {
	return s.Method != gpu.NCCL && s.memory != [2]string{gpu.DeviceMemory, gpu.DeviceMemory}
}

// Attach pins the harness's window, as far as the kernels will touch it, and gives the proxy its own.
func (s *Backend) Attach(comm *gin.Comm, window *gin.Window) (err error) {
	if !s.Launches() {
		return nil
	}
	s.proxied, s.boundMark = window, s.Context.Mark()
	if s.Method == gpu.Proxy && !s.usesHostWindow() {
		return s.Context.Do(func() error {
			s.proxied, err = comm.RegisterDevice(uintptr(s.base.Sides[0].Window), s.windowBytes(), s.Device.Ordinal)
			return err
		})
	}
	for rank, kind := range s.memory {
		memory := window.Bytes()
		if rank != s.Job.Rank() {
			memory = window.Mapped(rank)
		}
		if kind == gpu.HostMemory && s.usesHostWindow() && (rank == s.Job.Rank() || s.Method == gpu.Direct) {
			address, err := s.Context.Pin(memory)
			if err != nil {
				return err
			}
			s.place(rank, address)
		}
	}
	return nil
}

// Detach must come before the harness frees its window.
func (s *Backend) Detach() error {
	if !s.Launches() {
		return nil
	}
	return s.Context.Rewind(s.boundMark)
}
