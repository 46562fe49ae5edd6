package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/cuda"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/nvml"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/results"
)

func (s *settings) onGPUTransport() bool { return s.transport == "cuda" || s.transport == "nccl" }

// needsGPU says that the flags ask for GPU kernels.
func (s *settings) needsGPU() bool {
	return s.onGPUTransport() || s.gpu || s.gpuReference || s.gpuSetup.Path != "" || slices.Contains(s.gpuSetup.Memory[:], gpu.DeviceMemory)
}

// welcomesGPU says that the flags leave it open. Naming a host's transport or engine measures the host.
func (s *settings) welcomesGPU() bool {
	engine := s.spec.Config.Engine
	return s.needsGPU() || s.transport == "auto" && s.networkInterface == "" && (engine == "" || engine == gin.Proxy)
}

// gpuMethod is empty if any will do.
func (s *settings) gpuMethod() (gpu.Method, error) {
	engine := s.spec.Config.Engine
	switch {
	case engine == gin.Queue || engine != "" && s.transport == "nccl":
		return "", usagef("--engine %s does not apply to these GPU kernels: --transport cuda has direct and proxy, and nccl has its own", engine)
	case engine == gin.Proxy:
		return gpu.Proxy, nil
	case s.onGPUTransport():
		return gpu.Method(s.transport), nil
	case s.transport != "auto":
		return "", usagef("GPU kernels reach --transport %s only through --engine proxy", s.transport)
	case engine == gin.Direct:
		return gpu.Direct, nil
	}
	return "", nil
}

// hostTransport is what the ranks open besides anything on the GPU.
func (s *settings) hostTransport() string {
	if s.onGPUTransport() || s.transport == "mpi" {
		return "auto"
	}
	return s.transport
}

// ownGPU is a rank's GPU, or the reason why it has none.
type ownGPU struct {
	device      *cuda.Device
	absent      error
	description *results.GPU
	nearCPUs    []int
}

func findGPU(job *launch.Job, r request) ownGPU {
	if !r.welcomesGPU() {
		return ownGPU{absent: errors.New("not asked for")}
	}
	return pickGPU(job)
}

func pickGPU(job *launch.Job) (own ownGPU) {
	localRank := 0
	for rank := range job.Rank() {
		if job.Host(rank) == job.Host(job.Rank()) {
			localRank++
		}
	}
	if own.device, own.absent = gpu.Pick(localRank); own.absent == nil {
		own.description, own.nearCPUs = describeGPU(*own.device)
	}
	return own
}

func describeGPU(device cuda.Device) (*results.GPU, []int) {
	description := &results.GPU{Name: device.Name, Ordinal: device.Ordinal, UUID: device.UUID, PCI: device.PCI, CUDA: device.CUDA}
	return description, nvml.Describe(description)
}

// openGPU returns nil, on every rank, if the host is to be measured.
func openGPU(job *launch.Job, r request, own ownGPU, sharedMemory bool, report *report) (*gpu.Session, error) {
	if !r.welcomesGPU() {
		return nil, nil
	}
	wanted := gpu.Request{Setup: r.gpuSetup, Spec: r.spec, LaneBytes: r.plan.WindowBytes() / r.spec.Config.Contexts,
		SkipsCredits: r.spec.SkipCredit || r.variants != "", SharedMemory: sharedMemory, Reference: r.gpuReference}
	wanted.Method, _ = r.gpuMethod()
	session, skipped, err := gpu.Open(job, own.device, own.absent, wanted)
	if errors.Is(err, gpu.ErrNoGPU) && !r.needsGPU() {
		if own.device != nil {
			report.Warn(fmt.Sprintf("measuring the host, because there is %v", err))
		}
		return nil, nil
	}
	if err != nil && !r.needsGPU() {
		return nil, fmt.Errorf("no GPU path works (--transport shm or tcp measures the host): %w", err)
	} else if err != nil {
		return nil, err
	}
	for _, reason := range skipped {
		report.Note(fmt.Sprint("passed over ", reason))
	}
	return session, nil
}

// recordGPUStates gathers how the GPUs are running after the last row.
func recordGPUStates(job *launch.Job, own ownGPU, report *report) error {
	var state *results.GPUState
	if own.device != nil {
		state = nvml.State(own.device.UUID)
	}
	states, err := gather(job, state)
	report.setGPUStates(states)
	return err
}
