package cli

import (
	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/run"
)

var regCommand = command{name: "reg", summary: "Time to register and to deregister memory, for each transport and kind of memory.", new: newReg,
	common:   "mem_type" + commonSizeFlags + commonJobFlags,
	examples: examplesOf("reg", []string{"--np 1", "--transport ucx --mem_type host -b 1M -e 64M"})}

type regJob struct {
	job
	plan  bench.Plan
	sweep sweep
	kind  memdomain.Kind
}

func newReg(_ command, flags *pflag.FlagSet) action {
	r := &regJob{job: newJob(), plan: newPlan(), sweep: newSweep(4 << 10)}
	r.sweep.addFlags(flags, &r.plan)
	addMemoryKindFlag(flags, &r.kind)
	r.addFlags(flags, format.Registrations, run.Transport.HasMemory)
	return r
}

func (r *regJob) validate(flags *pflag.FlagSet) (err error) {
	if err := r.checkFlags(flags, r.sweep.misplaced); err != nil {
		return err
	}
	if min(r.sweep.least, r.sweep.most) == 0 {
		return usagef("-b/--minbytes and -e/--maxbytes must be above 0 for reg")
	}
	r.plan.Sizes, err = r.sweep.sizes(flags)
	r.Work, r.Sizes = run.Registration{Plan: r.plan, Kinds: oneOrAll(r.kind, memdomain.Kinds)}, r.plan.Sizes
	return err
}
