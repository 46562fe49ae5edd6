package main

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/memory"
	"github.com/ginbench/ginbench/internal/p2p"
)

// settings holds the value of every flag.
type settings struct {
	help, version    bool
	ranks            int
	hosts            int
	transport        string
	networkInterface string
	timeout          float64
	format           string
	file             string
	labels           labels
	folder           string // of the store
	launches         int
	tool             tool

	plan     bench.Plan
	spec     p2p.Spec
	sweep    sweep
	variants string

	collective collectiveSettings
	check      checkSettings
	pairs      pairsSettings
	memoryKind memory.Kind

	gpu, gpuReference bool
	gpuSetup          gpu.Setup
}

const mostIterations = 1e15

var transports = []string{"shm", "tcp", "ofi", "ucx", "mpi", "cuda", "nccl"}

var benchmarkFormats = []string{"table", "json", "csv", "nccl", "bench", "prometheus"}

func defaultSettings(c command) *settings {
	s := &settings{
		transport: "auto", timeout: 30, format: "table", labels: labels{},
		plan:  bench.Plan{Iterations: bench.Automatic, Warmup: bench.Automatic},
		spec:  p2p.Spec{Test: c.test, Op: c.test.Ops()[0], Posts: 1},
		sweep: sweep{least: 4, most: 4 << 20, factor: 2}, collective: defaultCollectiveSettings(),
		check: checkSettings{repeats: 1, seed: 1}, memoryKind: every,
	}
	s.spec.Config = gin.Config{Contexts: 1, QueueDepth: 1024, Sharing: gin.ShareGPU}
	switch {
	case c.name == "":
		s.variants = "all"
	case c.program != "":
		s.takeDefaultsOf(c)
	case c.kind != "":
		s.sweep.least = 8
	case c.name == regCommand.name:
		s.sweep.least = 4 << 10
	}
	return s
}

func addChoice[Word ~string](flags *pflag.FlagSet, target *Word, name, usage string, words ...Word) {
	addShortChoice(flags, target, name, "", usage, words...)
}

func addShortChoice[Word ~string](flags *pflag.FlagSet, target *Word, name, shorthand, usage string, words ...Word) {
	value := choice[Word]{target, words}
	flags.VarP(value, name, shorthand, usage+": "+value.list())
}

// flagSet has the flags of a command and of all those like it, so that one given to the wrong command can be named.
func (s *settings) flagSet(c command) *pflag.FlagSet {
	flags := pflag.NewFlagSet(c.title(), pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	switch {
	case c.name == infoCommand.name:
		addChoice(flags, &s.format, "format", "what to print", "table", "json")
	case c.newTool != nil:
		s.tool = c.newTool()
		s.tool.addFlags(flags)
	case c.name == checkCommand.name:
		s.addCheckFlags(flags)
	case c.name == pairsCommand.name:
		s.addPairsFlags(flags)
	case c.name == regCommand.name:
		s.addSweepFlags(flags)
		s.addMemoryKindFlag(flags)
		s.addJobFlags(flags, memoryTransports, "table", "json", "csv", "bench", "prometheus")
	case c.kind != "":
		s.addCollectiveFlags(flags, c.kind)
	default:
		s.addPairFlags(flags, c.test)
	}
	flags.BoolVarP(&s.help, "help", "h", false, "print this help")
	return flags
}

func (s *settings) addPairFlags(flags *pflag.FlagSet, test p2p.Test) {
	spec := &s.spec
	addChoice(flags, &spec.Op, "gin_op", "what to send", test.Ops()...)
	s.addSweepFlags(flags)
	s.addVariantFlags(flags)
	flags.VarP(count[int]{&spec.Config.Contexts, 1, 128}, "num_ctas", "c", "contexts, each with a thread of its own")
	flags.VarP(count[int]{&spec.Posts, 1, 4096}, "num_threads", "t", "operations that each context posts in an iteration")
	flags.BoolVar(&spec.Aggregate, "gin_ag", false, "ring the doorbell once an iteration")
	flags.BoolVar(&spec.Bidirectional, "gin_bd", false, "both ranks send, and their rates add up")
	s.addEngineFlags(flags)
	addChoice(flags, &s.gpuSetup.Memory[0], "local_mem_type", "memory of rank 0 (default: device, where it can be)", gpu.HostMemory, gpu.DeviceMemory)
	addChoice(flags, &s.gpuSetup.Memory[1], "remote_mem_type", "memory of rank 1", gpu.HostMemory, gpu.DeviceMemory)
	addChoice(flags, &s.gpuSetup.Path, "gpu_path", "who trades with whom (default: by the GPUs found)", gpu.GPUToGPU, gpu.OneGPU, gpu.GPUToHost)
	flags.BoolVar(&s.gpuReference, "gpu_reference", false, "with signal ping-pong, also time it unsampled, and a bare kernel")
	s.addJobFlags(flags, transports, benchmarkFormats...)
}

func (s *settings) addSweepFlags(flags *pflag.FlagSet) {
	factor := decimal{&s.sweep.factor, "X", "a factor above 1", func(x float64) bool { return x > 1 }}
	if s.sweep.factor == 0 { // the programs of nccl-tests step by -i unless this is above 1
		factor.valid = func(x float64) bool { return x > 1 || x == 1 || x == 0 }
	}
	unless := func(iterations int64, usual string) string {
		if iterations != bench.Automatic {
			return ""
		}
		return " (default: " + usual + ")"
	}
	flags.VarP(byteSize{&s.sweep.least}, "minbytes", "b", "smallest size")
	flags.VarP(byteSize{&s.sweep.most}, "maxbytes", "e", "largest size")
	flags.VarP(factor, "stepfactor", "f", "multiply the size by this at each step")
	flags.VarP(byteSize{&s.sweep.step}, "stepbytes", "i", "add this at each step instead")
	flags.VarP(count[int64]{&s.plan.Iterations, 1, mostIterations}, "iters", "n", "timed iterations"+unless(s.plan.Iterations, "until the mean is steady"))
	flags.VarP(count[int64]{&s.plan.Warmup, 0, mostIterations}, "warmup_iters", "w", "untimed iterations first, at least"+unless(s.plan.Warmup, "10 ms of them"))
	flags.BoolVar(&s.plan.Histogram, "histogram", false, "give each row's histogram")
}

func (s *settings) addVariantFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&s.spec.Strong, "gin_strong_signal", false, "use strong signals, which vouch for all earlier puts")
	flags.BoolVar(&s.spec.SkipCredit, "gin_skip_credit_check", false, "skip the credit check, and flush every half queue")
	addChoice(flags, &s.variants, "variants", "run weak and strong, credits checked and skipped", "all")
}

func (s *settings) addEngineFlags(flags *pflag.FlagSet) {
	config := &s.spec.Config
	addChoice(flags, &config.Sharing, "gin_rsm", "who may share a context", gin.ShareThread, gin.ShareCTA, gin.ShareGPU)
	flags.Var(count[int]{&config.QueueDepth, 1, 1 << 16}, "gin_tx_depth", "entries in a send queue")
	addChoice(flags, &config.Engine, "engine", "what carries operations out (default: direct where memory is shared)",
		gin.Direct, gin.Queue, gin.Proxy)
	flags.BoolVar(&s.gpu, "gpu", false, "run GPU kernels, or fail")
	flags.BoolVar(&config.Guard, "guard", false, guardUsage)
	flags.Var(arenaSize{config}, "arena", "host memory to register once, for all windows: a size, or a share of what is free, such as 25% (default: what the run needs)")
}

const guardUsage = "put canaries around the windows, and check them as the run goes"

func (s *settings) addJobFlags(flags *pflag.FlagSet, transports []string, formats ...string) {
	flags.Var(count[int]{&s.ranks, 1, 4096}, "np", "start N ranks on this host (default: 2, if no launcher has started any)")
	addChoice(flags, &s.transport, "transport", "path between the ranks", append([]string{"auto"}, transports...)...)
	flags.StringVar(&s.networkInterface, "interface", "", "network interface for tcp: a `NAME`, an address or a subnet")
	flags.Var(count[int]{&s.hosts, 1, 1 << 20}, "require_hosts", "fail unless the ranks are on exactly N hosts")
	flags.VarP(decimal{&s.timeout, "SECONDS", "seconds from 0.001 to 1000000, or 0 for no limit",
		func(x float64) bool { return x == 0 || x >= 1e-3 && x <= 1e6 }}, "timeout", "T", "longest wait without progress; 0 for no limit")

	addChoice(flags, &s.format, "format", "what to print", formats...)
	flags.StringVarP(&s.file, "output_file", "J", "", "also write the record, as JSON, to `FILE`")
	flags.StringVar(&s.folder, "store", "", "also add the record to the store in `DIR`")
	flags.Var(count[int]{&s.launches, 1, 1 << 20}, "repeat", "make N fresh launches, one after another")
	flags.Var(s.labels, "label", "add a label to the record; may be repeated")
	flags.BoolVar(&s.version, "version", false, "print the version")
}

var (
	sizeFlags      = []string{"minbytes", "maxbytes", "stepfactor", "stepbytes"}
	variantFlags   = []string{"gin_strong_signal", "gin_skip_credit_check"}
	bandwidthFlags = []string{"num_ctas", "num_threads", "gin_ag", "gin_bd"}
	// ginFlags mean nothing to a library's own calls.
	ginFlags = slices.Concat(variantFlags, []string{"variants", "gin_rsm", "gin_tx_depth", "engine", "guard", "arena"})
)

// owner names the commands that a flag belongs to, if c is not among them.
func (c command) owner(flag string) string {
	switch {
	case c.test == "":
	case c.test != p2p.Bandwidth && slices.Contains(bandwidthFlags, flag):
		return "bw"
	case c.name == "" && slices.Contains(slices.Concat(sizeFlags, variantFlags, []string{"gin_op"}), flag):
		return "pingpong, ping and bw"
	}
	return ""
}

func flagName(flag *pflag.Flag) string {
	if flag.Shorthand == "" {
		return "--" + flag.Name
	}
	return "-" + flag.Shorthand + "/--" + flag.Name
}

// respell accepts mpirun's -np, which pflag would read as -n with the value p.
func respell(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if arg == "-np" || strings.HasPrefix(arg, "-np=") {
			args[i] = "-" + arg
		}
	}
	return args
}
