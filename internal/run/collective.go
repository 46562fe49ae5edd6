package run

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/launch"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// Collective is a benchmark of one collective, in every combination of what is listed.
type Collective struct {
	Benchmark
	Kind       plan.Kind
	Types      []reduce.Type
	Ops        []reduce.Op
	MulSum     bool             // after the ops
	Root       int              // or EveryRoot
	Algorithms []plan.Algorithm // an empty one is chosen by size
	InPlace    []bool
	Library    bool                 // call the back end's own collective
	Template   collective.Benchmark // without its engine, its spec and Touch
	Touch      *bool                // nil leaves it to Touches

	SkipEmpty  bool // leave out the first sizes, while they are too small for every rank to have a block
	Timestamps bool

	// These are for NCCL's own collectives. LibraryFlag is the name of a flag that has no meaning without those.
	Registration             gpu.Registration
	GraphLaunches, CTAPolicy int
	LibraryFlag              string

	// These are for ginbench's kernel where it stands in for one of nccl-tests.
	DeviceImplementation, MaxCTAs int
	Route                         gpu.Route

	Traffic      Traffic
	Split        Split
	RanksPerTask int  // for each process that a launcher or --np starts
	FirstDevice  *int // the GPU of a task's first rank, or nil to choose by the rank's place on its host
}

// EveryRoot has each rank be the root in turn.
const EveryRoot = -1

// Touches reports whether the timed calls touch their buffers. On the host they do unless told not to, since data
// that nobody writes or reads stays in one core's cache. On GPUs they do only if told to, as in nccl-tests.
func (c Collective) Touches(onGPU bool) bool {
	if c.Touch != nil {
		return *c.Touch
	}
	return !onGPU && c.Kind.HasData()
}

// asNCCLTests reports whether the run is one that nccl-tests could make, if there are GPUs.
func (c Collective) asNCCLTests() bool {
	return c.NCCLTests && (c.Library || c.DeviceImplementation > 0)
}

func (c Collective) validate(job fabric.Job) error {
	if err := validateLoad(job); err != nil && c.Plan.Load != "" {
		return err
	}
	_, smallest, largest := c.groupSizes(job)
	switch {
	case c.Root >= job.Size():
		return Usagef("-r/--root %d: the ranks are 0 to %d", c.Root, job.Size()-1)
	case c.Root >= smallest:
		return Usagef("-r/--root %d: the root counts within each group, and the smallest has the ranks 0 to %d", c.Root, smallest-1)
	}
	return c.Traffic.validate(largest)
}

func (c Collective) run(r *rank) error {
	r.recorder.timestamps = c.Timestamps
	if err := c.openAndMeasure(r); err != nil {
		return err
	}
	return r.recorder.checkBandwidth()
}

func (c Collective) openAndMeasure(r *rank) error {
	if c.Split == (Split{}) && c.Plan.Load == "" {
		return r.onHostTransport(false, func(domain *transport.Domain) error { return c.measure(r, nil, domain) })
	}
	r.group, c.Template.Split = c.groupOf(r.job), c.Split.String()
	if _, largest := r.group.SizeRange(); largest == 1 { // only now are the ranks known to have the same expression
		alone := Usagef("splitting by %s puts each rank in a group of its own, so there is nothing to measure", c.Split)
		if r.job.Rank() > 0 {
			return Usagef("%w: %w", alone, launch.ErrReportedByPeer)
		}
		return alone
	}
	return r.onGroupTransport(func(world, own *transport.Domain) error { return c.measure(r, world, own) })
}

func (c Collective) measure(r *rank, world, domain *transport.Domain) error {
	mayUseGPU := c.allowsGPU(r) && c.Plan.Load == "" && c.Plan.Config.Engine == "" // only the host has a choice of engines
	o, err := openBackEnd(r, c, domain, mayUseGPU, backEnd.openCollectives)
	if err != nil {
		return err
	}
	own, smallest, largest := c.groupSizes(r.job)
	if c.Traffic.Warning != "" {
		r.recorder.Warn(c.Traffic.Warning)
	}
	if largest == 1 {
		r.recorder.Warn("a collective of one rank measures no communication")
	} else if smallest == 1 {
		r.recorder.Warn("a group of one rank communicates with nobody, and so has no rows")
	}
	c.Template.Touch = c.Touches(o.gpu.device != nil)
	where := "the host"
	if o.gpu.device != nil {
		where, c.Template.AsNCCLTests = "GPUs", c.asNCCLTests()
	}
	benchmarks, err := c.benchmarks(o.workload, own, smallest, r.recorder)
	if err != nil {
		return err
	}
	c.Plan.Sizes, c.Plan.Together = c.sizes(benchmarks[0], largest, r.recorder), len(c.variantsOf(plan.Spec{}))
	c.Plan.Repeats = c.Plan.Repeats || smallest != largest // or the groups would leave out different sizes
	var layouts []plan.Layout
	for _, b := range benchmarks {
		c.Plan.Benchmarks = append(c.Plan.Benchmarks, b)
		for _, size := range c.Plan.Sizes {
			if b.Spec.Root == benchmarks[0].Spec.Root { // the root changes no layout
				layouts = append(layouts, b.Layout(size))
			}
		}
	}
	if err := o.workload.Reserve(layouts); err != nil {
		return err
	}
	if err := r.rejoin(fmt.Sprintf("%d benchmarks on %s", len(benchmarks), where)); err != nil {
		return err
	}
	if err := r.keepGroupsApart(o.gpu); err != nil {
		return err
	}
	if err := r.agreeOnGIN(o.route); err != nil {
		return err
	}
	return o.measure(r, c.Plan, bench.Site{Domain: domain, World: world})
}

func (c Collective) sizes(b collective.Benchmark, ranks int, recorder *recorder) []int {
	sizes := c.Plan.Sizes
	b.Spec.Ranks = ranks
	if len(c.Types) > 1 {
		b.Spec.Type = reduce.Double // the widest
	}
	empty := func(size int) bool { return size > 0 && b.SpecAt(size).ArrayBytes() == 0 }
	for c.SkipEmpty && len(sizes) > 1 && empty(sizes[0]) {
		sizes = sizes[1:]
	}
	if slices.ContainsFunc(sizes, empty) {
		recorder.Note("as in nccl-tests, sizes are rounded down to whole elements, and each rank's block to 16 bytes; some become 0")
	}
	return sizes
}

// benchmarks are in the order of nccl-tests: by type, then by op, then by root.
func (c Collective) benchmarks(engine collective.Engine, ranks, roots int, recorder *recorder) (all []collective.Benchmark, refusals error) {
	firstRoot, lastRoot := c.Root, c.Root
	if c.Root == EveryRoot {
		firstRoot, lastRoot = 0, roots-1
	}
	b := c.Template
	b.Engine, b.Traffic = engine, c.Traffic.Name
	ops := c.Ops
	if c.MulSum {
		ops = append(slices.Clone(ops), reduce.Sum)
	}
	for _, datatype := range c.Types {
		for i, op := range ops {
			spec := plan.Spec{Kind: c.Kind, Ranks: ranks, Type: datatype, Op: op, Traffic: c.Traffic.Pattern}
			b.Premultiply = i == len(c.Ops)
			if reason := refuses(engine, spec, b.Premultiply); reason != nil {
				refusals = errors.Join(refusals, reason)
				recorder.Warn(fmt.Sprint("left out, because ", reason))
				continue
			}
			for spec.Root = firstRoot; spec.Root <= lastRoot; spec.Root++ {
				for _, b.Spec = range c.variantsOf(spec) {
					all = append(all, b)
				}
			}
		}
	}
	if all == nil {
		return nil, refusals
	}
	// A library may have a limit on the count, which must show before anything runs.
	for _, b := range all {
		if err := engine.Refuses(b.SpecAt(slices.Max(c.Plan.Sizes))); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func refuses(engine collective.Engine, spec plan.Spec, premultiply bool) error {
	if p, able := engine.(collective.Premultiplier); premultiply && (!able || !p.CanPremultiply()) {
		return errors.New("mulsum runs only on the host's own collectives, and on those of NCCL 2.11 or newer")
	}
	return engine.Refuses(spec)
}

// variantsOf gives the rows of one size, which take turns.
func (c Collective) variantsOf(spec plan.Spec) (all []plan.Spec) {
	for _, spec.Algorithm = range c.Algorithms {
		for _, v := range c.Variants() {
			spec.Strong, spec.FlushEvery = v.Strong, 0
			if v.SkipCredit {
				spec.FlushEvery = max(2, c.Plan.Config.QueueDepth/2)
			}
			for _, spec.InPlace = range c.InPlace {
				all = append(all, spec)
			}
		}
	}
	return all
}
