// Package gpucoll runs the collectives on GPUs: our plans as a kernel, or NCCL's own calls.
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
