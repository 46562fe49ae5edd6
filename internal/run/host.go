package run

import (
	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/bench/moe"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// hostBackEnd runs benchmarks on CPUs, over one of package transport's.
type hostBackEnd struct{ name string }

func (h hostBackEnd) Probe() (string, error) { return transport.Probe(h.name) }

func (hostBackEnd) openPointToPoint(r *rank, p PointToPoint, domain *transport.Domain) (opened[bench.Plan], error) {
	p.warnOfHost(r, p.hostOnly())
	if p.Pattern != "" {
		p.warnOfPattern(r)
	}
	return opened[bench.Plan]{workload: p.hostPlan(r.job), transport: domain.Describe().Name}, nil
}

func (hostBackEnd) openCollectives(r *rank, c Collective, domain *transport.Domain) (opened[collective.Engine], error) {
	if c.Plan.Load != "" {
		c.warnOfHost(r, "--load")
	}
	if c.FirstDevice != nil {
		r.recorder.Note("NCCL_TESTS_DEVICE has no effect on the host")
	}
	host := collective.Host{Config: c.Plan.Config}
	if engine := c.Plan.Config.Engine; (engine == "" || engine == gin.Direct) && !c.makesLoad(r) {
		host.Hosts = plan.NewHosts(fabric.MemoryGroups(fabricOf(domain), r.peers().Size()))
	}
	return opened[collective.Engine]{workload: host, transport: domain.Describe().Name}, nil
}

func (hostBackEnd) openMoE(r *rank, m MoE, domain *transport.Domain) (opened[moe.Engine], error) {
	host := moe.Host{Config: m.Plan.Config, LocalRanks: len(hosts.LocalRanks(r.job))}
	return opened[moe.Engine]{workload: host, transport: domain.Describe().Name}, nil
}

func (hostBackEnd) openMemory(job fabric.Job, host fabric.Domain, session *gpu.Session) (*memdomain.Domain, error) {
	return memdomain.Open(job, host, session)
}

// warnOfHost speaks up where GPU kernels would have run without a flag.
func (b Benchmark) warnOfHost(r *rank, flag string) {
	if flag != "" && b.allowsGPU(r) && pickGPU(r.job).device != nil {
		r.recorder.Warn("measuring the host, because the GPU kernels have no " + flag)
	}
}
