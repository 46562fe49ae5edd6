package cli

import (
	"io"
	"time"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/bench/pairs"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/run"
)

var acceptCommand = command{name: "accept", summary: "Test a set of nodes, accept or reject them, and name those to drain.", new: newAccept,
	common: "output limits duration np hosts output_file", examples: []string{
		"srun -N16 --ntasks-per-node=8 --gpus-per-node=8 ginbench accept -o report.html",
		"srun -N2 ginbench accept --limits limits.toml -o report.html -J accept.json",
	}}

type acceptJob struct {
	job
	work  *run.Accept
	sweep sweep
}

func newAccept(_ command, flags *pflag.FlagSet) action {
	a := &acceptJob{newJob(), &run.Accept{Pairs: newSurvey(pairs.Rails), Began: time.Now()}, sweep{least: 1 << 10, most: 16 << 20, factor: 128}}
	a.Work = a.work
	flags.StringVarP(&a.work.Page, "output", "o", "", "write the report, as one HTML page, to `FILE`")
	flags.StringVar(&a.work.LimitsFile, "limits", "", "judge the figures by the limits in this TOML `FILE` (default: by the rates that the hardware should reach)")
	flags.Var(percentage{&a.work.Pairs.Threshold}, "threshold", "fail a link that is this much slower than others of its kind")
	flags.VarP(byteSize{&a.sweep.most}, "maxbytes", "e", "largest size of the collectives (default: 16M, and on GPUs 1G to 8G, growing with the number of ranks)")
	flags.Var(duration{&a.work.Pairs.Duration}, "duration", "at the end, keep measuring the links for this long, and report when one was slow or down")
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	a.addFlags(all, format.Acceptances, hostTransports)
	all.SortFlags = false
	all.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "repeat" { // each launch would replace the verdict
			flags.AddFlag(flag)
		}
	})
	return a
}

func (a *acceptJob) misplaced(name string) string {
	switch {
	case name == "output" && (a.work.Page == "" || a.work.Page == "-"), name == "limits" && a.work.LimitsFile == "":
		return "needs a file name"
	case name == "maxbytes" && a.sweep.most < a.sweep.least:
		return "must be at least 1K"
	}
	return ""
}

func (a *acceptJob) validate(flags *pflag.FlagSet) error {
	if err := a.checkFlags(flags, a.misplaced); err != nil {
		return err
	}
	sizes, err := a.sweep.sizes(flags)
	if err != nil {
		return err
	}
	if sizes[len(sizes)-1] != a.sweep.most {
		sizes = append(sizes, a.sweep.most)
	}
	w, measured := a.work, run.Benchmark{Plan: newPlan()}
	measured.Plan.Sizes = sizes
	w.Saturate = !flags.Changed("maxbytes")
	w.Pairs.Timeout = a.stepTimeout(flags)
	w.Check = run.Check{Repeats: 1, Seed: 1, Timeout: w.Pairs.Timeout}
	w.Check.Kinds = memdomain.Kinds
	for _, kind := range []plan.Kind{plan.AllReduce, plan.AllGather, plan.AllToAll} {
		// On GPUs it times NCCL's own collectives, which are what the nodes will run.
		w.Collectives = append(w.Collectives, run.Collective{Benchmark: measured, Kind: kind, Library: true, SkipEmpty: true,
			Types: []reduce.Type{reduce.Float}, Ops: []reduce.Op{reduce.Sum}, Algorithms: []plan.Algorithm{""}, InPlace: []bool{false},
			Template: collective.Benchmark{Checks: 1, Timing: collective.Timing{Calls: 1}}})
	}
	a.Sizes = sizes
	return nil
}

func (a *acceptJob) run(in *invocation) (int, error) { return a.work.Main(a.options(in), nil), nil }

// refuse looks for the files once more, since they may come after the flag that could not be read.
func (a *acceptJob) refuse(in *invocation, err error) int {
	files := pflag.NewFlagSet("", pflag.ContinueOnError)
	files.ParseErrorsAllowlist.UnknownFlags = true
	files.SetOutput(io.Discard)
	files.StringVarP(&a.work.Page, "output", "o", "", "")
	files.StringVarP(&a.File, "output_file", "J", "", "")
	files.StringVar(&a.work.LimitsFile, "limits", "", "")
	_ = files.Parse(in.args) // err is what to report
	if in.refuseOverwriting(files) != nil {
		return a.job.refuse(in, err)
	}
	return a.work.Main(a.options(in), err)
}
