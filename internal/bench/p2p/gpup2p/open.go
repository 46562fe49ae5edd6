// Package gpup2p runs the p2p benchmarks as GPU kernels, inside the same harness as the host's.
//
// The ranks keep a host transport throughout. It carries the harness's orders and barriers, its
// windows are the pinned host memory, and with the proxy engine it carries the kernels' operations.
//
// A block's first thread reads clock64 for each sample. Cycles become time by the GPU's nanosecond timer, which is read
// at both ends of the round. Filling and checking are separate launches.
//
// With the direct engine the GPU's threads do the copying. A thread copies its own payload of up to 256 bytes, and 512
// threads copy a longer one together. The threads of bw add to a signal only where CUDA promises atomics in the peer's
// window. Elsewhere one thread signals for them all.
//
// Every spin of our own ends at the job's timeout. NCCL's credit wait and most of its flushes have no deadline, so the
// host gives a launch on NCCL the timeout and 5 s more.
package gpup2p

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/gpu"
)

// Request is what Open needs to know.
type Request struct {
	Memory    [2]string  // by rank; what is empty is left to Open
	Specs     []p2p.Spec // the variants of one benchmark
	LaneBytes int
	// Reference adds rows for a bare kernel, and for ping-pong without sampling.
	Reference bool
}

// Open sets the benchmarks up in a session. It is collective.
func Open(session *gpu.Session, request Request) (*Backend, error) {
	s := &Backend{Launcher: &gpu.Launcher[gpu.Outcome]{Session: session}, request: request, config: request.Specs[0].Config}
	return s, gpu.InTurn(s.chooseMemory, s.joinNCCL, s.orderPuts, s.checkOptions, s.allocate, s.connect, func() error { return s.Compile(s.loadKernels) })
}

func (s *Backend) chooseMemory() error {
	usual, asked := gpu.DeviceMemory, s.request.Memory
	if s.Path == gpu.GPUToHost || s.Method == gpu.Proxy && asked[0] != gpu.DeviceMemory {
		usual = gpu.HostMemory
	}
	s.memory = [2]string{cmp.Or(asked[0], usual), cmp.Or(asked[1], usual)}
	if (s.Method == gpu.Proxy || s.Path == gpu.GPUToHost) && s.memory != [2]string{usual, usual} {
		return fmt.Errorf("on path %s it cannot have %s memory on rank 0 and %s memory on rank 1", s.Path, s.memory[0], s.memory[1])
	}
	return nil
}

func (s *Backend) checkOptions() error {
	switch {
	case !s.MapsAll() && s.config.Sharing == gin.ShareThread && s.request.Specs[0].Posts > 1 && !s.request.Specs[0].SeveralPuts():
		return errors.New("the -t threads of a block share its context, which --gin_rsm thread forbids")
	case s.request.Reference && s.Method == gpu.Proxy:
		return errors.New("--gpu_reference is for --transport cuda and nccl")
	case s.UsesGIN():
		for _, spec := range s.request.Specs {
			if err := checkNCCLDepth(spec, 0); err != nil {
				return err
			}
		}
	}
	return nil
}
