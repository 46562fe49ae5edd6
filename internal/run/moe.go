package run

import (
	"fmt"

	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/bench/moe"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// MoE is the benchmark of dispatch and combine. The plan's sizes are numbers of tokens.
type MoE struct {
	Benchmark
	Template  moe.Benchmark // without its engine, variant, phase and anything of the ranks
	Doorbells []bool        // whether they are held, for each variant

	// Of routing from a file:
	File      string
	FileRanks int
}

// ValidateFor says why the benchmark cannot run on so many ranks.
func (m MoE) ValidateFor(ranks int) error {
	switch {
	case m.File != "" && m.FileRanks != ranks:
		return Usagef("--routing %s is for ranks 0 to %d, but the job has %d; a rank without tokens can have a line of -1", m.File, m.FileRanks-1, ranks)
	case m.Template.Delay.Rank >= ranks:
		return Usagef("--slow_rank %d: the ranks are 0 to %d", m.Template.Delay.Rank, ranks-1)
	}
	return m.ValidateShape(ranks)
}

// ValidateShape is the part of ValidateFor that more ranks cannot mend.
func (m MoE) ValidateShape(ranks int) error {
	shape := m.Template.Shape
	for _, tokens := range m.Plan.Sizes {
		shape.Ranks, shape.Tokens = ranks, tokens
		if err := shape.Validate(); err != nil {
			return UsageError{err}
		}
	}
	return nil
}

func (m MoE) validate(job fabric.Job) error { return m.ValidateFor(job.Size()) }

func (m MoE) run(r *rank) error {
	if m.File != "" {
		if err := m.checkFile(r); err != nil {
			return err
		}
	}
	return r.onHostTransport(false, func(domain *transport.Domain) error { return m.measure(r, domain) })
}

// checkFile is collective. Each rank has read the file for itself, and Traffic has its digest.
func (m MoE) checkFile(r *rank) error {
	rank, err := firstUnlike(r.job, []byte(m.Template.Traffic))
	if rank > 0 {
		return fmt.Errorf("--routing %s is not the same on rank 0 (host %s) and on rank %d (host %s)", m.File, r.job.Host(0), rank, r.job.Host(rank))
	}
	return err
}

func (m MoE) measure(r *rank, domain *transport.Domain) error {
	mayUseGPU := m.allowsGPU(r) && m.Plan.Config.Engine == "" // only the host has a choice of engines
	o, err := openBackEnd(r, m, domain, mayUseGPU, backEnd.openMoE)
	if err != nil {
		return err
	}
	like, ranks := m.Template, r.job.Size()
	like.Engine, like.Shape.Ranks, like.Hosts = o.workload, ranks, hosts.Names(r.job)
	if ranks == 1 {
		r.recorder.Warn("a collective of one rank measures no communication")
	} else if experts := like.Shape.Experts; experts%ranks != 0 {
		r.recorder.Note(fmt.Sprintf("%d experts do not divide among %d ranks, so some have %d and some %d", experts, ranks, experts/ranks+1, experts/ranks))
	}
	for _, like.Phase = range []moe.Phase{moe.Dispatch, moe.Combine, moe.Both} {
		for _, v := range m.Variants() {
			for _, held := range m.Doorbells {
				like.Variant = moe.Variant{Strong: v.Strong, SkipCredit: v.SkipCredit, Aggregate: held}
				m.Plan.Benchmarks = append(m.Plan.Benchmarks, like)
			}
		}
	}
	var layouts []moe.Layout
	for _, tokens := range m.Plan.Sizes {
		layouts = append(layouts, like.Task(tokens).Layout)
	}
	if err := o.workload.Reserve(layouts); err != nil {
		return err
	}
	return o.measure(r, m.Plan, bench.Site{Domain: domain})
}
