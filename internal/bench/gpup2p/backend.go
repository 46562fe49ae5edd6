package gpup2p

import (
	_ "embed" // for the PTX
	"fmt"
	"unsafe"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
)

var (
	//go:embed direct.ptx.gz
	directPTX []byte
	//go:embed proxy.ptx.gz
	proxyPTX []byte
)

// Backend is the benchmarks' state in a session.
type Backend struct {
	*gpu.Session
	request Request
	config  gin.Config // a block for each of its contexts
	memory  [2]string  // by rank
	module  *cuda.Module

	base     plan          // the fields that no round changes, with a side for each local rank
	outcomes []gpu.Outcome // by block
	stamps   []uint64      // read back, by block

	// The harness's window comes later, and goes sooner, than the rest.
	proxied   *gin.Window // what the proxy's descriptors refer to
	boundMark int
}

// setUp is collective.
func (s *Backend) setUp() error {
	if err := s.loadKernels(); err != nil {
		return err
	}
	if err := s.allocateControl(); err != nil {
		return err
	}
	switch err := s.allocateArena(); {
	case err != nil:
		return err
	case s.Method == gpu.NCCL:
		return s.connectNCCL()
	case s.Method == gpu.Direct && s.Path == gpu.GPUToGPU:
		return s.mapPeer()
	}
	return nil
}

func (s *Backend) loadKernels() error {
	if s.Method == gpu.NCCL {
		return s.LoadGIN(unsafe.Sizeof(plan{}))
	}
	names := []string{"bare"}
	for _, spec := range s.request.Specs {
		for _, test := range []uint64{testPrepare, testVerify, testNumbers[spec.Test]} {
			implementation, sharing, flags := (&launcher{benchmark: benchmark{s, spec, measured}}).specialisation(test)
			names = append(names, fmt.Sprintf("%s_%s_%s_%d", implementation, testNames[test], sharingNames[sharing], flags))
		}
	}
	return s.Compile(func() (err error) {
		s.module, err = gpu.Load(s.Context, map[gpu.Method][]byte{gpu.Direct: directPTX, gpu.Proxy: proxyPTX}[s.Method], names...)
		return err
	})
}

func (s *Backend) samplesPerLane() int { return max(1<<10, 1<<15/s.config.Contexts) }

// usesHostWindow says whether the harness's window holds payloads.
func (s *Backend) usesHostWindow() bool {
	return s.memory != [2]string{gpu.DeviceMemory, gpu.DeviceMemory}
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
		if kind == gpu.HostMemory && (rank == s.Job.Rank() || s.Method == gpu.Direct) {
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
