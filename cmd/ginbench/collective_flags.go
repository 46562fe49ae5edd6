package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/coll"
	"github.com/ginbench/ginbench/internal/output"
	"github.com/ginbench/ginbench/internal/plan"
	"github.com/ginbench/ginbench/internal/reduce"
)

const every = "all"

// collectiveSettings holds the flags that only collectives have.
type collectiveSettings struct {
	datatype, op, placement, algorithm string
	root                               rootChoice
	calls, checks, cycles, unalign     int
	blocking                           coll.Blocking
	average                            output.Average
	perIteration, timestamps           int
	touch                              bool
}

func defaultCollectiveSettings() collectiveSettings {
	return collectiveSettings{datatype: "float", op: "sum", algorithm: "auto", calls: 1, checks: 1, cycles: 1, average: output.MeanOfRanks}
}

// rootChoice is a rank, or everyRoot.
type rootChoice int

const everyRoot rootChoice = -1

func (r *rootChoice) Type() string   { return "RANK" }
func (r *rootChoice) String() string { return strconv.Itoa(int(*r)) }

func (r *rootChoice) Set(text string) error {
	if text == every || text == "-1" { // which is how nccl-tests keeps "all"
		*r = everyRoot
		return nil
	}
	if err := (count[rootChoice]{r, 0, 1 << 20}).Set(text); err != nil {
		return fmt.Errorf("%w, or all", err)
	}
	return nil
}

func (s *settings) addCollectiveFlags(flags *pflag.FlagSet, kind plan.Kind) {
	c := &s.collective
	s.addSweepFlags(flags)
	addShortChoice(flags, &c.datatype, "datatype", "d", "type of the elements", append(slices.Clone(reduce.TypeNames), every)...)
	addShortChoice(flags, &c.op, "op", "o", "the reduction", append(slices.Clone(reduce.OpNames), every)...)
	flags.VarP(&c.root, "root", "r", "the root's rank, or all")
	addChoice(flags, &c.placement, "placement", "out of place or in place (default: out, and both for --format nccl)", "out", "in", "both")
	algorithms := []string{"auto"}
	for _, algorithm := range kind.Algorithms() {
		algorithms = append(algorithms, string(algorithm))
	}
	addChoice(flags, &c.algorithm, "algo", "the algorithm", append(algorithms, every, coll.Library)...)
	flags.BoolVar(&c.touch, "touch", false, "in every timed call, write a word in each 64 bytes of the input and read one in each of the output")
	flags.VarP(count[int]{&c.checks, 0, 1 << 30}, "check", "c", "results to check in each round; 0 for none")
	flags.VarP(count[int]{&c.calls, 1, 1 << 20}, "agg_iters", "m", "calls in an iteration; the times are of one")
	flags.VarP(count[int]{&c.cycles, 0, 1 << 30}, "run_cycles", "N", "how often to run the sweep; 0 until interrupted")
	flags.VarP(count[coll.Blocking]{&c.blocking, 0, 3}, "blocking", "z",
		"after each call, 1: a barrier, 2: wait for it to complete; 3: an untimed barrier after each iteration")
	flags.VarP(count[int]{&c.unalign, 0, 1 << 20}, "unalign", "u", "shift the buffers by N elements")
	flags.VarP(count[output.Average]{&c.average, 0, 3}, "average", "a", "whose time --format nccl prints: 0 rank 0's, 1 the mean, 2 the least, 3 the greatest")
	flags.VarP(count[int]{&c.perIteration, 0, 1}, "per_iter_timing", "I", "1: sample every iteration, and add columns to --format nccl")
	flags.VarP(count[int]{&c.timestamps, 0, 1}, "report_timestamps", "S", "1: give the time of day of each row")
	s.addVariantFlags(flags)
	s.addEngineFlags(flags)
	for _, f := range foreignFlags {
		flags.VarP(f, f.name, f.shorthand, "")
		flags.Lookup(f.name).Hidden = true
	}
	s.addJobFlags(flags, transports, benchmarkFormats...)
}

// foreignFlag is one of nccl-tests' that ginbench takes only with the value that asks for nothing.
type foreignFlag struct{ name, shorthand, harmless, instead string }

const oneRankEach = "start a rank for each GPU instead, as with mpirun -np 8, srun -n8 or --np 8"

var foreignFlags = []foreignFlag{
	{"ngpus", "g", "1", oneRankEach},
	{"nthreads", "t", "1", oneRankEach},
	{"parallel_init", "p", "0", "leave it out: each rank is a process, so they all start in parallel"},
	{"stream_null", "y", "0", "leave it out: kernels always have a stream of their own"},
	{"cudagraph", "G", "0", "leave it out: --transport cuda and nccl run a whole round of iterations in one launch"},
	{"report_cputime", "C", "0", "leave it out: the time is always that of the completed collective"},
	{"local_register", "R", "0", "leave it out: buffers are always registered windows, except with a library's own algorithm"},
	{"cta_policy", "x", "0", "set NCCL_CTA_POLICY, and use --transport nccl --algo library"},
	{"device_implementation", "D", "0", "choose with --algo, and with --transport cuda or nccl"},
	{"device_cta_count", "V", "", "leave it out: the number of blocks follows from the size"},
	{"memory", "M", "0", "leave it out: a rank takes the two buffers and a few MiB of scratch"},
	{"per_iter_skip", "K", "0", "use -w/--warmup_iters to leave out the first iterations"},
}

func (f foreignFlag) Type() string   { return "N" }
func (f foreignFlag) String() string { return f.harmless }

func (f foreignFlag) Set(text string) error {
	if text != f.harmless || text == "" {
		return fmt.Errorf("ginbench does not support this option of nccl-tests; %s", f.instead)
	}
	return nil
}

// foreignVariables change what nccl-tests measures, so a run that ignored one would mislead.
var foreignVariables = [][2]string{
	{"NCCL_TESTS_SPLIT", "launch a job for each group instead"},
	{"NCCL_TESTS_SPLIT_MASK", "launch a job for each group instead"},
	{"NCCL_TESTS_DEVICE", "choose the GPU with CUDA_VISIBLE_DEVICES instead"},
	{"NCCL_TESTS_MIN_BW", "check the footer's bus bandwidth, or the record, instead"},
	{"NCCL_TESTS_ALLTOALLV_MATRIX_FILE", "alltoallv has only the pattern that grows with distance"},
	{"NCCL_TESTS_ALLTOALLV_SPREAD", "alltoallv has only the spread 1; alltoall has the spread 0"},
}

func checkForeignVariables() error {
	for _, variable := range foreignVariables {
		name, value := variable[0], os.Getenv(variable[0])
		// Many scripts set a mask of 0, which puts all ranks in one group.
		if mask, err := strconv.ParseUint(value, 0, 64); value != "" && (name != "NCCL_TESTS_SPLIT_MASK" || err != nil || mask != 0) {
			return usagef("%s is set, which ginbench does not support; %s", name, variable[1])
		}
	}
	return nil
}

// misplacedCollectiveFlag says why a flag would have no effect.
func (r request) misplacedCollectiveFlag(name string) string {
	kind, c := r.command.kind, r.collective
	switch {
	// The programs of nccl-tests all take these two, and scripts give them to all.
	case name == "op" && !kind.Reduces() && r.command.program == "":
		return "belongs to all_reduce, reduce_scatter and reduce"
	case name == "root" && !kind.Rooted() && r.command.program == "":
		return "belongs to broadcast, reduce, gather and scatter"
	case kind == plan.Barrier && slices.Contains(slices.Concat(sizeFlags, []string{"datatype", "placement", "touch", "unalign"}), name):
		return "does not apply to barrier, which has no data"
	case name == "placement" && r.format == "nccl" && c.placement != "both":
		return "must be both for --format nccl"
	case r.format == "nccl" && name == "algo" && c.algorithm == every:
		return "all gives several rows a size, which --format nccl has no room for"
	case name == "algo" && c.algorithm == coll.Library && r.transport != "nccl" && r.transport != "mpi":
		return "library needs --transport nccl or --transport mpi"
	case name == "algo" && r.transport == "mpi" && c.algorithm != coll.Library && c.algorithm != "auto":
		return "does not apply to --transport mpi, where the library chooses"
	case name == "engine" && r.needsGPU():
		return "does not apply to collectives on a GPU"
	case name == "gin_rsm" && r.needsGPU():
		return "does not apply to collectives on a GPU, where one thread posts"
	case name == "gin_tx_depth" && r.spec.Config.QueueDepth < 2:
		return "must be at least 2, for a put and its signal"
	case name == "gpu" && !r.onGPUTransport() && r.transport != "auto":
		return "runs collectives only on --transport cuda or nccl"
	}
	return ""
}
