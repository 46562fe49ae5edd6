package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/coll"
	"github.com/ginbench/ginbench/internal/plan"
	"github.com/ginbench/ginbench/internal/reduce"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/transport"
)

// venue is where collectives run.
type venue struct {
	engine    coll.Engine
	transport string
	gpu       ownGPU
	// reserve, if not nil, takes the memory that the layouts need, or says that they do not fit. It is collective.
	reserve func(layouts []plan.Layout) error
	close   func() error // or nil
}

func openVenue(job *launch.Job, r request, hostTransport string, report *report) (*venue, error) {
	if r.transport == "mpi" {
		return openMPIVenue(job, report)
	}
	if v, err := openGPUVenue(job, r, hostTransport == "shm", report); v != nil || err != nil {
		return v, err
	}
	engine := r.spec.Config.Engine
	return &venue{engine: coll.Host{Mapped: hostTransport == "shm" && (engine == "" || engine == gin.Direct), Config: r.spec.Config},
		transport: hostTransport}, nil
}

func measureCollective(job *launch.Job, r request, domain *transport.Domain, report *report) error {
	v, err := openVenue(job, r, domain.Describe().Name, report)
	if err != nil {
		return err
	}
	if job.Size() == 1 {
		report.Warn("a collective of one rank measures no communication")
	}
	benchmarks, err := r.collectiveBenchmarks(v.engine, job.Size(), report)
	if err != nil {
		return err
	}
	r.plan.Sizes = r.usefulSizes(benchmarks[0], report)
	r.plan.Benchmarks, r.plan.Together = nil, len(r.variantsOf(plan.Spec{Kind: r.command.kind}))
	var layouts []plan.Layout
	for _, b := range benchmarks {
		r.plan.Benchmarks = append(r.plan.Benchmarks, b)
		for _, size := range r.plan.Sizes {
			if v.reserve != nil && b.Spec.Root == benchmarks[0].Spec.Root { // the root changes no layout
				layouts = append(layouts, b.Layout(size))
			}
		}
	}
	if v.reserve != nil {
		err = v.reserve(layouts)
	}
	if err == nil {
		err = measure(job, r, bench.Site{Domain: domain}, v.transport, v.gpu, report)
	}
	if err != nil || v.close == nil {
		return err
	}
	return v.close()
}

// usefulSizes leaves out of a default sweep the sizes that are too small for every rank to have a block.
func (r request) usefulSizes(b coll.Benchmark, report *report) []int {
	sizes := r.plan.Sizes
	if r.collective.datatype == every {
		b.Spec.Type = reduce.Double // the widest
	}
	empty := func(size int) bool { return size > 0 && b.SpecAt(size).ArrayBytes() == 0 }
	for !r.leastGiven && len(sizes) > 1 && empty(sizes[0]) {
		sizes = sizes[1:]
	}
	if slices.ContainsFunc(sizes, empty) {
		report.Note("as in nccl-tests, sizes are rounded down to whole elements, and each rank's block to 16 bytes; some become 0")
	}
	return sizes
}

// chosen gives the numbers of the names that a flag's value stands for.
func chosen(value string, names []string) (numbers []int) {
	for number, name := range names {
		if value == every || value == name {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// collectiveBenchmarks are in the order of nccl-tests: by type, then by op, then by root.
func (r request) collectiveBenchmarks(engine coll.Engine, ranks int, report *report) (all []coll.Benchmark, err error) {
	kind, c := r.command.kind, r.collective
	ops, firstRoot, lastRoot := []int{int(reduce.Sum)}, 0, 0
	if kind.Reduces() {
		ops = chosen(c.op, reduce.OpNames)
	}
	if kind.Rooted() {
		if firstRoot, lastRoot = int(c.root), int(c.root); c.root == everyRoot {
			firstRoot, lastRoot = 0, ranks-1
		}
	}
	var refusal error
	for _, datatype := range chosen(c.datatype, reduce.TypeNames) {
		for _, op := range ops {
			spec := plan.Spec{Kind: kind, Ranks: ranks, Type: reduce.Type(datatype), Op: reduce.Op(op)}
			if reason := engine.Refuses(spec); reason != nil {
				refusal = errors.Join(refusal, reason)
				report.Warn(fmt.Sprint("left out, because ", reason))
				continue
			}
			for spec.Root = firstRoot; spec.Root <= lastRoot; spec.Root++ {
				for _, variant := range r.variantsOf(spec) {
					all = append(all, coll.Benchmark{Engine: engine, Spec: variant, Unalign: c.unalign, Checks: c.checks,
						Unbatched: c.perIteration == 1, Timing: coll.Timing{Calls: c.calls, Blocking: c.blocking, Touch: c.touch}})
				}
			}
		}
	}
	if all == nil {
		return nil, refusal
	}
	// A library may have a limit on the count, which must show before anything runs.
	for _, b := range all {
		err = cmp.Or(err, engine.Refuses(b.SpecAt(slices.Max(r.plan.Sizes))))
	}
	return all, err
}

// variantsOf gives the rows of one size, which take turns.
func (r request) variantsOf(spec plan.Spec) (all []plan.Spec) {
	algorithms, placements := []plan.Algorithm{""}, []bool{r.collective.placement == "in"}
	switch name := r.collective.algorithm; name {
	case every:
		algorithms = spec.Kind.Algorithms()
	case "auto", coll.Library:
	default:
		algorithms[0] = plan.Algorithm(name)
	}
	if r.collective.placement == "both" || r.format == "nccl" {
		placements = []bool{false, true}
	}
	for _, spec.Algorithm = range algorithms {
		for _, v := range r.ginVariants() {
			if spec.Strong, spec.FlushEvery = v.strong, 0; v.skipsCredit {
				spec.FlushEvery = max(2, r.spec.Config.QueueDepth/2)
			}
			for _, spec.InPlace = range placements {
				all = append(all, spec)
			}
		}
	}
	return all
}
