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
	flags.BoolVar(&b.Variant.Strong, "gin_strong_signal", false, "use strong signals, which are ordered after all earlier puts")
	flags.BoolVar(&b.Variant.SkipCredit, "gin_skip_credit_check", false, "skip the credit check, and flush every half queue")
	addChoice(flags, &b.variants, "variants", "run weak and strong, credits checked and skipped", every)
}

func (b *benchmark) addEngineFlags(flags *pflag.FlagSet) {
	config := &b.Plan.Config
	addChoice(flags, &config.Sharing, "gin_rsm", "resource sharing mode of a context", gin.ShareThread, gin.ShareCTA, gin.ShareGPU)
	addQueueDepthFlag(flags, config)
	addEngineFlag(flags, &config.Engine)
	flags.BoolVar(&b.GPU.Required, "gpu", false, "run GPU kernels, or fail")
	addGuardFlag(flags, &config.Guard)
	flags.Var(arenaSize{config}, "arena", "host memory to register once, for all windows: a size, or a share of what is free, such as 25% (default: what the run needs)")
}

func addQueueDepthFlag(flags *pflag.FlagSet, config *gin.Config) {
	flags.Var(count[int]{&config.QueueDepth, 1, 1 << 16}, "gin_tx_depth", "entries in a send queue")
}

func addEngineFlag(flags *pflag.FlagSet, engine *gin.Engine) {
	addChoice(flags, engine, "engine", "what executes operations (default: direct where memory is shared)", gin.Direct, gin.Queue, gin.Proxy)
}

func addGuardFlag(flags *pflag.FlagSet, guard *bool) {
	flags.BoolVar(guard, "guard", false, "put canaries around the windows, and check them as the run goes")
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
			return "is an option of GIN, which a library's own calls do not have"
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
		return usagef("--format nccl has room for one variant only; name a command, and leave out --variants")
	}
	return nil
}
