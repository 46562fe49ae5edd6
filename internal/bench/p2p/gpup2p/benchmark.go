package gpup2p

import (
	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/gpu"
)

// role tells a benchmark from the two that it is measured against.
type role string

const (
	measured  role = ""
	bare      role = "bare"
	unsampled role = "unsampled"
)

type benchmark struct {
	*Backend
	spec p2p.Spec
	role role
}

// Benchmarks returns the GPU's versions of the host's benchmarks.
func (s *Backend) Benchmarks() (benchmarks []kernel.Benchmark) {
	specs := s.request.Specs
	for _, spec := range specs {
		benchmarks = append(benchmarks, benchmark{s, spec, measured})
	}
	if s.request.Reference {
		benchmarks = append(benchmarks, benchmark{s, specs[0], unsampled}, benchmark{s, specs[0], bare})
	}
	return benchmarks
}

// HostConfig is what the harness should open beside the kernels. It has a context for each of
// theirs only where a host thread has work for it.
func (s *Backend) HostConfig() gin.Config {
	config := s.config
	config.Engine = ""
	if s.Method != gpu.Proxy && s.Path != gpu.GPUToHost {
		config.Contexts = 1
	}
	return config
}

func (b benchmark) Needs(int) kernel.Needs {
	if !b.usesHostWindow() {
		return kernel.Needs{Counters: 1} // by which the proxy follows its descriptors
	}
	return kernel.Needs{WindowBytes: b.windowBytes() / b.HostConfig().Contexts, Counters: 1}
}

func (b benchmark) Kernel(lane kernel.Lane, size int) kernel.Kernel {
	switch {
	case b.Launches():
		return &gpuLane{benchmark: b, lane: lane, size: size}
	case b.Path == gpu.GPUToHost:
		return b.spec.Kernel(lane, size)
	}
	return kernel.Idle{} // rank 0 launches both
}

func (b benchmark) Describe(lane kernel.Lane, size int) kernel.Description {
	// On the direct path a weak signal goes without a fence, unless it has data to vouch for.
	effects := gin.Effects{Engine: gin.Direct, Strong: b.spec.Op == p2p.Signal}
	if b.Method == gpu.Proxy {
		effects = gin.Effects{Engine: gin.Proxy, Strong: lane.Comm.Effects(1 - lane.Rank).Strong, Credits: true, Aggregation: true, Sharing: true}
	}
	d := b.spec.DescribeWith(size, effects)
	row := &d.Row
	b.Session.Describe(row)
	row.Options.LocalMemory, row.Options.RemoteMemory = b.memory[0], b.memory[1]
	if row.TookEffect["aggregate"] {
		row.TookEffect["aggregate"] = b.spec.Posts > 1
	}
	if b.Launches() {
		d.DeviceClock, d.MaxSamples = &b.Clock, b.stampsPerLane()-1
	}
	if b.spec.Bidirectional && b.Path == gpu.OneGPU {
		d.Messages *= 2 // rank 0 times both directions
	}
	if b.role != measured {
		row.Test, d.MeanOnly = string(b.role), true
	}
	return d
}
