package nccltests

import (
	"fmt"

	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/gpu"
)

// DeviceKernel is what ginbench runs in place of a kernel that -D names. Where nccl-tests has a plain kernel and a
// vectorized one, the same kernel stands in for both.
type DeviceKernel struct {
	Algorithm plan.Algorithm
	Route     gpu.Route
	means     string // for the first line
}

// DefaultCTAs and MaxCTAs are those of -V.
const (
	DefaultCTAs = 16
	MaxCTAs     = 128
)

var deviceKernels = map[plan.Kind][]DeviceKernel{
	plan.AllToAll: {
		{plan.OneShot, gpu.ByLSA, "peer memory"},
		{plan.OneShot, gpu.ByLSA, "peer memory"},
		{plan.OneShot, gpu.ByGIN, "GIN"},
		{plan.OneShot, gpu.ByLSAAndGIN, "peer memory where there is some, and GIN elsewhere"},
	},
	plan.AllReduce: {
		{plan.TwoShot, gpu.ByLSA, "peer memory"},
		{plan.TwoShot, gpu.ByLSA, "peer memory"},
	},
}

// FindDeviceKernel gives the zero value for -D 0, which asks for none. An error goes after the name of the flag.
func FindDeviceKernel(kind plan.Kind, number int) (DeviceKernel, error) {
	kernels := deviceKernels[kind]
	multicast := map[int]string{3: "allReduceMultimemKernel", 4: "allReduceMultimemVectorizedKernel"}[number]
	switch {
	case number <= 0:
		return DeviceKernel{}, nil
	case number <= len(kernels):
		return kernels[number-1], nil
	case kernels == nil:
		return DeviceKernel{}, fmt.Errorf("belongs to %s and %s", plan.AllToAll, plan.AllReduce)
	case kind == plan.AllReduce && multicast != "":
		return DeviceKernel{}, fmt.Errorf("%d is %s, and ginbench has no kernel that uses multicast; use 1 or 2", number, multicast)
	}
	return DeviceKernel{}, fmt.Errorf("%d is not a kernel that ginbench has; use 1 to %d", number, len(kernels))
}
