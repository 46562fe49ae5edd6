// Package gpucoll runs the collectives on GPUs: our plans as a kernel, or NCCL's own calls.
//
// One kernel executes any plan, and one launch runs a whole round. A rank's blocks grow in number with its largest
// step, up to one on each multiprocessor.
//
// NCCL's own collectives call its function of the same name. Where it has none, they are a group of ncclSend and ncclRecv,
// and the barrier is an all-reduce of one element. Samples come from CUDA events, after an untimed all-reduce that lines
// the streams up. From NCCL 2.28 the communicator has the settings that nccl-tests gives it.
package gpucoll

import (
	_ "embed" // for the PTX

	"github.com/ginbench/ginbench/internal/collectives/plan"
)

//go:embed kernels.ptx.gz
var kernelsPTX []byte

// greatest takes a measure over all layouts.
func greatest(layouts []plan.Layout, measure func(plan.Layout) int) (found int) {
	for _, l := range layouts {
		found = max(found, measure(l))
	}
	return found
}
