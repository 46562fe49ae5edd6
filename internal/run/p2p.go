package run

import (
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// Benchmark is what point-to-point and collective benchmarks have in common.
type Benchmark struct {
	Plan        bench.Plan // without its Benchmarks
	Variant     Variant
	AllVariants bool // instead of that one
	GPU         GPUOptions
	// NCCLTests says that the program was called by a name of nccl-tests, and OwnAlgorithm that ours was asked for.
	NCCLTests, OwnAlgorithm bool
}

// Variant is a way to use GIN.
type Variant struct{ Strong, SkipCredit bool }

// Variants lists those to measure.
func (b Benchmark) Variants() []Variant {
	if b.AllVariants {
		return []Variant{{false, false}, {false, true}, {true, false}, {true, true}}
	}
	return []Variant{b.Variant}
}

// PointToPoint is a benchmark between two ranks, or with a pattern among any number.
type PointToPoint struct {
	Benchmark
	Spec    p2p.Spec // without its variant and configuration
	Pattern p2p.Pattern
}

// ErrTwoRanks is why a PointToPoint refuses a job of another size.
var ErrTwoRanks = errors.New("this benchmark takes exactly 2 ranks")

func (p PointToPoint) specOf(v Variant) p2p.Spec {
	p.Spec.Strong, p.Spec.SkipCredit, p.Spec.Config = v.Strong, v.SkipCredit, p.Plan.Config
	return p.Spec
}

// Specs lists the variants that the op has.
func (p PointToPoint) Specs() (specs []p2p.Spec) {
	for _, v := range p.Variants() {
		if !v.Strong || p.Spec.Op.Signals() {
			specs = append(specs, p.specOf(v))
		}
	}
	return specs
}

func (p PointToPoint) validate(job fabric.Job) error {
	switch size := job.Size(); {
	case p.Plan.Load != "":
		return validateLoad(job)
	case size == 2, size > 2 && p.Pattern != "":
		return nil
	case p.Pattern != "":
		return Usagef("--pattern takes at least 2 ranks, but the job has 1")
	case size == 1:
		return Usagef("%w, but the launcher started 1; ask it for 2, or add --np 2 to start both here", ErrTwoRanks)
	}
	return Usagef("%w, but the launcher started %d", ErrTwoRanks, job.Size())
}

func (p PointToPoint) run(r *rank) error {
	if p.Plan.Load != "" {
		r.group = splitForLoad(r.job, 2)
		return r.onGroupTransport(func(world, own *transport.Domain) error { return p.measure(r, world, own) })
	}
	deviceMemory := p.GPU.Memory[0] == gpu.DeviceMemory && p.Plan.Config.Engine == gin.Proxy
	return r.onHostTransport(deviceMemory, func(domain *transport.Domain) error { return p.measure(r, nil, domain) })
}

func (p PointToPoint) measure(r *rank, world, domain *transport.Domain) error {
	p.keepOrderOn(r, domain)
	o, err := openBackEnd(r, p, domain, p.hostOnly() == "" && p.allowsGPU(r), backEnd.openPointToPoint)
	if err != nil {
		return err
	}
	return o.measure(r, o.workload, bench.Site{Domain: domain, World: world})
}

// keepOrderOn is for ping-pong of plain puts, which watches the last word. On a fabric that reorders, that word could
// arrive and be answered before the rest, so it is sent by itself.
func (p *PointToPoint) keepOrderOn(r *rank, domain *transport.Domain) {
	watchesLastWord := p.Spec.Test == p2p.PingPong && p.Spec.Op == p2p.Put && !p.Spec.SeveralPuts()
	if watchesLastWord && !p.Spec.StrictOrder && r.Transport.Host && fabricOf(domain).Traits().Reorders {
		p.Spec.StrictOrder = true
		r.recorder.Note("this fabric may deliver the end of a put first, so the last word is sent by itself, as with --strict_order")
	}
}

// hostPlan has the host's benchmark of each variant.
func (p PointToPoint) hostPlan(job fabric.Job) bench.Plan {
	for _, spec := range p.Specs() {
		var benchmark kernel.Benchmark = spec
		if p.Pattern != "" {
			benchmark = p2p.NewManySenders(spec, p.Pattern, hosts.Names(job))
		}
		p.Plan.Benchmarks = append(p.Plan.Benchmarks, benchmark)
	}
	return p.Plan
}

func (p PointToPoint) warnOfPattern(r *rank) {
	if ranks := r.job.Size(); p.Pattern == p2p.Pairs && ranks%2 == 1 {
		r.recorder.Warn(fmt.Sprintf("rank %d is in no pair, since the number of ranks is odd", ranks-1))
	}
}

// hostOnly names the flag that the GPU kernels lack, if one was given.
func (p PointToPoint) hostOnly() string {
	switch {
	case p.Plan.Load != "":
		return "--load"
	case p.Pattern != "":
		return "--pattern"
	}
	return ""
}
