// Package gpucoll runs the collectives on GPUs: our plans as a kernel, or NCCL's own calls.
package gpucoll

import (
	_ "embed" // for the PTX
	"errors"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/gpup2p"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

//go:embed kernels.ptx.gz
var kernelsPTX []byte

// Engine is a collective.Engine that holds a GPU.
type Engine interface {
	collective.Engine
	Method() gpup2p.Method
	// Libraries gives the versions to record.
	Libraries() map[string]string
	// Reserve takes the memory for all the layouts that will be bound. It is collective, as Close is.
	Reserve([]plan.Layout) error
	Close() error
}

// Job is the part of a launch.Job that the engines use.
type Job interface {
	fabric.Job
	Abort(cause error) error
}

// Request is what Open needs to know.
type Request struct {
	Method     gpup2p.Method // empty if any will do
	Library    bool          // NCCL's own algorithms
	OneHost    bool
	QueueDepth int
	Guard      bool // canaries around the blocks of device memory
}

// Open sets up the first engine that fits the request and works, in the manner of gpup2p.Open.
func Open(job Job, device *cuda.Device, absent error, request Request) (e Engine, skipped []error, err error) {
	var own string
	if device != nil {
		own = device.UUID
	}
	uuids, err := gpu.Share(job, own, absent)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", gpup2p.ErrNoGPU, err)
	}
	methods := []gpup2p.Method{gpup2p.Direct, gpup2p.NCCL}
	if request.Method != "" {
		methods = []gpup2p.Method{request.Method}
	}
	for _, request.Method = range methods {
		s := site{Request: request, job: job, device: device}
		if err = s.choosePath(uuids); err == nil && request.Library {
			e, err = openLibrary(s)
		} else if err == nil {
			e, err = openKernels(s)
		}
		if err == nil {
			return e, skipped, nil
		}
		if err = fmt.Errorf("%s: %w", request.Method, err); job.Err() != nil || errors.Is(err, gpu.ErrStuck) {
			return nil, nil, err
		}
		skipped = append(skipped, err)
	}
	return nil, nil, errors.Join(skipped...)
}

func (s *site) choosePath(uuids []string) error {
	gpus := len(slices.Compact(slices.Sorted(slices.Values(uuids))))
	switch direct := s.Request.Method == gpup2p.Direct; {
	case direct && !s.OneHost:
		return errors.New("the ranks are not on one host")
	case gpus == len(uuids):
		s.path, s.played = gpup2p.GPUToGPU, []int{s.job.Rank()}
	case !direct:
		return fmt.Errorf("NCCL needs a GPU for each rank, but %d ranks have %d", len(uuids), gpus)
	case gpus > 1:
		return fmt.Errorf("%d ranks share %d GPUs, where processes would take turns and measure the time slice; "+
			"give each rank a GPU of its own, or all the same one", len(uuids), gpus)
	default:
		s.path = gpup2p.OneGPU
		for rank := 0; s.job.Rank() == 0 && rank < len(uuids); rank++ {
			s.played = append(s.played, rank)
		}
	}
	return nil
}
