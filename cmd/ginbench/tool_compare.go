package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/compare"
	"github.com/ginbench/ginbench/internal/series"
	"github.com/ginbench/ginbench/internal/store"
)

var compareCommand = command{name: "compare", operands: "BASE NEW", newTool: func() tool { return &compareTool{format: "table"} },
	summary: "Say whether new launches are slower than a baseline, or break absolute limits.",
	examples: examplesOf("compare", []string{
		"last-week tonight",
		"store store --new_label night=2026-03-31 --base_last 50 --pinned accepted",
		"tonight --limits limits.toml --format junit",
		"--turns 10 'ginbench --format json' './other-ginbench --format json'",
	})}

// sides holds the flags that say what is compared with what.
type sides struct {
	judging
	base, fresh    store.Selection
	pinned, limits string
}

func (s *sides) addFlags(flags *pflag.FlagSet) {
	s.judging.addFlags(flags)
	addSelectionFlags(flags, &s.base, "base_", "launches of the baseline")
	addSelectionFlags(flags, &s.fresh, "new_", "new launches")
	flags.StringVar(&s.pinned, "pinned", "", "also compare with this fixed baseline, a file or a `DIR`, so that slow drift cannot hide")
	flags.StringVar(&s.limits, "limits", "", "also hold the new launches to the absolute limits in a TOML `FILE`")
}

// judge takes the launches of the baseline, which may be nil, and the new ones, before their selection.
func (s *sides) judge(base, fresh []*series.Launch, damaged []store.Damage) (_ *compare.Result, err error) {
	options := compare.Options{Threshold: s.threshold, Statistic: s.statistic}
	if fresh = s.fresh.Of(fresh); len(fresh) == 0 {
		options.Unreadable = append(options.Unreadable, "no new launch matches the --new_ flags")
	}
	for _, d := range damaged {
		// In a store that holds both sides, an old wound must not fail every night.
		if !s.fresh.Narrows() || len(fresh) > 0 && !d.Time.Before(fresh[0].Time.Truncate(time.Second)) && s.fresh.Spans(d.Time) {
			options.Unreadable = append(options.Unreadable, d.Err.Error())
		}
	}
	var baselines []compare.Baseline
	add := func(name string, launches []*series.Launch, selection store.Selection) error {
		launches, note := apartFrom(fresh, launches)
		if note != "" {
			options.Notes = append(options.Notes, name+": "+note)
		}
		if launches = selection.Of(launches); len(launches) == 0 {
			return usagef("no launch of the baseline matches the --base_ flags")
		}
		baselines = append(baselines, compare.Baseline{Name: name, Launches: launches})
		return nil
	}
	if base != nil {
		err = add("base", base, s.base)
	}
	if s.pinned != "" && err == nil {
		var pinned []*series.Launch
		if pinned, _, err = s.load(s.pinned); err == nil {
			err = add("pinned", pinned, store.Selection{})
		}
	}
	if s.limits != "" && err == nil {
		if options.Limits, err = compare.ReadLimits(s.limits); err != nil {
			err = usageError{err}
		}
	}
	if err != nil {
		return nil, err
	}
	return compare.Compare(baselines, fresh, options), nil
}

// apartFrom takes the new launches out of a baseline, where they would vouch for themselves.
func apartFrom(fresh, base []*series.Launch) (rest []*series.Launch, note string) {
	isNew := map[string]bool{}
	for _, l := range fresh {
		isNew[l.ID] = true
	}
	rest = slices.DeleteFunc(slices.Clone(base), func(l *series.Launch) bool { return isNew[l.ID] })
	if len(rest) == 0 {
		return base, "every launch is a new one too, so they are compared with themselves"
	}
	return rest, ""
}

type compareTool struct {
	sides
	format string
	turns  int
	folder string
}

func (c *compareTool) addFlags(flags *pflag.FlagSet) {
	c.sides.addFlags(flags)
	flags.Var(count[int]{&c.turns, 1, 1 << 20}, "turns", "take BASE and NEW as shell commands that print results, and run each N times, turn by turn")
	flags.StringVar(&c.folder, "store", "", "with --turns, keep the launches in a `DIR`, labelled side=base and side=new")
	addChoice(flags, &c.format, "format", "what to print", "table", "markdown", "json", "junit")
}

func (c *compareTool) run(operands []string) (_ int, err error) {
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
		base, fresh, err = c.takeTurns(operands[0], operands[1])
	default:
		fresh, damaged, err = c.load(operands[len(operands)-1])
		if base = fresh; alone {
			base = nil
		} else if err == nil && !sameFile(operands[0], operands[1]) {
			base, _, err = c.load(operands[0])
		}
	}
	if err != nil {
		return 0, err
	}
	result, err := c.judge(base, fresh, damaged)
	if err != nil {
		return 0, err
	}
	if err := result.Write(os.Stdout, c.format); err != nil {
		return 0, fmt.Errorf("write the comparison: %w", err)
	}
	return result.ExitCode(), nil
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}
