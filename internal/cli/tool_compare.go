package cli

import (
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/store"
)

var compareCommand = command{name: "compare", operands: "BASE NEW", new: newCompare,
	summary: "Say whether new launches are slower than a baseline, or break absolute limits.",
	examples: examplesOf("compare", []string{
		"last-week tonight",
		"store store --new_label night=2026-03-31 --base_last 50 --pinned accepted",
		"tonight --limits limits.toml --format junit",
		"--turns 10 'ginbench --format json' './other-ginbench --format json'",
	})}

type compareTool struct {
	tool
	sides
	format string
	turns  int
	folder string
}

func newCompare(_ command, flags *pflag.FlagSet) action {
	c := &compareTool{format: "table"}
	c.addFlags(flags)
	flags.Var(count[int]{&c.turns, 1, 1 << 20}, "turns", "take BASE and NEW as shell commands that print results, and run each N times, turn by turn")
	flags.StringVar(&c.folder, "store", "", "with --turns, keep the launches in a `DIR`, labelled side=base and side=new")
	addChoice(flags, &c.format, "format", "what to print", "table", "markdown", "json", "junit")
	return c
}

func (c *compareTool) run(in *invocation) (_ int, err error) {
	operands := in.operands
	var base, fresh []*series.Launch
	var damaged []store.Damage
	switch alone := len(operands) == 1 && (c.limits != "" || c.pinned != "") && c.turns == 0; {
	case len(operands) != 2 && !alone:
		err = usagef("compare takes BASE and NEW, or NEW alone with --limits or --pinned")
	case c.folder != "" && c.turns == 0:
		err = usagef("--store applies only with --turns")
	case c.base.Narrows() && (alone || c.turns > 0) || c.fresh.Narrows() && c.turns > 0:
		err = usagef("the --base_ and --new_ flags select among stored launches, and there are none of those here")
	case c.turns > 0:
		base, fresh, err = c.takeTurns(in, operands[0], operands[1])
	default:
		fresh, damaged, err = c.load(in, operands[len(operands)-1])
		if base = fresh; alone {
			base = nil
		} else if err == nil && !sameFile(operands[0], operands[1]) {
			base, _, err = c.load(in, operands[0])
		}
	}
	if err != nil {
		return 0, err
	}
	result, err := c.compare(in, base, fresh, damaged)
	if err != nil {
		return 0, err
	}
	if err := result.Write(in.stdout, c.format); err != nil {
		return 0, fmt.Errorf("write the comparison: %w", err)
	}
	return result.ExitCode(), nil
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}
