package cli

import (
	"slices"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/cli/nccltests"
	"github.com/ginbench/ginbench/internal/run"
)

// benchmark holds the flags that point-to-point and collective benchmarks share.
type benchmark struct {
	job
	run.Benchmark
	command  command
	sweep    sweep
	variants string
}

func newPlan() bench.Plan {
	return bench.Plan{Iterations: bench.Automatic, Warmup: bench.Automatic, Sizes: []int{0},
		Config: gin.Config{Contexts: 1, QueueDepth: 1024, Sharing: gin.ShareGPU}}
}

func newBenchmark(c command, minSize int) benchmark {
	b := benchmark{job: newJob(), Benchmark: run.Benchmark{Plan: newPlan()}, command: c, sweep: newSweep(minSize)}
	if c.program != nil {
		b.Format, b.sweep.lenient, b.NCCLTests = nccltests.Format, true, true
		b.Plan.Iterations, b.Plan.Warmup = c.program.Iterations, c.program.Warmup
	}
	return b
}

func (b *benchmark) addVariantFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&b.Variant.Strong, "gin_strong_signal", false, "use strong signals, which arrive after all earlier puts (default: weak signals, which arrive after their own put only)")
	flags.BoolVar(&b.Variant.SkipCredit, "gin_skip_credit_check", false, "post without checking for credits (room in the send queue), and flush whenever it is half full")
	addChoice(flags, &b.variants, "variants", "compare `all` combinations of weak or strong signals, and checked or skipped credits", every)
}

func (b *benchmark) addEngineFlags(flags *pflag.FlagSet) {
	config := &b.Plan.Config
	addChoice(flags, &config.Sharing, "gin_rsm", "who may share a context (a send queue)", gin.ShareThread, gin.ShareCTA, gin.ShareGPU)
	addQueueDepthFlag(flags, config)
	addEngineFlag(flags, &config.Engine)
	flags.BoolVar(&b.GPU.Required, "gpu", false, "fail if the benchmark cannot run on GPUs, instead of measuring the host")
	addGuardFlag(flags, &config.Guard)
	flags.Var(arenaSize{config}, "arena", "host memory to register for the buffers, as a size or as a share of free memory such as 25% (default: what the run needs)")
}

func addQueueDepthFlag(flags *pflag.FlagSet, config *gin.Config) {
	flags.Var(count[int]{&config.QueueDepth, 1, 1 << 16}, "gin_tx_depth", "entries in a send queue")
}

func addEngineFlag(flags *pflag.FlagSet, engine *gin.Engine) {
	addChoice(flags, engine, "engine",
		"how to send: direct (store into the peer's memory), queue (post to a send queue), or proxy (let another thread post) (default: direct where memory is shared)",
		gin.Direct, gin.Queue, gin.Proxy)
}

func addGuardFlag(flags *pflag.FlagSet, guard *bool) {
	flags.BoolVar(guard, "guard", false, "detect stray writes just before and after the buffers")
}

var (
	variantFlags = []string{"gin_strong_signal", "gin_skip_credit_check"}
	ginFlags     = slices.Concat(variantFlags, []string{"variants", "gin_rsm", "gin_tx_depth", "engine", "guard", "arena"})
)

// ginRule is the rule for the options of GIN.
func (b *benchmark) ginRule(callsLibrary bool) rule {
	return func(name string) string {
		switch {
		case callsLibrary && slices.Contains(ginFlags, name):
			return "is an option of GIN, so it does not apply when MPI or NCCL's own collectives are timed"
		case b.variants != "" && slices.Contains(variantFlags, name):
			return "picks one variant, but --variants all runs every one"
		}
		return ""
	}
}

func (b *benchmark) check(flags *pflag.FlagSet, rules ...rule) error {
	if err := b.checkFlags(flags, rules...); err != nil {
		return err
	}
	b.AllVariants = b.variants != ""
	if b.AllVariants && b.Format.OneLineASize {
		return usagef("--format nccl can show only one variant; name a command such as pingpong, and leave out --variants")
	}
	return nil
}
