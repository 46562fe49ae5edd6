package main

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/check"
	"github.com/ginbench/ginbench/internal/dynlib"
	"github.com/ginbench/ginbench/internal/fabric"
	"github.com/ginbench/ginbench/internal/memory"
	"github.com/ginbench/ginbench/internal/output"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/results"
)

var checkCommand = command{name: "check", summary: "Check that a transport and its memory keep their promises.", examples: []string{
	"ginbench check",
	"srun -N2 -n2 ginbench check --format junit >check.xml",
	"ginbench check --transport tcp --only signal -n 100",
}}

// checkSettings holds the flags that only check has.
type checkSettings struct {
	only    pattern
	repeats int
	seed    int64
}

// pattern is a regular expression.
type pattern struct{ *regexp.Regexp }

func (p *pattern) Type() string   { return "REGEXP" }
func (p *pattern) String() string { return "" }

func (p *pattern) Set(text string) (err error) {
	p.Regexp, err = regexp.Compile(text)
	return err
}

func (s *settings) addCheckFlags(flags *pflag.FlagSet) {
	c := &s.check
	flags.Var(&c.only, "only", "run the checks whose names match")
	flags.VarP(count[int]{&c.repeats, 1, 1 << 30}, "iters", "n", "run each check N times, with a new seed each time")
	flags.Var(count[int64]{&c.seed, 0, 1 << 62}, "seed", "the first seed; a failure names its own")
	s.addMemoryKindFlag(flags)
	addChoice(flags, &s.spec.Config.Engine, "engine", "what carries operations out (default: direct where memory is shared)",
		gin.Direct, gin.Queue, gin.Proxy)
	flags.BoolVar(&s.spec.Config.Guard, "guard", false, guardUsage)
	s.addJobFlags(flags, memoryTransports, "table", "json", "junit")
}

func (r request) chosen(checks []check.Check) []check.Check {
	return slices.DeleteFunc(slices.Clone(checks), func(c check.Check) bool { return r.check.only.Regexp != nil && !r.check.only.MatchString(c.Name) })
}

func (r request) chosenChecks() []check.Check {
	all := r.chosen(check.Litmus)
	for _, kind := range r.memoryKinds() {
		all = append(all, r.chosen(check.Memory(kind))...)
	}
	return all
}

// patience is how long one check, or one pair, may make no progress. The ranks that have finished wait for -T.
func (r request) patience() time.Duration {
	if r.timeoutGiven && r.timeout > 0 { // with no limit, one rank's failure would leave the others waiting
		return time.Duration(r.timeout / 2 * float64(time.Second))
	}
	return 5 * time.Second
}

func runChecks(job *launch.Job, r request, report *report) error {
	runtime.GOMAXPROCS(8)                 // a check has up to five threads that spin
	const forkSafety = "FI_EFA_FORK_SAFE" // without which, before Linux 5.13, that provider aborts at a fork
	dynlib.SetDefault(forkSafety, "1")
	gpu, own, err := openMemoryGPU(job, r)
	if err != nil {
		return err
	}
	domain, err := openForMemory(job, r, r.hostTransport(), gpu)
	if err != nil {
		return err
	}
	path := domain.Describe()
	if report.addLibrary(path.Library); strings.HasPrefix(path.Provider, "efa") {
		report.addVariable(forkSafety, os.Getenv(forkSafety))
	}
	setup := check.Setup{Job: job, Domain: (*fabric.Handle)(domain).Domain(), Engine: r.spec.Config.Engine, Guard: r.spec.Config.Guard,
		OpenMemory: memoryOpener(r.transport, domain, gpu), Seed: uint64(r.check.seed), Repeats: r.check.repeats, Patience: r.patience()}
	if r.transport == "cuda" {
		path.Name, path.Provider, setup.NoGIN = "cuda", "", fabric.Unsupported("the litmus tests run on the host's transports only")
	}
	if _, err := place(job, 0, sys.Clock{}, own, report); err != nil {
		return err
	}
	if err := cmp.Or(report.start(path.Name), checkHosts(job, r.hosts)); err != nil {
		return err
	}
	if path.Provider != "" {
		err = report.comment("provider " + output.Printable(path.Provider))
	}
	if err != nil {
		return err
	}
	absentKinds, memoryName, err := surveyMemory(job, r, setup, report)
	if err != nil {
		return err
	}
	var all []results.Check
	run := func(checks []check.Check, transport string) {
		for _, c := range checks {
			if err == nil {
				report.setSubject(c.Name)
				var result results.Check
				if result, err = c.Run(setup); err == nil {
					result.Transport, result.Provider = transport, path.Provider
					all, err = append(all, result), report.addCheck(result)
				}
			}
		}
	}
	run(r.chosen(check.Litmus), path.Name)
	for _, kind := range r.memoryKinds() {
		checks := r.chosen(check.Memory(kind))
		if absent := absentKinds[kind]; absent != nil && len(checks) > 0 {
			checks = []check.Check{check.Absent(kind, absent)}
		}
		run(checks, memoryName)
	}
	if err != nil {
		return err
	}
	report.setSubject("")
	summary, failed := output.CheckSummary(all)
	if err := cmp.Or(report.comment(summary), domain.Close(), closeGPU(gpu)); err != nil || failed == 0 || job.Rank() != 0 {
		return err
	}
	return verdict{fmt.Errorf("%d of %d checks failed", failed, len(all))}
}

// surveyMemory records what the transport can do with each kind, and returns the kinds that it cannot register.
func surveyMemory(job *launch.Job, r request, setup check.Setup, report *report) (absent map[memory.Kind]error, name string, err error) {
	domain, err := setup.OpenMemory(job)
	if err != nil {
		return nil, "", err
	}
	absent = map[memory.Kind]error{}
	var described []results.MemoryDomain
	for _, kind := range r.memoryKinds() {
		described = append(described, describeMemory(domain, kind))
		if absent[kind], err = absentAnywhere(job, domain.Capabilities(kind).Register); err != nil {
			return nil, "", err
		}
		if absent[kind] != nil && r.memoryKind == kind {
			return nil, "", fmt.Errorf("--mem_type %s: %w", kind, absent[kind])
		}
	}
	return absent, domain.Name, cmp.Or(report.setMemory(described), domain.Close())
}
