package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/cli/nccltests"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/run"
	"github.com/ginbench/ginbench/results"
)

func collectiveCommands() (all []command) {
	for _, kind := range plan.Kinds {
		c := command{name: string(kind), summary: kind.Summary(), examples: examplesOf(string(kind), kind.Examples()), abbreviates: true,
			common: "datatype op root algo" + commonSizeFlags + commonJobFlags,
			new:    func(c command, flags *pflag.FlagSet) action { return newCollective(c, flags, kind) }}
		all = append(all, c)
	}
	return all
}

type collectiveAction struct {
	benchmark
	ncclFlags
	kind                               plan.Kind
	datatype, op, placement, algorithm string
	root                               rootChoice
	calls, checks, cycles, unalign     int
	blocking                           collective.Blocking
	average                            nccltests.Average
	perIteration, timestamps           int
	touch                              bool
	split                              run.Split
	traffic                            run.Traffic
	gpus, threads                      int
	variables                          nccltests.Variables
}

const maxRanksPerTask = 256

// rootChoice is a rank, or run.EveryRoot.
type rootChoice int

func (r *rootChoice) Type() string   { return "RANK" }
func (r *rootChoice) String() string { return strconv.Itoa(int(*r)) }

func (r *rootChoice) Set(text string) error {
	if text == every || text == "-1" { // which is how nccl-tests keeps "all"
		*r = run.EveryRoot
		return nil
	}
	if err := (count[rootChoice]{r, 0, 1 << 20}).Set(text); err != nil {
		return fmt.Errorf("%w, or all", err)
	}
	return nil
}

func newCollective(command command, flags *pflag.FlagSet, kind plan.Kind) action {
	c := &collectiveAction{benchmark: newBenchmark(command, 8), kind: kind, datatype: "float", op: "sum", algorithm: "auto",
		calls: 1, checks: 1, cycles: 1, gpus: 1, threads: 1, average: nccltests.MeanOfRanks}
	if p := command.program; p != nil {
		c.sweep = sweep{least: p.Bytes, most: p.Bytes, step: p.StepBytes, lenient: true}
	}
	c.sweep.collective = true
	c.sweep.addFlags(flags, &c.Plan)
	addShortChoice(flags, &c.datatype, "datatype", "d", "type of the elements", append(slices.Clone(reduce.TypeNames), every)...)
	addShortChoice(flags, &c.op, "op", "o", "reduction operator", append(slices.Clone(reduce.OpNames), collective.MulSum, every)...)
	flags.VarP(&c.root, "root", "r", "rank of the root, or all for each rank in turn")
	addChoice(flags, &c.placement, "placement", "run out of place, in place, or both (default: out, but both in the _perf programs)", "out", "in", "both")
	algorithms := []string{"auto"}
	for _, algorithm := range kind.Algorithms() {
		algorithms = append(algorithms, string(algorithm))
	}
	addChoice(flags, &c.algorithm, "algo", "algorithm to time (library is NCCL's or MPI's own)", append(algorithms, every, collective.Library)...)
	flags.BoolVar(&c.touch, "touch", false,
		"write the input and read the output in every timed call, as an application would (default: true on the host, false on GPUs)")
	flags.VarP(count[int]{&c.checks, 0, 1 << 30}, "check", "c", "how many results to check after each round of iterations; 0 for none")
	flags.VarP(count[int]{&c.calls, 1, 1 << 20}, "agg_iters", "m", "calls in each iteration; the reported time is per call")
	flags.VarP(count[int]{&c.cycles, 0, 1 << 30}, "run_cycles", "N", "run all the sizes N times; 0 runs until interrupted")
	flags.VarP(count[collective.Blocking]{&c.blocking, 0, 3}, "blocking", "z",
		"1 adds a timed barrier after each call, 2 waits for each call to complete, and 3 adds an untimed barrier after each iteration")
	flags.VarP(count[int]{&c.unalign, 0, 1 << 20}, "unalign", "u", "misalign the buffers by N elements")
	flags.VarP(count[nccltests.Average]{&c.average, 0, 3}, "average", "a",
		"which time --format nccl prints: 0 for rank 0's, 1 for the mean of the ranks, 2 for the minimum, 3 for the maximum")
	flags.VarP(count[int]{&c.perIteration, 0, 1}, "per_iter_timing", "I", "1 times each iteration separately, and adds their statistics to --format nccl")
	flags.VarP(count[int]{&c.timestamps, 0, 1}, "report_timestamps", "S", "1 prints the time of day of each row")
	flags.Var(split{&c.split}, "split", "split the ranks into groups that run at the same time, by AND, OR, MOD or DIV of the rank, such as 'MOD 8'")
	flags.VarP(count[int]{&c.gpus, 1, maxRanksPerTask}, "ngpus", "g", "GPUs for each launched process; ginbench starts a rank for each")
	flags.VarP(count[int]{&c.threads, 1, maxRanksPerTask}, "nthreads", "t", "multiply -g by N, as the threads of nccl-tests do")
	c.addNCCLFlags(flags, command)
	c.addLoadFlag(flags)
	c.addVariantFlags(flags)
	c.addEngineFlags(flags)
	nccltests.AddRefusedFlags(flags)
	c.addFlags(flags, format.Benchmarks, anyTransport)
	hideMisplaced(flags, c.foreign)
	return c
}

// foreign says why a flag is of no use to this collective, whatever the others are.
func (c *collectiveAction) foreign(name string) string {
	switch {
	// The programs of nccl-tests all take these two, and scripts give them to all.
	case name == "op" && !c.kind.Reduces() && c.command.program == nil:
		return "belongs to all_reduce, reduce_scatter and reduce"
	case name == "root" && !c.kind.Rooted() && c.command.program == nil:
		return "belongs to broadcast, reduce, gather and scatter"
	case !c.kind.HasData() && slices.Contains(slices.Concat(sizeFlags, []string{"datatype", "touch", "unalign"}), name):
		return c.noData()
	}
	return ""
}

func (c *collectiveAction) noData() string {
	return fmt.Sprintf("does not apply to %s, which has no data", c.kind)
}

func (c *collectiveAction) misplaced(name string) string {
	switch {
	case name == "run_cycles" && c.Plan.Duration > 0:
		return "and --duration exclude each other: give either, not both"
	case name == "placement" && !c.kind.HasData():
		return c.noData()
	case c.Format.OneLineASize && name == "algo" && c.algorithm == every:
		return "all gives several rows for each size, which --format nccl cannot show"
	case name == "algo" && c.algorithm == collective.Library && !c.Transport.Library && (!c.NCCLTests || !c.Transport.IsAuto()):
		return "library needs --transport nccl or --transport mpi"
	case name == "algo" && c.Transport.OnlyLibrary && c.algorithm != collective.Library && c.algorithm != "auto":
		return fmt.Sprintf("does not apply to --transport %s, where the library chooses", c.Transport)
	case (name == "ngpus" || name == "nthreads") && c.gpus*c.threads > maxRanksPerTask:
		return fmt.Sprintf("makes more than %d ranks for each process", maxRanksPerTask)
	case (name == "ngpus" || name == "nthreads") && c.gpus*c.threads > 1 && c.Transport.OnlyLibrary:
		return "must be 1 for --transport mpi, which connects only the processes that its launcher started"
	case name == "engine" && c.NeedsGPU(c.Transport):
		return "does not apply to collectives on a GPU"
	case name == "gin_rsm" && c.NeedsGPU(c.Transport):
		return "does not apply to collectives on a GPU, where one thread posts"
	case name == "gin_tx_depth" && c.Plan.Config.QueueDepth < 2:
		return "must be at least 2, for a put and its signal"
	case name == "gpu" && !c.Transport.OnGPU() && !c.Transport.IsAuto():
		return "runs collectives only on --transport cuda or nccl"
	}
	return ""
}

// triesLibrary reports whether a library's collectives are timed, if it can run.
func (c *collectiveAction) triesLibrary() bool {
	return c.algorithm == collective.Library || c.NCCLTests && !c.OwnAlgorithm
}

func (c *collectiveAction) validate(flags *pflag.FlagSet) (err error) {
	if c.sweep.lenient && (c.sweep.factor > 1 || c.sweep.step == 0) {
		c.sweep.step, c.sweep.factor = 0, max(c.sweep.factor, 1)
	}
	if err := c.chooseDeviceKernel(); err != nil {
		return err
	}
	// Under the names of nccl-tests, NCCL is timed unless a flag asks for something that only ours have.
	c.OwnAlgorithm = c.algorithm != collective.Library &&
		(!c.Transport.IsAuto() || slices.ContainsFunc(append([]string{"algo", "interface", "nic"}, ginFlags...), flags.Changed))
	c.GPU.Required = c.GPU.Required || c.algorithm == collective.Library && c.Transport.IsAuto()
	callsLibrary := c.Transport.OnlyLibrary || c.algorithm == collective.Library
	if err := c.check(flags, c.ginRule(callsLibrary), c.sweep.misplaced, c.foreign, c.congestionRule, c.ncclRule, c.misplaced); err != nil {
		return err
	}
	c.applyNCCLFlags()
	if c.kind.HasData() {
		if c.Plan.Sizes, err = c.sweep.sizes(flags); err != nil {
			return err
		}
	}
	if err := c.readEnvironment(flags); err != nil {
		return usage(err)
	}
	if c.Plan.Load != "" && c.split != (run.Split{}) {
		return usagef("--load makes groups of its own, so it excludes --split and NCCL_TESTS_SPLIT")
	}
	c.Plan.Repeats, c.Plan.Cycles = c.NCCLTests, cmp.Or(c.cycles, bench.Endless)
	work, settings := c.work(flags), c.ncclSettings()
	c.Work, c.Sizes, c.CheckRows = work, c.Plan.Sizes, settings.CheckBandwidth
	if c.Format.Name == nccltests.Format.Name {
		c.Format.Live = settings.LiveRun(work.Touches)
	}
	return nil
}

// readEnvironment follows the choice of the sizes, since a matrix has one size and so replaces the sweep.
func (c *collectiveAction) readEnvironment(flags *pflag.FlagSet) (err error) {
	c.variables, err = nccltests.ReadVariables()
	if err == nil && c.kind.Uneven() {
		c.traffic, err = nccltests.ReadTraffic()
	}
	c.split = cmp.Or(c.split, c.variables.Split)
	c.Variables = strings.TrimSpace(c.split.String() + " " + c.traffic.Name)
	if err != nil || c.traffic.Pattern == nil || c.traffic.Pattern.Matrix == nil {
		return err
	}
	if flags.Changed("minbytes") && flags.Changed("maxbytes") && len(c.Plan.Sizes) > 1 {
		return fmt.Errorf("%s gives the only size, so -b/--minbytes must equal -e/--maxbytes", nccltests.MatrixVariable)
	}
	c.Plan.Sizes = []int{c.sweep.most}
	if flags.Changed("maxbytes") {
		c.traffic.MaxBytes = cmp.Or(c.sweep.most, 1)
	}
	return nil
}

func (c *collectiveAction) work(flags *pflag.FlagSet) run.Collective {
	w := run.Collective{Benchmark: c.Benchmark, Kind: c.kind, Types: numbersOf[reduce.Type](c.datatype, reduce.TypeNames),
		Ops: []reduce.Op{reduce.Sum}, Algorithms: []plan.Algorithm{""}, InPlace: []bool{c.placement == "in"},
		Library: c.triesLibrary(), Traffic: c.traffic, LibraryFlag: c.libraryFlag(),
		Registration: c.registration, GraphLaunches: c.graphLaunches, CTAPolicy: c.ctaPolicy,
		DeviceImplementation: c.implementation, MaxCTAs: c.ctas, Route: c.kernel.Route,
		Split: c.split, FirstDevice: c.variables.Device, RanksPerTask: c.gpus * c.threads, SkipEmpty: !flags.Changed("minbytes"), Timestamps: c.timestamps == 1,
		Template: collective.Benchmark{Unalign: c.unalign, Checks: c.checks, Unbatched: c.perIteration == 1,
			Timing: collective.Timing{Calls: c.calls, Blocking: c.blocking}}}
	if flags.Changed("touch") {
		w.Touch = &c.touch
	}
	// Only under the names of nccl-tests does "all" take in the 8-bit floats and mulsum, which not every back end has.
	if c.datatype == every && !c.NCCLTests {
		w.Types = slices.DeleteFunc(w.Types, reduce.Type.IsFloat8)
	}
	if c.kind.Reduces() && c.op == collective.MulSum {
		w.Ops, w.MulSum = nil, true
	} else if c.kind.Reduces() {
		w.Ops, w.MulSum = numbersOf[reduce.Op](c.op, reduce.OpNames), c.op == every && c.NCCLTests
	}
	if c.kind.Rooted() {
		w.Root = int(c.root)
	}
	if c.algorithm != "auto" && !w.Library {
		w.Algorithms = oneOrAll(plan.Algorithm(c.algorithm), c.kind.Algorithms())
	}
	if c.placement == "both" || c.placement == "" && c.NCCLTests {
		w.InPlace = []bool{false, true}
	}
	return w
}

// numbersOf gives the indices of the names that a flag's value stands for.
func numbersOf[Number reduce.Type | reduce.Op](value string, names []string) (numbers []Number) {
	for _, name := range oneOrAll(value, names) {
		numbers = append(numbers, Number(slices.Index(names, name)))
	}
	return numbers
}

func (c *collectiveAction) ncclSettings() *nccltests.Settings {
	like := results.Row{Test: string(c.kind), Algorithm: c.algorithm, Engine: string(c.Plan.Config.Engine),
		Options: results.Options{AutoAlgorithm: c.algorithm == "auto", Blocking: int(c.blocking),
			Traffic: c.traffic.Name, Registration: c.registration.Name(), GraphLaunches: c.graphLaunches,
			CTAPolicy: c.ctaPolicy, DeviceImplementation: c.implementation, MaxCTAs: c.ctas}}
	if c.Variant.Strong {
		like.Variant.Signal = "strong"
	}
	if c.Variant.SkipCredit {
		like.Variant.Credit = "skip"
	}
	return &nccltests.Settings{Program: nccltests.NameOf(c.command.name), Asked: like, PrefersNCCL: c.triesLibrary(),
		MinBytes: c.sweep.least, MaxBytes: c.sweep.most, Step: c.sweep.step, Factor: c.sweep.factor,
		Warmup: c.Plan.Warmup, Iterations: c.Plan.Iterations, Calls: c.calls, Checks: c.checks, Unalign: c.unalign,
		Threads: c.threads, GPUs: c.gpus, MinBusGBs: c.variables.MinBusGBs, CPUTime: c.cpuTime == 1, MemoryReport: c.memoryReport == 1,
		Average: c.average, PerIteration: c.perIteration == 1, Timestamps: c.timestamps == 1}
}
