package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/bench/pairs"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/run"
)

var pairsCommand = command{name: "pairs", summary: "Measure every pair of ranks or hosts, and name the slow rank, host or link.", new: newPairs,
	examples: []string{"ginbench pairs --np 8", "srun -N2 -n4 ginbench pairs --between hosts --store store"}}

type pairsJob struct {
	job
	survey  pairs.Options
	between string
}

func newPairs(_ command, flags *pflag.FlagSet) action {
	p := &pairsJob{newJob(), pairs.Options{Bytes: 1 << 20, RoundTrips: 1000, Threshold: 0.3}, "ranks"}
	addChoice(flags, &p.between, "between", "pair all ranks, or the first of each host", "ranks", "hosts")
	flags.BoolVar(&p.survey.Serial, "serial", false, "measure one pair at a time")
	flags.Var(count[int]{&p.survey.Rounds, 1, 1 << 20}, "rounds",
		fmt.Sprintf("give each rank only N partners, at random (default: all, or %d among more than %d)", pairs.SampledRounds, pairs.MostForAllPairs))
	flags.Var(byteSize{&p.survey.Bytes}, "bytes", "size of the puts that measure bandwidth")
	flags.VarP(count[int]{&p.survey.RoundTrips, 1, 1 << 20}, "iters", "n", "the most round trips for each pair")
	flags.Var(percentage{&p.survey.Threshold}, "threshold", "how much slower than comparable pairs a suspect is, at least")
	p.addFlags(flags, format.Pairs, func(t run.Transport) bool { return t.Host })
	return p
}

func (p *pairsJob) validate(flags *pflag.FlagSet) error {
	if err := p.checkFlags(flags); err != nil {
		return err
	}
	if p.survey.Bytes == 0 {
		return usagef("--bytes must be above 0")
	}
	p.survey.BetweenHosts, p.survey.Timeout = p.between == "hosts", p.stepTimeout(flags)
	p.Work = run.Pairs{Options: p.survey}
	return nil
}
