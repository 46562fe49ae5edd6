package gpu

import (
	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/gpu/nvml"
	"github.com/ginbench/ginbench/results"
)

// Device is a GPU that this process may use.
type Device struct {
	results.GPU
	CPUs   []int // near it, or nil if that is unknown
	driver cuda.Device
}

// Count is the number of GPUs that this process sees. If there are none, the error says why.
func Count() (int, error) {
	devices, err := cuda.Devices()
	return len(devices), err
}

// Pick returns the GPU for the nth rank of a host. Where a launcher shows each rank only its own,
// as Slurm can, that is the one.
func Pick(localRank int) (*Device, error) {
	devices, err := cuda.Devices()
	if err != nil {
		return nil, err
	}
	own := devices[localRank%len(devices)]
	d := &Device{GPU: results.GPU{Name: own.Name, Ordinal: own.Ordinal, UUID: own.UUID, PCI: own.PCI, CUDA: own.CUDA}, driver: own}
	d.CPUs = nvml.Describe(&d.GPU)
	return d, nil
}

// State reads the GPU's clocks, or gives nil.
func (d *Device) State() *results.GPUState { return nvml.State(d.UUID) }
