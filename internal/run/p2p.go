package run

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench"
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
		return r.onGroupTransport(func(world, own *transport.Domain) error {
			p.keepOrderOn(r, own)
			return p.measureHost(r, bench.Site{Domain: own, World: world})
		})
	}
	deviceMemory := p.GPU.Memory[0] == gpu.DeviceMemory && p.Plan.Config.Engine == gin.Proxy
	return r.onHostTransport(deviceMemory, func(domain *transport.Domain) error { return r.Transport.pointToPoint(r, p, domain) })
}

// keepOrderOn has ping-pong of plain puts send the last word by itself where that could otherwise arrive, and be answered,
// before the rest.
func (p *PointToPoint) keepOrderOn(r *rank, domain *transport.Domain) {
	watchesLastWord := p.Spec.Test == p2p.PingPong && p.Spec.Op == p2p.Put && !p.Spec.SeveralPuts()
	if watchesLastWord && !p.Spec.StrictOrder && r.Transport.Host && fabricOf(domain).Traits().Reorders {
		p.Spec.StrictOrder = true
		r.recorder.Note("this fabric may deliver the end of a put first, so the last word is sent by itself, as with --strict_order")
	}
}

// measureGIN runs GPU kernels if it may and can, and otherwise the host's.
func measureGIN(r *rank, p PointToPoint, domain *transport.Domain) error {
	p.keepOrderOn(r, domain)
	if p.hostOnly() == "" && p.allowsGPU(r) {
		p.Plan.Benchmarks = p.benchmarks(r.job)
		if measured, err := measureOnGPU(r, p, domain); measured || err != nil {
			return err
		}
		if err := p.refuseHost(); err != nil {
			return err
		}
	}
	return p.measureHost(r, bench.Site{Domain: domain})
}

func (p PointToPoint) manySenders(spec p2p.Spec, job fabric.Job) p2p.ManySenders {
	return p2p.ManySenders{Flows: p2p.Flows{Spec: spec, Pattern: p.Pattern, Ranks: job.Size()}, HostOf: job.Host}
}

func (p PointToPoint) benchmarks(job fabric.Job) (all []kernel.Benchmark) {
	for _, spec := range p.Specs() {
		if p.Pattern == "" {
			all = append(all, spec)
		} else {
			all = append(all, p.manySenders(spec, job))
		}
	}
	return all
}

func (p PointToPoint) measureHost(r *rank, site bench.Site) error {
	if p.warnOfHost(r, p.hostOnly()); p.Pattern != "" {
		p.warnOfPattern(r)
	}
	p.Plan.Benchmarks = p.benchmarks(r.job)
	return r.measure(p.Plan, site, site.Domain.Describe().Name, ownGPU{})
}

func (p PointToPoint) warnOfPattern(r *rank) {
	if ranks := r.job.Size(); p.Pattern == p2p.Pairs && ranks%2 == 1 {
		r.recorder.Warn(fmt.Sprintf("rank %d is in no pair, since the number of ranks is odd", ranks-1))
	}
	senders, local := p.manySenders(p.Spec, r.job).Senders()
	if within := len(slices.DeleteFunc(local, func(is bool) bool { return !is })); within > 0 && within < len(senders) {
		r.recorder.Warn(fmt.Sprintf("the total includes streams that stay within a host, %d of %d; for the fabric alone, run one rank on each host", within, len(senders)))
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

// warnOfHost speaks up where GPU kernels would have run without a flag.
func (b Benchmark) warnOfHost(r *rank, flag string) {
	if flag != "" && b.allowsGPU(r) && pickGPU(r.job).device != nil {
		r.recorder.Warn("measuring the host, because the GPU kernels have no " + flag)
	}
}
