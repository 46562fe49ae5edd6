package cli

import (
	"slices"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/run"
)

var checkCommand = command{name: "check", summary: "Check that a transport delivers data intact and in order, and registers memory correctly.", new: newCheck,
	common: "only iters seed mem_type" + commonJobFlags, examples: []string{
		"ginbench check",
		"srun -N2 -n2 ginbench check --format junit >check.xml",
		"ginbench check --transport tcp --only signal -n 100",
	}}

type checkJob struct {
	job
	work run.Check
	only pattern
	kind memdomain.Kind
}

func newCheck(_ command, flags *pflag.FlagSet) action {
	c := &checkJob{job: newJob(), work: run.Check{Repeats: 1, Seed: 1}}
	flags.Var(&c.only, "only", "run only the checks whose names match")
	flags.VarP(count[int]{&c.work.Repeats, 1, 1 << 30}, "iters", "n", "run each check N times, with a new seed each time")
	flags.Var(count[int64]{&c.work.Seed, 0, 1 << 62}, "seed", "first random seed; to repeat a failure, give the seed that it printed")
	addMemoryKindFlag(flags, &c.kind)
	addEngineFlag(flags, &c.work.Engine)
	addGuardFlag(flags, &c.work.Guard)
	c.addFlags(flags, format.Checks, run.Transport.HasMemory)
	return c
}

func (c *checkJob) validate(flags *pflag.FlagSet) error {
	if err := c.checkFlags(flags); err != nil {
		return err
	}
	c.work.Only, c.work.Kinds, c.work.Timeout = c.only.Regexp, oneOrAll(c.kind, memdomain.Kinds), c.stepTimeout(flags)
	c.Work = c.work
	if c.work.Empty() {
		return usagef("--only %q matches no check", c.only.Regexp)
	}
	return nil
}

func addMemoryKindFlag(flags *pflag.FlagSet, kind *memdomain.Kind) {
	*kind = every
	addChoice(flags, kind, "mem_type", "kind of memory to register", append(slices.Clone(memdomain.Kinds), every)...)
}
