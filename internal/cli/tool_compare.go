package cli

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/store"
)

var compareCommand = command{name: "compare", operands: "BASE NEW", new: newCompare,
	summary: "Say whether the results in NEW are slower than those in BASE, or break your limits.",
	common:  "threshold statistic only limits format",
	examples: examplesOf("compare", []string{
		"last-week tonight",
		"store store --new_label night=2026-03-31 --base_last 50 --pinned accepted",
		"tonight --limits limits.toml --format junit",
		"--turns auto 'ginbench --format json' './other-ginbench --format json'",
		"--across transport store",
	})}

type compareTool struct {
	sides
	tool
	format string
	turns  turnCount
	budget time.Duration
	across compare.Dimension
	folder string
}

func newCompare(_ command, flags *pflag.FlagSet) action {
	c := &compareTool{format: "table", budget: defaultBudget}
	c.addFlags(flags)
	flags.Var(&c.turns, "turns", "treat BASE and NEW as shell commands that print results, and run them alternately N times; auto stops when every row has a verdict")
	flags.Var(duration{&c.budget}, "budget", "with --turns auto, stop after this `DURATION`; with any --turns, kill a launch that takes twice this long")
	flags.StringVar(&c.folder, "store", "", "with --turns, save the launches in `DIR`, labelled side=base and side=new")
	flags.Var(&c.across, "across", "instead of BASE and NEW, compare the rows of any stores that differ only in one setting: signal, credit, transport, algorithm or label:NAME")
	addChoice(flags, &c.format, "format", "output format", "table", "markdown", "json", "junit")
	return c
}

func (c *compareTool) validate(flags *pflag.FlagSet) error {
	across, turns := c.across != "", c.turns.limit > 0
	alone := flags.NArg() == 1 && (c.limits != "" || c.pinned != "") && !turns
	switch {
	case across && (c.limits != "" || c.pinned != "" || c.base.Narrows() || c.fresh.Narrows()):
		return usagef("--across chooses the baseline itself, so it cannot be used with --limits, --pinned, or the --base_ and --new_ flags")
	case across && !turns && flags.NArg() == 0:
		return usagef("compare --across takes one or more stores")
	case flags.NArg() != 2 && turns:
		return usagef("compare --turns takes two commands, BASE and NEW, each in quotes")
	case flags.NArg() != 2 && !alone && !across:
		return usagef("compare takes BASE and NEW, or NEW alone with --limits or --pinned")
	case c.folder != "" && !turns:
		return usagef("--store applies only with --turns")
	case flags.Changed("budget") && !turns:
		return usagef("--budget applies only with --turns")
	case c.base.Narrows() && (alone || turns) || c.fresh.Narrows() && turns:
		return usagef("the --base_ and --new_ flags select stored launches, so they do not apply with --turns, and the --base_ flags need a BASE")
	}
	return nil
}

func (c *compareTool) run(in *invocation) (int, error) {
	result, err := c.result(in)
	if err != nil {
		return 0, err
	}
	if err := page.Write(in.stdout, page.Format(c.format), result); err != nil {
		return 0, fmt.Errorf("write the comparison: %w", err)
	}
	return result.ExitCode(), nil
}

func (c *compareTool) result(in *invocation) (_ *compare.Result, err error) {
	if err := c.readFixed(in); err != nil { // a mistake there should not wait for the turns
		return nil, err
	}
	operands := in.operands
	var base, fresh []*series.Launch
	var damaged []store.Damage
	switch {
	case c.turns.limit > 0:
		base, fresh, err = c.takeTurns(in)
	case c.across != "":
		fresh, err = c.loadAll(in)
	default:
		fresh, damaged, err = c.load(in, operands[len(operands)-1])
		if len(operands) == 2 && sameFile(operands[0], operands[1]) {
			base = fresh
		} else if len(operands) == 2 && err == nil {
			base, _, err = c.load(in, operands[0])
		}
	}
	switch {
	case err != nil:
		return nil, err
	case c.across != "":
		return compare.Across(c.across, slices.Concat(base, fresh), c.options()), nil
	}
	return c.compare(base, fresh, damaged)
}

// loadAll keeps the order of the stores, and takes a launch once however many hold it.
func (c *compareTool) loadAll(in *invocation) (all []*series.Launch, _ error) {
	for _, path := range in.operands {
		launches, _, err := c.load(in, path)
		if err != nil {
			return nil, err
		}
		all = append(all, without(launches, all)...)
	}
	return all, nil
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}
