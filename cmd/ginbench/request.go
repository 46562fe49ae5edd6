package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/coll"
	"github.com/ginbench/ginbench/internal/p2p"
	"github.com/ginbench/ginbench/internal/plan"
)

// request is a command line, understood.
type request struct {
	*settings
	command                  command
	args                     []string
	operands                 []string // of a tool
	leastGiven, timeoutGiven bool     // whether -b and -T were
	answer                   string   // if not empty, all that there is to do is print this
}

// parse returns usable settings even with an error: ranks join in order to report it once.
func parse(program string, args []string) (request, error) {
	rest := respell(args)
	c, standsIn := findProgram(program)
	var err error
	if !standsIn {
		c, rest, err = splitCommand(rest)
	}
	r := request{settings: defaultSettings(c), command: c, args: args}
	if err != nil {
		return r, err
	}
	flags := r.flagSet(c)
	if err := flags.Parse(rest); err != nil {
		hint := ""
		if unknown := (*pflag.NotExistError)(nil); errors.As(err, &unknown) && unknown.GetSpecifiedShortnames() == "" {
			var names []string
			c.eachFlag(func(flag *pflag.Flag, _ string) { names = append(names, flag.Name) })
			hint = suggestion(unknown.GetSpecifiedName(), "--", names)
		}
		return r, usagef("%w%s (see %s --help)", err, hint, c.title())
	}
	switch {
	case r.help:
		flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Hidden || r.foreignTo(flag.Name) })
		r.answer = c.help(flags.FlagUsagesWrapped(100))
	case r.version:
		r.answer = fmt.Sprintf("ginbench %s\n", thisBuild().Version)
	case r.tool != nil:
		r.operands = flags.Args()
	case flags.NArg() > 0:
		err = usagef("unexpected argument %q", flags.Arg(0))
	case c.name == infoCommand.name:
		r.answer = survey().format(r.format)
	default:
		r.leastGiven, r.timeoutGiven = flags.Changed("minbytes"), flags.Changed("timeout")
		r.settle(flags)
		if err = r.checkFlags(flags); err == nil {
			err = r.makePlan(flags)
		}
	}
	return r, err
}

// splitCommand finds the command, which may come after flags, as in "ginbench --np 2 bw".
func splitCommand(args []string) (command, []string, error) {
	flags := defaultSettings(mainJob).flagSet(mainJob)
	flags.SetInterspersed(false)
	if flags.ParseAll(args, func(*pflag.Flag, string) error { return nil }) != nil || flags.NArg() == 0 {
		return mainJob, args, nil //nolint:nilerr // the real parse meets the same error
	}
	index := len(args) - flags.NArg()
	rest := slices.Delete(slices.Clone(args), index, index+1)
	if args[index] == "help" {
		return splitCommand(append(rest, "--help"))
	}
	c, err := findCommand(args[index])
	if err != nil {
		return mainJob, nil, err
	}
	return c, rest, nil
}

// foreignTo reports whether a flag is of no use to the command, whatever the others are.
func (r request) foreignTo(name string) bool {
	return r.command.owner(name) != "" || r.command.kind != "" && r.misplacedCollectiveFlag(name) != "" && name != "placement"
}

// settle works out the defaults that depend on other flags.
func (r request) settle(flags *pflag.FlagSet) {
	c := r.command
	if c.kind != "" && c.program != "" && (r.sweep.factor > 1 || r.sweep.step == 0) {
		r.sweep.step, r.sweep.factor = 0, max(r.sweep.factor, 1)
	}
	if r.transport == "mpi" && c.kind == "" && !flags.Changed("variants") {
		r.variants = ""
		if c.name != "" && c.program == "" && !flags.Changed("gin_op") {
			r.spec.Op = p2p.Put // a send, which has a size
		}
	}
}

func (r request) callsLibrary() bool {
	return r.transport == "mpi" || r.collective.algorithm == coll.Library
}

// checkFlags refuses every flag that would otherwise be ignored.
func (r request) checkFlags(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		reason := r.misplacedFlag(flag.Name)
		if reason == "" && r.command.kind != "" {
			reason = r.misplacedCollectiveFlag(flag.Name)
		} else if reason == "" && r.command.test != "" {
			reason = r.misplacedPairFlag(flag.Name)
		}
		if err == nil && reason != "" {
			err = usagef("%s %s", flagName(flag), reason)
		}
	})
	switch {
	case err != nil:
	case r.format == "nccl" && r.variants != "":
		err = usagef("--format nccl has room for one variant only; name a command, and leave out --variants")
	case r.command.kind != "":
		err = checkForeignVariables()
	case r.command.name == checkCommand.name && len(r.chosenChecks()) == 0:
		err = usagef("--only %q matches no check", r.check.only.Regexp)
	case r.command.name == pairsCommand.name && r.pairs.bytes == 0:
		err = usagef("--bytes must be above 0")
	case r.command.name == regCommand.name && min(r.sweep.least, r.sweep.most) == 0:
		err = usagef("-b/--minbytes and -e/--maxbytes must be above 0 for reg")
	case r.needsGPU() && r.command.test != "":
		_, err = r.gpuMethod()
	}
	return err
}

// misplacedFlag says why a flag that all benchmarks have cannot be used here.
func (r request) misplacedFlag(name string) string {
	switch owner := r.command.owner(name); {
	case owner != "" && (r.command.program == "" || r.spec.Posts > 1 || r.spec.Config.Contexts > 1 || !strings.HasPrefix(name, "num_")):
		return fmt.Sprintf("does not apply to %s; it belongs to %s", r.command.title(), owner)
	case r.callsLibrary() && slices.Contains(ginFlags, name):
		return "is an option of GIN, which a library's own calls do not have"
	case r.variants != "" && slices.Contains(variantFlags, name):
		return "picks one variant, but --variants all runs every one"
	case name == "stepfactor" && r.sweep.step > 0 && r.command.program == "":
		return "and -i/--stepbytes exclude each other: give either, not both"
	case name == "histogram" && r.format != "table" && r.format != "json" && r.file == "" && r.folder == "":
		return fmt.Sprintf("has no place in --format %s; use table or json, or add -J", r.format)
	case name == "output_file" && (r.file == "" || r.file == "-"):
		return "needs a file name; for standard output use --format json"
	case name == "store" && r.folder == "":
		return "needs the name of a folder"
	case name == "repeat" && r.launches > 1 && r.file != "":
		return "would have each launch replace the -J file; use --store, or --format json"
	case name == "repeat" && r.launches > 1 && r.format == "prometheus":
		return "would give each series several values; use --store, and then ginbench show"
	case name == "interface" && r.transport != "tcp" && r.transport != "auto" && !r.onGPUTransport():
		return "applies to --transport tcp; MPI, libfabric and UCX have settings of their own, such as FI_TCP_IFACE and UCX_NET_DEVICES"
	}
	return ""
}

func (r request) misplacedPairFlag(name string) string {
	switch {
	// The signal programs of nccl-tests take sizes too, and repeat one measurement for each.
	case r.spec.Op == p2p.Signal && slices.Contains(sizeFlags, name) && r.command.program == "":
		return "does not apply to --gin_op signal, which has no size; try --gin_op put or put_signal"
	case name == "gin_strong_signal" && !r.spec.Op.Signals():
		return "needs an op with a signal: --gin_op signal or put_signal"
	case name == "gpu_reference" && (r.spec.Test != p2p.PingPong || r.spec.Op != p2p.Signal):
		return "applies only to signal ping-pong"
	case name == "gpu_reference" && r.format == "nccl":
		return "adds rows, which --format nccl has no room for"
	case name == "transport" && r.transport == "mpi" && (r.spec.Test != p2p.PingPong || r.needsGPU()):
		return "mpi has only pingpong and the collectives, in host memory"
	case name == "np" && r.ranks != 2:
		return fmt.Sprintf("%d: %v", r.ranks, errTwoRanks)
	}
	return ""
}

var errTwoRanks = errors.New("this benchmark takes exactly 2 ranks")

// checkRanks says what is wrong with the size of the job.
func (r request) checkRanks(ranks int) error {
	switch kind := r.command.kind; {
	case kind.Rooted() && int(r.collective.root) >= ranks:
		return usagef("-r/--root %d: the ranks are 0 to %d", r.collective.root, ranks-1)
	case r.command.name == pairsCommand.name && ranks == 1:
		return usagef("pairs needs at least 2 ranks")
	case r.command.test == "" || ranks == 2:
		return nil
	case ranks == 1:
		return usagef("%w, but the launcher started 1; ask it for 2, or add --np 2 to start both here", errTwoRanks)
	}
	return usagef("%w, but the launcher started %d", errTwoRanks, ranks)
}

func (r request) makePlan(flags *pflag.FlagSet) (err error) {
	r.plan.Config, r.plan.Sizes = r.spec.Config, []int{0}
	if r.spec.Op != p2p.Signal && r.command.kind != plan.Barrier {
		// A default gives way to the end of the range that was named.
		if !r.leastGiven {
			r.sweep.least = min(r.sweep.least, r.sweep.most)
		} else if !flags.Changed("maxbytes") {
			r.sweep.most = max(r.sweep.least, r.sweep.most)
		}
		if r.plan.Sizes, err = r.sweep.sizes(); err != nil {
			return err
		}
	}
	if r.command.kind != "" { // whose benchmarks depend on the number of ranks
		r.plan.Repeats, r.plan.Cycles = r.format == "nccl", cmp.Or(r.collective.cycles, bench.Endless)
		return nil
	}
	if r.command.test == "" {
		return nil
	}
	for _, spec := range r.specs() {
		if least := spec.LeastDepth(); least > spec.Config.QueueDepth {
			return usagef("--gin_tx_depth %d is too small: %s %s would overrun a queue of fewer than %d entries%s",
				spec.Config.QueueDepth, spec.Test, spec.Op, least, map[bool]string{true: " when it skips the credit check"}[spec.SkipCredit])
		}
		r.plan.Benchmarks = append(r.plan.Benchmarks, spec)
	}
	return nil
}

type ginVariant struct{ strong, skipsCredit bool }

func (r request) ginVariants() []ginVariant {
	if r.variants == "" {
		return []ginVariant{{r.spec.Strong, r.spec.SkipCredit}}
	}
	return []ginVariant{{false, false}, {false, true}, {true, false}, {true, true}}
}

func (r request) specs() (specs []p2p.Spec) {
	for _, v := range r.ginVariants() {
		if spec := r.spec; !v.strong || spec.Op.Signals() {
			spec.Strong, spec.SkipCredit = v.strong, v.skipsCredit
			specs = append(specs, spec)
		}
	}
	return specs
}
