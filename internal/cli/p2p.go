package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/run"
)

// defaultCommand runs when none is named.
var defaultCommand = command{
	summary: "ginbench measures and checks communication between the ranks of a GPU cluster.\n" +
		"Without a command, it compares the latency of weak and strong signals between two ranks.",
	common: "iters" + commonJobFlags,
	examples: []string{
		"ginbench                   two ranks on this host",
		"mpirun -np 2 ginbench      or srun -n2 ginbench",
		"ginbench --engine queue -J record.json",
	},
	new: func(c command, flags *pflag.FlagSet) action { return newPointToPoint(c, flags, p2p.PingPong) },
}

func pointToPointCommand(test p2p.Test, summary string, examples ...string) command {
	return command{name: string(test), summary: summary, examples: examplesOf(string(test), examples),
		common: "gin_op num_threads gin_bd" + commonSizeFlags + commonJobFlags,
		new:    func(c command, flags *pflag.FlagSet) action { return newPointToPoint(c, flags, test) }}
}

type pointToPoint struct {
	benchmark
	spec    p2p.Spec
	pattern p2p.Pattern
}

func newPointToPoint(c command, flags *pflag.FlagSet, test p2p.Test) action {
	p := &pointToPoint{benchmark: newBenchmark(c, 4), spec: p2p.Spec{Test: test, Op: test.Ops()[0], Posts: 1}}
	if c.name == "" {
		p.variants = every
	} else if c.program != nil {
		p.spec.Op = c.program.Op
	}
	addChoice(flags, &p.spec.Op, "gin_op", "operation to time (a put is an RDMA write)", test.Ops()...)
	p.sweep.addFlags(flags, &p.Plan)
	p.addVariantFlags(flags)
	flags.VarP(count[int]{&p.Plan.Config.Contexts, 1, 128}, "num_ctas", "c", "contexts (send queues), each driven by its own CPU thread or GPU thread block")
	posts := "operations that each context posts in an iteration"
	if test == p2p.PingPong {
		posts = "with --gin_op put_signal, the number of puts in each message"
	}
	flags.VarP(count[int]{&p.spec.Posts, 1, 4096}, "num_threads", "t", posts)
	flags.BoolVar(&p.spec.Aggregate, "gin_ag", false, "ring the NIC's doorbell once per iteration, instead of once per operation")
	flags.BoolVar(&p.spec.Bidirectional, "gin_bd", false, "send in both directions, and report the total rate")
	flags.BoolVar(&p.spec.StrictOrder, "strict_order", false, "with --gin_op put, send the last word as a separate, ordered put, for fabrics that reorder packets")
	if c.program == nil {
		addChoice(flags, &p.pattern, "pattern", "have many ranks send at once, and report the total rate and each sender's share", p2p.Pairs, p2p.Ring, p2p.Incast)
	}
	p.addLoadFlag(flags)
	p.addEngineFlags(flags)
	addChoice(flags, &p.GPU.Memory[0], "local_mem_type", "where rank 0's buffers are (default: device, if possible)", gpu.HostMemory, gpu.DeviceMemory)
	addChoice(flags, &p.GPU.Memory[1], "remote_mem_type", "where rank 1's buffers are", gpu.HostMemory, gpu.DeviceMemory)
	addChoice(flags, &p.GPU.Path, "gpu_path",
		"where the ranks run: gpu_to_gpu (a GPU each), one_gpu (both on one), or gpu_to_host (rank 1 on a CPU) (default: chosen from the GPUs found)",
		gpu.GPUToGPU, gpu.OneGPU, gpu.GPUToHost)
	flags.BoolVar(&p.GPU.Reference, "gpu_reference", false, "with a signal ping-pong on GPUs, add rows that show the overhead: one without per-iteration timing, and one of a minimal kernel")
	p.addFlags(flags, format.Benchmarks, anyTransport)
	hideMisplaced(flags, p.owner)
	return p
}

// owner names the commands that a flag belongs to, if this one is not among them.
func (p *pointToPoint) owner(flag string) string {
	switch {
	case flag == "num_threads" && p.command.name == string(p2p.PingPong) && p.command.program == nil:
		return ""
	case p.spec.Test != p2p.Bandwidth && slices.Contains([]string{"num_ctas", "num_threads", "gin_ag", "gin_bd", "pattern"}, flag):
		return "bw"
	case flag == "load" && p.command.name != string(p2p.PingPong):
		return "pingpong and the collectives"
	case flag == "strict_order" && (p.spec.Test != p2p.PingPong || p.command.name == ""):
		return "pingpong"
	case p.command.name == "" && slices.Contains(slices.Concat(sizeFlags, variantFlags, []string{"gin_op"}), flag):
		return "pingpong, ping and bw"
	}
	return ""
}

func (p *pointToPoint) foreign(name string) string {
	// The latency programs of nccl-tests take -c 1 and -t 1.
	harmless := p.command.program != nil && p.spec.Posts == 1 && p.Plan.Config.Contexts == 1 && strings.HasPrefix(name, "num_")
	if owner := p.owner(name); owner != "" && !harmless {
		return fmt.Sprintf("does not apply to %s; it belongs to %s", p.command.title(), owner)
	}
	return ""
}

func (p *pointToPoint) misplaced(name string) string {
	switch {
	// The signal programs of nccl-tests take sizes too, and repeat one measurement for each.
	case p.spec.Op == p2p.Signal && slices.Contains(sizeFlags, name) && p.command.program == nil:
		return "does not apply to --gin_op signal, which has no size; try --gin_op put or put_signal"
	case name == "gin_strong_signal" && !p.spec.Op.Signals():
		return "needs an op with a signal: --gin_op signal or put_signal"
	case name == "num_threads" && p.spec.SeveralPuts() && (p.spec.Op != p2p.PutSignal || p.Transport.OnlyLibrary):
		return "applies to pingpong only with GIN's --gin_op put_signal"
	case name == "strict_order" && (p.spec.Op != p2p.Put || p.Transport.OnlyLibrary):
		return "applies only to GIN's --gin_op put"
	case name == "gpu_reference" && (p.spec.Test != p2p.PingPong || p.spec.Op != p2p.Signal):
		return "applies only to signal ping-pong"
	case name == "gpu_reference" && p.Format.OneLineASize:
		return "adds rows that --format nccl cannot show"
	case name == "transport" && p.Transport.OnlyLibrary && (p.spec.Test != p2p.PingPong || p.NeedsGPU(p.Transport)):
		return p.Transport.Name + " has only pingpong, the collectives and moe, in host memory"
	case name == "pattern" && p.spec.Op == p2p.Get:
		return "measures senders, so it does not apply to --gin_op get"
	case name == "gin_bd" && p.pattern != "" && p.pattern != p2p.Pairs:
		return "goes only with --pattern pairs"
	case name == "np" && p.Ranks != 2 && !p.maySpanHosts() && p.pattern == "" && p.Plan.Load == "":
		return fmt.Sprintf("%d: %v", p.Ranks, run.ErrTwoRanks)
	}
	return ""
}

func (p *pointToPoint) validate(flags *pflag.FlagSet) (err error) {
	if p.Transport.OnlyLibrary && !flags.Changed("variants") {
		p.variants = ""
		if p.command.name != "" && p.command.program == nil && !flags.Changed("gin_op") {
			p.spec.Op = p2p.Put // a send, which has a size
		}
	}
	if err := p.check(flags, p.foreign, p.ginRule(p.Transport.OnlyLibrary), p.sweep.misplaced, p.congestionRule, p.misplaced); err != nil {
		return err
	}
	if _, err := p.GPUMethod(p.Transport); err != nil && p.NeedsGPU(p.Transport) {
		return err
	}
	if p.spec.Op != p2p.Signal {
		if p.Plan.Sizes, err = p.sweep.sizes(flags); err != nil {
			return err
		}
	}
	work := run.PointToPoint{Benchmark: p.Benchmark, Spec: p.spec, Pattern: p.pattern}
	for _, spec := range work.Specs() {
		if least := spec.MinDepth(); least > spec.Config.QueueDepth {
			return usagef("--gin_tx_depth %d is too small: %s %s would overrun a queue of fewer than %d entries%s",
				spec.Config.QueueDepth, spec.Test, spec.Op, least, text.If(spec.SkipCredit, " when it skips the credit check"))
		}
	}
	p.Work, p.Sizes = work, p.Plan.Sizes
	return nil
}
