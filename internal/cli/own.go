package cli

import (
	"cmp"
	"flag"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/bench/own"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/run"
)

// added are ginbench's commands that are written on package bench, which imports this one.
var added []command

// Add makes a bench.Benchmark a command of ginbench. It is for the start of the program.
func Add(benchmark any) {
	added = append(added, ownCommand(own.ProgramOf(benchmark), ""))
}

// MainOf is Main for a program that is one benchmark and nothing else.
func MainOf(p own.Program, program string, args []string, stdout, stderr io.Writer) int {
	in := &invocation{program: program, args: args, build: run.ThisBuild(""), stdout: stdout, stderr: stderr, command: ownCommand(p, program)}
	return in.main()
}

func ownCommand(p own.Program, executable string) command {
	c := command{name: p.Name, summary: cmp.Or(p.Summary, "The benchmark "+p.Name+"."), executable: executable,
		new: func(_ command, flags *pflag.FlagSet) action { return newOwn(p, flags) }}
	c.common = commonSizeFlags + commonJobFlags
	if p.Flags != nil {
		p.Flags.VisitAll(func(f *flag.Flag) { c.common += " " + f.Name })
	}
	if p.Examples == nil {
		p.Examples = []string{"--np 2"}
	}
	for _, flags := range p.Examples {
		c.examples = append(c.examples, c.title()+" "+flags)
	}
	return c
}

type ownJob struct {
	job
	program own.Program
	plan    bench.Plan
	sweep   sweep
	memory  memdomain.Kind
	taken   string // a name that both the program and ginbench have for a flag
}

func newOwn(p own.Program, flags *pflag.FlagSet) action {
	o := &ownJob{job: newJob(), program: p, plan: newPlan(), sweep: newSweep(p.MinBytes), memory: memdomain.Host}
	o.sweep.most = p.MaxBytes
	common := pflag.NewFlagSet("", pflag.ContinueOnError)
	common.SortFlags = false
	if p.MaxBytes != 0 {
		o.sweep.addFlags(common, &o.plan)
	} else {
		o.sweep.addTimingFlags(common, &o.plan)
	}
	if p.GPUMemory {
		o.memory = ""
		addChoice(common, &o.memory, "mem_type", "where the buffers are (default: device, if the transport can register GPU memory)", memdomain.Host, memdomain.Device)
	}
	addQueueDepthFlag(common, &o.plan.Config)
	addEngineFlag(common, &o.plan.Config.Engine)
	addGuardFlag(common, &o.plan.Config.Guard)
	o.addFlags(common, format.Own, func(t run.Transport) bool { return t.Host })
	if p.Flags != nil {
		p.Flags.VisitAll(func(f *flag.Flag) {
			if common.Lookup(f.Name) != nil || f.Name == "help" || f.Name == "h" || len(f.Name) == 1 && common.ShorthandLookup(f.Name) != nil {
				o.taken = f.Name
			} else {
				flags.AddGoFlag(f)
				flags.Lookup(f.Name).DefValue = f.DefValue // pflag takes the current value, which an earlier parse may have set
			}
		})
	}
	flags.AddFlagSet(common)
	o.flags = flags
	return o
}

func (o *ownJob) validate(flags *pflag.FlagSet) (err error) {
	switch p := o.program; {
	case strings.TrimSpace(p.Name) == "" || !utf8.ValidString(p.Name):
		return usagef("the benchmark needs a Name, in UTF-8")
	case o.taken != "":
		return usagef("the benchmark's flag %q is already one of ginbench's flags; rename it", o.taken)
	case p.MinBytes < 0 || p.MinBytes > p.MaxBytes || p.MaxBytes > largestSize:
		return usagef("the benchmark cannot sweep from a MinBytes of %d to a MaxBytes of %d", p.MinBytes, p.MaxBytes)
	}
	if err := o.checkFlags(flags, o.sweep.misplaced); err != nil {
		return err
	}
	if o.plan.Sizes = nil; o.program.MaxBytes != 0 {
		o.plan.Sizes, err = o.sweep.sizes(flags)
	}
	kinds := []memdomain.Kind{o.memory}
	if o.memory == "" {
		kinds = []memdomain.Kind{memdomain.Host, memdomain.Device}
	}
	o.Work = &run.Own{Program: o.program, Plan: o.plan, Kinds: kinds}
	return err
}
