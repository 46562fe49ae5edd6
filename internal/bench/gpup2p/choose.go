// Package gpup2p runs the p2p benchmarks as GPU kernels, inside the same harness as the host's.
//
// The ranks keep a host transport throughout. It carries the harness's orders and barriers, its
// windows are the pinned host memory, and with the proxy engine it carries the kernels' operations.
package gpup2p

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Path says who trades with whom.
type Path string

// The paths.
const (
	GPUToGPU  Path = "gpu_to_gpu"  // a kernel on each rank's own GPU
	OneGPU    Path = "one_gpu"     // both ranks as blocks of one launch by rank 0
	GPUToHost Path = "gpu_to_host" // a kernel on rank 0 and a host thread on rank 1
)

// Method is an implementation of GIN for kernels.
type Method string

// The methods.
const (
	Direct Method = "cuda"
	NCCL   Method = "nccl"
	Proxy  Method = "proxy"
)

// The kinds of memory.
const (
	HostMemory   = "host"
	DeviceMemory = "device"
)

// Setup is how to run on GPUs. In a request, what is empty is left to Open.
type Setup struct {
	Method Method
	Path   Path
	Memory [2]string // by rank
}

// Request is what Open needs to know.
type Request struct {
	Setup
	Spec         p2p.Spec // any of the variants
	SkipsCredits bool     // in any of the variants
	LaneBytes    int
	// SharedMemory says that the host transport maps each rank's windows into the other.
	SharedMemory bool
	// Reference adds rows for a bare kernel, and for ping-pong without sampling.
	Reference bool
}

// ErrNoGPU is Open's error when a rank lacks one.
var ErrNoGPU = errors.New("no GPU")

// Pick returns the GPU for the nth rank of a host. Where a launcher shows each rank only its own,
// as Slurm can, that is the one.
func Pick(localRank int) (*cuda.Device, error) {
	devices, err := cuda.Devices()
	if err != nil {
		return nil, err
	}
	return &devices[localRank%len(devices)], nil
}

// Open sets up the first way of running that fits the request and works. It is collective. device is
// nil on a rank that has none, with absent saying why. skipped tells of the ways that were passed over.
func Open(job fabric.Job, device *cuda.Device, absent error, request Request) (s *Session, skipped []error, err error) {
	var own string
	if device != nil {
		own = device.UUID
	} else if job.Rank() == 1 && request.Path == GPUToHost {
		absent = nil // a host thread needs none
	}
	uuids, err := fabric.Agree(job.AllGather, []byte(own), absent)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrNoGPU, err)
	}
	methods := []Method{NCCL, Direct, Proxy}
	if request.Method != "" {
		methods = []Method{request.Method}
	}
	for _, method := range methods {
		attempt := request
		attempt.Method = method
		if err = attempt.complete(string(uuids[0]) == string(uuids[1])); err == nil {
			if s, err = newSession(job, device, attempt); err == nil {
				return s, skipped, nil
			}
		}
		if err = fmt.Errorf("%s: %w", method, err); job.Err() != nil || errors.Is(err, gpu.ErrStuck) || errors.Is(err, errTooLarge) {
			return nil, nil, err
		}
		skipped = append(skipped, err)
	}
	return nil, nil, errors.Join(skipped...)
}

// complete fills in the path and the memory, or says why the method cannot serve.
func (r *Request) complete(oneGPU bool) error {
	natural := GPUToGPU
	if oneGPU && r.Method == Proxy {
		natural = GPUToHost
	} else if oneGPU {
		natural = OneGPU
	}
	r.Path = cmp.Or(r.Path, natural)
	usual := DeviceMemory
	if r.Method == Proxy || r.Path == GPUToHost {
		usual = HostMemory
	}
	if r.Method == Proxy && r.Path == GPUToGPU && r.Memory[0] == DeviceMemory {
		usual = DeviceMemory
	}
	r.Memory = [2]string{cmp.Or(r.Memory[0], usual), cmp.Or(r.Memory[1], usual)}
	switch {
	case r.Path == GPUToGPU && oneGPU:
		return errors.New("both ranks have the same GPU, where two processes would take turns and measure the time slice")
	case r.Method == NCCL && r.Path != GPUToGPU:
		return errors.New("NCCL's GIN needs a GPU for each rank")
	case r.Method == Proxy && r.Path == OneGPU:
		return errors.New("the proxy engine needs a process for each rank, which path one_gpu does not have")
	case r.Method == Direct && !r.SharedMemory:
		return errors.New("the ranks are not on one host; use --transport nccl or --engine proxy")
	case (r.Method != Direct || r.Path == GPUToHost) && r.Memory != [2]string{usual, usual}:
		return fmt.Errorf("on path %s it cannot have %s memory on rank 0 and %s memory on rank 1", r.Path, r.Memory[0], r.Memory[1])
	case r.Method != Direct && r.Spec.Config.Sharing == gin.ShareThread && r.Spec.Posts > 1:
		return errors.New("the -t threads of a block share its context, which --gin_rsm thread forbids")
	case r.Reference && r.Method != Direct:
		return errors.New("--gpu_reference is for --transport cuda")
	case r.Method == NCCL:
		return checkNCCLDepth(r.Spec, r.SkipsCredits)
	}
	return nil
}
