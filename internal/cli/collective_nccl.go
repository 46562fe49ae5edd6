package cli

import (
	"slices"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/cli/nccltests"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/run"
)

// ncclFlags are those of nccl-tests that say how NCCL is used, and what is reported of it.
type ncclFlags struct {
	registration             gpu.Registration
	graphLaunches, ctaPolicy int
	implementation, ctas     int
	cpuTime, memoryReport    int
	skippedSamples           int64

	kernel nccltests.DeviceKernel // that of the implementation
}

func (n *ncclFlags) addNCCLFlags(flags *pflag.FlagSet, command command) {
	n.ctas = nccltests.DefaultCTAs
	flags.VarP(count[int]{&n.graphLaunches, 0, 1 << 20}, "cudagraph", "G", "with NCCL's collectives, capture the iterations as a CUDA graph, and launch it N times")
	flags.VarP(count[gpu.Registration]{&n.registration, 0, 2}, "local_register", "R", "with NCCL's collectives, 1 registers the buffers locally, and 2 as a symmetric window")
	// Only scripts that were written for nccl-tests need the rest, so only the help of its programs lists them.
	add := func(value pflag.Value, name, shorthand, usage string) {
		flags.VarPF(value, name, shorthand, usage).Hidden = command.program == nil
	}
	add(count[int]{&n.implementation, 0, 1 << 20}, "device_implementation", "D",
		"with -R 2, time ginbench's counterpart of device kernel N of nccl-tests; for alltoall and all_reduce")
	add(count[int]{&n.ctas, 1, nccltests.MaxCTAs}, "device_cta_count", "V", "with -D, the maximum number of thread blocks")
	add(count[int]{&n.ctaPolicy, 0, 2}, "cta_policy", "x", "with NCCL's collectives, the CTA policy: 0 for default, 1 for efficiency, 2 for zero CTAs")
	add(count[int]{&n.cpuTime, 0, 1}, "report_cputime", "C", "with NCCL's collectives, 1 prints the slowest rank's CPU time")
	add(count[int]{&n.memoryReport, 0, 1}, "memory", "M", "with NCCL's collectives, 1 prints the GPU memory used")
	add(count[int64]{&n.skippedSamples, 0, 1 << 30}, "per_iter_skip", "K", "with -I 1, treat the first N iterations as warm-up")
	add(count[int]{new(int), 0, 1}, "parallel_init", "p", "has no effect, because the ranks always start in parallel")
}

// libraryFlag gives the long name of a flag that asks something of NCCL's own collectives, if there is one.
func (n *ncclFlags) libraryFlag() string {
	switch {
	case n.graphLaunches > 0:
		return "cudagraph"
	case n.registration > 0 && n.implementation == 0:
		return "local_register"
	case n.ctaPolicy > 0:
		return "cta_policy"
	case n.cpuTime > 0:
		return "report_cputime"
	case n.memoryReport > 0:
		return "memory"
	}
	return ""
}

// chooseDeviceKernel turns -D into a transport, before the rules look at that.
func (c *collectiveAction) chooseDeviceKernel() (err error) {
	if c.kernel, err = nccltests.FindDeviceKernel(c.kind, c.implementation); err != nil {
		return usagef("-D/--device_implementation %w", err)
	}
	if c.implementation > 0 && c.Transport.IsAuto() {
		all := run.Transports()
		c.Transport = all[slices.IndexFunc(all, func(t run.Transport) bool { return t.Name == string(gpu.NCCL) })]
	}
	return nil
}

func (c *collectiveAction) ncclRule(name string) string {
	onDevice := c.implementation > 0
	switch {
	case name == c.libraryFlag() && onDevice:
		return "is for NCCL's own collectives, but -D/--device_implementation runs ginbench's kernel"
	case name == c.libraryFlag() && (!c.triesLibrary() || c.Transport.OnlyLibrary):
		return "is for NCCL's own collectives, as with --transport nccl --algo library"
	case name == "cudagraph" && c.graphLaunches > 0 && (c.blocking != 0 || c.perIteration != 0 || c.Plan.Histogram):
		return "times a graph as a whole, so it excludes -z/--blocking, -I/--per_iter_timing and --histogram"
	case name == "report_cputime" && c.cpuTime > 0 && (c.graphLaunches > 0 || c.blocking == collective.BarrierEachIteration):
		return "times the calls of a stream, so it excludes -G/--cudagraph and -z 3"
	case (name == "report_cputime" && c.cpuTime > 0 || name == "memory" && c.memoryReport > 0) && c.Format.Name != nccltests.Format.Name:
		return "is for --format nccl; the JSON record always has this figure"
	case name == "device_implementation" && onDevice && c.registration != gpu.SymmetricRegistration:
		return "needs -R 2, as in nccl-tests"
	case name == "device_implementation" && onDevice && c.Transport.Name != string(gpu.NCCL):
		return "runs only on --transport nccl"
	case name == "algo" && onDevice:
		return "and -D/--device_implementation exclude each other: give either, not both"
	case name == "device_cta_count" && !onDevice && !c.NCCLTests: // nccl-tests ignores it, and scripts loop over -D
		return "needs -D/--device_implementation"
	case name == "per_iter_skip" && c.skippedSamples > 0 && (c.perIteration == 0 || c.Plan.Iterations <= c.skippedSamples):
		return "needs -I 1, and an -n that is larger"
	}
	return ""
}

// applyNCCLFlags follows the rules.
func (c *collectiveAction) applyNCCLFlags() {
	if c.implementation > 0 {
		// The kernel's window is always symmetric, so its rows do not say so.
		c.algorithm, c.registration = string(c.kernel.Algorithm), gpu.Unregistered
	} else {
		c.ctas = 0
	}
	c.Plan.Iterations -= c.skippedSamples
	if c.Plan.Warmup != bench.Automatic {
		c.Plan.Warmup += c.skippedSamples
	}
}
