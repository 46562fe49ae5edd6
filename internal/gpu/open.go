// Package gpu is all that ginbench does with a GPU, and the only importer of the CUDA driver.
//
// A [Session] is a rank's hold on its GPU, and gives it memory. A workload with kernels of its own runs them through
// a [Launcher], and one that times NCCL's collectives calls them through a [Comm].
package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Path says where the ranks run.
type Path string

// The paths.
const (
	GPUToGPU  Path = "gpu_to_gpu"  // a kernel on each rank's own GPU
	OneGPU    Path = "one_gpu"     // all ranks as blocks of one launch by rank 0
	GPUToHost Path = "gpu_to_host" // a kernel on rank 0 and a host thread on rank 1
)

// Method is an implementation of GIN for kernels.
type Method string

// The methods, in the order in which Open tries them. Direct comes first unless GIN is preferred, because
// NCCL's GIN goes through the network, which may be sockets, even between GPUs that NVLink joins.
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

// Request is what Open needs to know.
type Request struct {
	Device *Device // nil on a rank that has none
	Absent error   // why it has none

	Method Method // empty if any will do
	Path   Path   // likewise
	Route  Route  // likewise: ByGIN, ByLSA or ByLSAAndGIN
	// PrefersGIN takes NCCL's GIN even where all ranks could use peer memory.
	PrefersGIN bool
	HasProxy   bool // the benchmark has kernels for that method
	OneHost    bool // the host transport maps each rank's windows into the others
	Guard      bool // canaries around every block of memory
	Progress   func(line string)
	Warn       func(warning string)

	ArenaShare float64 // of the GPU's free memory; with 0, what the run needs
}

// ErrNoGPU is Open's error when a rank lacks one.
var ErrNoGPU = errors.New("no GPU")

// errTooLarge ends the search for a method: which one runs should not depend on the sizes.
var errTooLarge = errors.New("lower -e/--maxbytes")

// Open finds the first method that fits the request and on which setUp succeeds. It is collective, and
// setUp must fail on all ranks or on none. skipped has the reason against each earlier method.
func Open(job fabric.Job, request Request, setUp func(*Session) error) (_ *Session, skipped []error, err error) {
	var own string
	if request.Device != nil {
		own = request.Device.UUID
	} else if job.Rank() == 1 && request.Path == GPUToHost {
		request.Absent = nil // a host thread needs none
	}
	uuids, err := Share(job, own, request.Absent)
	if failure := job.Err(); failure != nil { // which is no reason to measure the host
		return nil, nil, failure
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrNoGPU, err)
	}
	for _, method := range request.methods() {
		s := &Session{Request: request, Job: job, uuids: uuids, Windows: make([]Address, job.Size())}
		s.Method = method
		err := InTurn(s.choosePath, s.start, func() error { return setUp(s) })
		if err == nil {
			return s, skipped, nil
		}
		err = fmt.Errorf("%s: %w", method, err)
		if errors.Is(err, ErrStuck) {
			return nil, nil, err
		}
		err = errors.Join(err, s.free())
		if job.Err() != nil || errors.Is(err, errTooLarge) {
			return nil, nil, err
		}
		skipped = append(skipped, err)
	}
	return nil, nil, errors.Join(skipped...)
}

func (r Request) methods() []Method {
	if r.Method != "" {
		return []Method{r.Method}
	}
	methods := []Method{Direct, NCCL}
	if r.PrefersGIN {
		slices.Reverse(methods)
	}
	if r.HasProxy {
		methods = append(methods, Proxy)
	}
	return methods
}

// choosePath fills in the path and the local ranks, or says why the method cannot serve.
func (s *Session) choosePath() error {
	ranks, gpus := len(s.uuids), len(slices.Compact(slices.Sorted(slices.Values(s.uuids))))
	natural := GPUToGPU
	if gpus < ranks && s.Method == Proxy {
		natural = GPUToHost
	} else if gpus < ranks {
		natural = OneGPU
	}
	s.Path = cmp.Or(s.Path, natural)
	switch {
	case s.Method == Direct && !s.OneHost:
		return errors.New("the ranks are not on one host")
	case s.Method == NCCL && s.Path != GPUToGPU:
		return fmt.Errorf("NCCL needs a GPU for each rank, which path %s does not have", s.Path)
	case s.Method == Proxy && s.Path == OneGPU:
		return errors.New("the proxy engine needs a process for each rank, which path one_gpu does not have")
	case gpus < ranks && s.Path == GPUToGPU:
		return errors.New("both ranks have the same GPU, where two processes would take turns, and the figures would show the GPU's time slice")
	case gpus < ranks && gpus > 1:
		return fmt.Errorf("%d ranks share %d GPUs, where processes would take turns, and the figures would show the GPU's time slice; "+
			"give each rank a GPU of its own, or all the same one", ranks, gpus)
	}
	if s.Path == GPUToGPU || s.Job.Rank() == 0 {
		s.LocalRanks = []int{s.Job.Rank()}
	}
	for rank := 1; s.Path == OneGPU && s.Job.Rank() == 0 && rank < ranks; rank++ {
		s.LocalRanks = append(s.LocalRanks, rank)
	}
	return nil
}
