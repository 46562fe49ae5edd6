package format

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/internal/results/variants"
	"github.com/ginbench/ginbench/results"
)

// footer is what follows the rows under one heading.
func footer(rows []results.Row, ranks []results.Rank) string {
	if len(rows) > 0 && rows[0].Period != nil && rows[0].Cycle > 0 {
		return starved(rows, ranks) // a burn-in has said the rest under its first cycle
	}
	return shares(rows) + starved(rows, ranks) + costs(rows)
}

// costs says what each option that the rows differ in adds to their time, and then which variant is the fastest.
func costs(rows []results.Row) string {
	byOption := optionCosts(rows)
	if byOption == "" {
		return fastestLine("variant", fastestByName(rows))
	}
	return fastestLine("algorithm", fastestByName(rows)) + byOption
}

func optionCosts(rows []results.Row) (lines string) {
	if !varies(rows, func(r results.Row) string { return r.Variant.Signal + r.Variant.Credit }) {
		return ""
	}
	sets, matters := variants.Sets(rows), false
	for _, option := range variants.Options {
		if slices.ContainsFunc(sets, func(s variants.Set) bool { return s.Matters(option) }) {
			matters = true
		} else if slices.ContainsFunc(sets, func(s variants.Set) bool { return s.Varies(option) }) {
			lines += "# cost of " + option.Question + ": no effect on this path\n"
		}
		for _, sweep := range sweeps(rows, func(r results.Row) bool { return costIn(r, option.Name) != nil }) {
			lines += "# cost of " + option.Question + sweep.name + ":" + sweepCosts(sweep, option.Name)
		}
	}
	switch {
	case matters:
		return lines + fastestLine("variant", fastestByOption(sets))
	case lines != "":
		return lines + fastestLine("variant", "they cannot be told apart, since on this path they all do the same")
	}
	return ""
}

func costIn(row results.Row, option string) *results.Cost {
	if i := slices.IndexFunc(row.Costs, func(c results.Cost) bool { return c.Option == option }); i >= 0 {
		return &row.Costs[i]
	}
	return nil
}

// sweep is the rows of a table that differ only in size.
type sweep struct {
	name  string // empty if it is the only one
	rows  []results.Row
	shown []results.Row // those that get a line
}

// only copies no row that it leaves out, since a record may have very many.
func only(rows []results.Row, wanted func(results.Row) bool) (kept []results.Row) {
	for i, row := range rows {
		if wanted(row) {
			kept = append(slices.Grow(kept, len(rows)-i), row)
		}
	}
	return kept
}

func sweeps(rows []results.Row, wanted func(results.Row) bool) (all []sweep) {
	rows = only(rows, wanted)
	traits := slices.DeleteFunc([]func(results.Row) string{
		func(r results.Row) string { return r.Op },
		forcedAlgorithm,
		func(r results.Row) string { return cmp.Or(text.If(r.InPlace, "in place"), "out of place") },
		func(r results.Row) string { return "group " + integer(r.Group) },
		func(r results.Row) string { return cmp.Or(text.If(r.Load != "", "under "+r.Load), "alone") },
		func(r results.Row) string { return r.Variant.Signal },
		func(r results.Row) string { return "credit " + r.Variant.Credit },
		func(r results.Row) string { return text.If(r.Options.Aggregate, "aggregated") },
	}, func(trait func(results.Row) string) bool { return !varies(rows, trait) })
	var curves []series.Curve
	for _, row := range rows {
		curve := series.KeyOf(new(results.Record), &row).Curve
		if !slices.Contains(curves, curve) {
			var words []string
			for _, trait := range traits {
				words = append(words, trait(row))
			}
			name := text.Printable(text.Words(words...))
			if name != "" {
				name = " (" + name + ")"
			}
			curves, all = append(curves, curve), append(all, sweep{name: name})
		}
		own := &all[slices.Index(curves, curve)]
		own.rows = append(own.rows, row)
	}
	for i := range all {
		all[i].shown = someSizes(all[i].rows, len(all))
	}
	return all
}

// someSizes picks by place: picking by the figures would pick the flukes.
func someSizes(rows []results.Row, sweeps int) []results.Row {
	switch last := len(rows) - 1; {
	case sweeps > 2:
		return rows[last:]
	case len(rows) > 4:
		return []results.Row{rows[0], rows[len(rows)/2], rows[last]}
	}
	return rows
}

func sizeOf(row results.Row) string {
	if row.Kind() == results.KindMoE {
		return integer(row.Count) + " tokens"
	}
	return units.Size(row.Bytes)
}

func sweepCosts(s sweep, option string) string {
	rows := s.rows
	if len(rows) == 1 {
		return " " + cost(costIn(rows[0], option)) + "\n"
	}
	signs := map[int]int{}
	for _, row := range rows {
		signs[variants.Sign(*costIn(row, option))]++
	}
	lines := fmt.Sprintf(" of %d sizes, %d slower, %d faster, %d cannot tell\n", len(rows), signs[1], signs[-1], signs[0])
	for _, row := range s.shown {
		lines += fmt.Sprintf("# %7s  %s\n", sizeOf(row), cost(costIn(row, option)))
	}
	return lines
}

func cost(c *results.Cost) string {
	phrase := signed(&c.US) + " us"
	if c.WithoutUS > 0 {
		phrase += fmt.Sprintf(" (%+.1f%%)", 100*c.US/c.WithoutUS)
	}
	if cmp.Or(c.LowUS, c.HighUS) == nil {
		return phrase + ", but too few rounds for an interval"
	}
	return fmt.Sprintf("%s, 95%% interval %s to %s", phrase, signed(c.LowUS), signed(c.HighUS))
}

func signed(us *float64) string {
	if us != nil && *us > 0 {
		return "+" + text.Figure(us, 1)
	}
	return text.Figure(us, 1)
}
