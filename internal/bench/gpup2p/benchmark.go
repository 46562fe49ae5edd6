package gpup2p

import (
	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/p2p"
)

// role tells a benchmark from the two that it is measured against.
type role string

const (
	measured  role = ""
	bare      role = "bare"
	unsampled role = "unsampled"
)

type benchmark struct {
	*Session
	spec p2p.Spec
	role role
}

// Benchmarks returns the GPU's versions of the host's benchmarks.
func (s *Session) Benchmarks(specs []p2p.Spec) (benchmarks []kernel.Benchmark) {
	for _, spec := range specs {
		spec.StrictOrder = spec.Test == p2p.PingPong && spec.Op == p2p.Put
		benchmarks = append(benchmarks, benchmark{s, spec, measured})
	}
	if s.Reference {
		benchmarks = append(benchmarks, benchmark{s, specs[0], unsampled}, benchmark{s, specs[0], bare})
	}
	return benchmarks
}

// HostConfig is what the harness should open beside the kernels. It has a context for each of
// theirs only where a host thread has work for it.
func (s *Session) HostConfig() gin.Config {
	config := s.Spec.Config
	if config.Engine = ""; s.Method != Proxy && s.Path != GPUToHost {
		config.Contexts = 1
	}
	return config
}

func (b benchmark) Needs(int) kernel.Needs {
	if !b.usesHostWindow() {
		return kernel.Needs{}
	}
	return kernel.Needs{WindowBytes: b.windowBytes() / b.HostConfig().Contexts, Counters: 1}
}

func (b benchmark) Kernel(lane kernel.Lane, size int) kernel.Kernel {
	switch {
	case b.played > 0:
		return &launcher{benchmark: b, lane: lane, size: size}
	case b.Path == GPUToHost:
		return b.spec.Kernel(lane, size)
	}
	return bystander{}
}

// bystander is rank 1 while rank 0 plays both.
type bystander struct{}

func (bystander) Prepare(kernel.Round) error           { return nil }
func (bystander) Run(kernel.Round, *kernel.Laps) error { return nil }
func (bystander) Verify(kernel.Round) error            { return nil }

func (b benchmark) Describe(size int, comm *gin.Comm) kernel.Description {
	// On the direct path a weak signal goes without a fence, unless it has data to vouch for.
	effects := gin.Effects{Engine: gin.Direct, Strong: b.spec.Op == p2p.Signal}
	if b.Method == Proxy {
		effects = gin.Effects{Engine: gin.Proxy, Strong: comm.Effects(1 - comm.Rank()).Strong, Credits: true, Aggregation: true, Sharing: true}
	}
	d := b.spec.DescribeWith(size, effects)
	row := &d.Row
	row.Path, row.Options.LocalMemory, row.Options.RemoteMemory = string(b.Path), b.Memory[0], b.Memory[1]
	if b.Method != Proxy {
		row.Transport = string(b.Method)
	}
	if b.nccl != nil {
		row.Engine, row.Provider, d.Sleeps = "nccl", b.nccl.Describe(row.TookEffect), true
		if row.TookEffect["aggregate"] {
			row.TookEffect["aggregate"] = b.spec.Posts > 1
		}
	}
	if b.role != measured {
		row.Test, d.Unsampled = string(b.role), true
	}
	if b.played > 0 {
		d.Clock, d.MostSamples = &b.clock, b.samplesPerLane()
	}
	return d
}
