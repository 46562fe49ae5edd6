package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/bench/pairs"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/links"
	"github.com/ginbench/ginbench/internal/run"
)

var pairsCommand = command{name: "pairs", summary: "Measure every pair of ranks or hosts, and name the slow rank, host or link.", new: newPairs,
	common:   "between duration threshold" + commonJobFlags,
	examples: []string{"ginbench pairs --np 8", "srun -N2 -n4 ginbench pairs --between hosts --store store"}}

type pairsJob struct {
	job
	survey *run.Pairs
}

// newSurvey has larger puts for GPUs, whose copies would otherwise take no longer than their launches.
func newSurvey(between pairs.Between) *run.Pairs {
	return &run.Pairs{Options: pairs.Options{Between: between, Bytes: 1 << 20, RoundTrips: 1000, Terms: links.Terms{Threshold: 0.3}}, GPUBytes: 16 << 20}
}

func newPairs(_ command, flags *pflag.FlagSet) action {
	p := &pairsJob{newJob(), newSurvey(pairs.AllRanks)}
	addChoice(flags, &p.survey.Between, "between",
		"what to pair: ranks (all of them), hosts (one rank of each), or rails (ranks on the same host or rail)",
		pairs.AllRanks, pairs.Hosts, pairs.Rails)
	flags.BoolVar(&p.survey.Serial, "serial", false, "measure one pair at a time")
	flags.Var(count[int]{&p.survey.Rounds, 1, 1 << 20}, "rounds",
		fmt.Sprintf("pair each rank with only N others, chosen at random (default: all, or %d if there are more than %d to choose from)", pairs.SampledRounds, pairs.MaxForAllPairs))
	flags.Var(byteSize{&p.survey.Bytes}, "bytes", "size of the puts that measure bandwidth (default: 1M, or 16M in GPU memory)")
	addChoice(flags, &p.survey.Memory, "mem_type", "where the buffers for bandwidth are (default: device, if each rank has a GPU and no transport is named)", memdomain.Host, memdomain.Device)
	flags.VarP(count[int]{&p.survey.RoundTrips, 1, 1 << 20}, "iters", "n", "maximum number of round trips for each pair's latency")
	flags.Var(percentage{&p.survey.Threshold}, "threshold", "report a pair that is this much slower than others of its kind")
	flags.Var(duration{&p.survey.Duration}, "duration", "keep measuring for this long, and report when a link was slow or down")
	p.addFlags(flags, format.Pairs, hostTransports)
	return p
}

func hostTransports(t run.Transport) bool { return t.Host }

func (p *pairsJob) validate(flags *pflag.FlagSet) error {
	if err := p.checkFlags(flags); err != nil {
		return err
	}
	if p.survey.Bytes == 0 {
		return usagef("--bytes must be above 0")
	} else if flags.Changed("bytes") {
		p.survey.GPUBytes = p.survey.Bytes
	}
	p.survey.Timeout = p.stepTimeout(flags)
	p.Work = p.survey
	return nil
}
