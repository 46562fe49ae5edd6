package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/p2p"
)

// request is a command line, understood.
type request struct {
	*settings
	args   []string
	answer string // if not empty, all that there is to do is print this
}

// parse returns usable settings even with an error: ranks join in order to report it once.
func parse(args []string) (request, error) {
	c, rest, err := splitCommand(respell(args))
	r := request{settings: defaultSettings(c), args: args}
	if err != nil {
		return r, err
	}
	flags := r.flagSet(c)
	if c.name == infoCommand.name {
		flags = r.infoFlagSet()
	}
	if err := flags.Parse(rest); err != nil {
		return r, usagef("%w (see %s --help)", err, c.title())
	}
	switch {
	case r.help:
		flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = c.owner(flag.Name) != "" })
		r.answer = c.help(flags.FlagUsagesWrapped(100))
	case r.version:
		r.answer = fmt.Sprintf("ginbench %s\n", thisBuild().Version)
	case flags.NArg() > 0:
		err = usagef("unexpected argument %q", flags.Arg(0))
	case c.name == infoCommand.name:
		r.answer = survey().format(r.format)
	default:
		if err = r.checkFlags(c, flags); err == nil {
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

// checkFlags refuses every flag that would otherwise be ignored.
func (r request) checkFlags(c command, flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		name := flagName(flag)
		switch owner := c.owner(flag.Name); {
		case err != nil:
		case owner != "":
			err = usagef("%s does not apply to %s; it belongs to %s", name, c.title(), owner)
		case r.spec.Op == p2p.Signal && slices.Contains(sizeFlags, flag.Name):
			err = usagef("%s does not apply to --gin_op signal, which has no size; try --gin_op put or put_signal", name)
		case flag.Name == "gin_strong_signal" && !r.spec.Op.Signals():
			err = usagef("%s needs an op with a signal: --gin_op signal or put_signal", name)
		case r.variants != "" && slices.Contains(variantFlags, flag.Name):
			err = usagef("%s picks one variant, but --variants all runs every one", name)
		case flag.Name == "stepfactor" && r.sweep.step > 0:
			err = usagef("give either %s or -i/--stepbytes, not both", name)
		case flag.Name == "histogram" && r.format == "csv" && r.file == "":
			err = usagef("%s has no place in --format csv; use table or json, or add -J", name)
		case flag.Name == "output_file" && (r.file == "" || r.file == "-"):
			err = usagef("%s needs a file name; for standard output use --format json", name)
		case flag.Name == "interface" && r.hostTransport() != "auto" && r.transport != "tcp":
			err = usagef("%s applies to --transport tcp; libfabric and UCX have variables of their own, such as FI_TCP_IFACE and UCX_NET_DEVICES", name)
		case flag.Name == "gpu_reference" && (r.spec.Test != p2p.PingPong || r.spec.Op != p2p.Signal):
			err = usagef("%s applies only to signal ping-pong", name)
		case flag.Name == "np" && r.ranks != 2:
			err = usagef("%s %d: %w", name, r.ranks, errTwoRanks)
		}
	})
	if err == nil && r.needsGPU() {
		_, err = r.gpuMethod()
	}
	return err
}

var errTwoRanks = errors.New("this benchmark takes exactly 2 ranks")

func (r request) makePlan(flags *pflag.FlagSet) (err error) {
	r.plan.Config, r.plan.Sizes = r.spec.Config, []int{0}
	if r.spec.Op != p2p.Signal {
		// A default gives way to the end of the range that was named.
		if !flags.Changed("minbytes") {
			r.sweep.least = min(r.sweep.least, r.sweep.most)
		} else if !flags.Changed("maxbytes") {
			r.sweep.most = max(r.sweep.least, r.sweep.most)
		}
		if r.plan.Sizes, err = r.sweep.sizes(); err != nil {
			return err
		}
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

func (r request) specs() (specs []p2p.Spec) {
	if r.variants == "" {
		return []p2p.Spec{r.spec}
	}
	for _, strong := range []bool{false, true} {
		for _, skip := range []bool{false, true} {
			if spec := r.spec; !strong || spec.Op.Signals() {
				spec.Strong, spec.SkipCredit = strong, skip
				specs = append(specs, spec)
			}
		}
	}
	return specs
}
