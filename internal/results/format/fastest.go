package format

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/variants"
	"github.com/ginbench/ginbench/results"
)

func fastestLine(kind, answer string) string {
	return text.If(answer != "", "# fastest "+kind+": "+text.Printable(answer)+"\n")
}

// fastestByOption names the winner where it gains most, and another if that has an opposite setting.
func fastestByOption(sets []variants.Set) string {
	winners := variants.Winners(sets)
	if len(winners) == 0 {
		return undecided(sets, func(c results.Cost) bool { return c.Option != variants.ByName })
	}
	best := winners[0]
	place := func(row *results.Row) string {
		several := slices.ContainsFunc(sets, func(s variants.Set) bool { return forcedAlgorithm(*s[0]) != forcedAlgorithm(*row) })
		return text.If(several, " for "+row.Algorithm) + whichSet(row, sets)
	}
	line := settingsOf(best) + below(best.Row, best.Gain, "the slowest") + place(best.Row)
	if other := slices.IndexFunc(winners, best.Contradicts); other >= 0 {
		line += "; but " + settingsOf(winners[other]) + place(winners[other].Row)
	}
	return line
}

func settingsOf(w variants.Winner) string {
	var settings []string
	for _, option := range w.Options {
		settings = append(settings, option.Setting(w.Row))
	}
	return strings.Join(settings, " and ")
}

// fastestByName names the clearest lead, and then each variant that beats that one elsewhere.
func fastestByName(rows []results.Row) string {
	if !varies(rows, forcedAlgorithm) {
		return ""
	}
	sets := variants.NamedSets(rows)
	leads := variants.Leads(sets)
	if len(leads) == 0 {
		return undecided(sets, func(c results.Cost) bool { return c.Option == variants.ByName })
	}
	best := leads[0]
	line := variantName(best.Row) + below(best.Row, best.Gain(), "that of "+variantName(best.Slower[0])) + whichSet(best.Row, sets)
	var tied, others []string
	for _, row := range best.Close {
		tied = append(tied, variantName(row))
	}
	if last := len(tied) - 1; last >= 0 {
		line += ", though it cannot be told apart from " + text.If(last > 0, strings.Join(tied[:last], ", ")+" or ") + tied[last]
	}
	named := map[string]bool{}
	for _, lead := range leads {
		if name := variantName(lead.Row); lead.Beats(best.Row.Algorithm) && !named[name] {
			named[name] = true
			others = append(others, name+whichSet(lead.Row, sets))
		}
	}
	return line + text.If(others != nil, "; but "+strings.Join(others, ", and "))
}

func forcedAlgorithm(r results.Row) string { return text.If(!r.Options.AutoAlgorithm, r.Algorithm) }

func variantName(row *results.Row) string { return cmp.Or(row.Algorithm, "-") }

// undecided is empty for rows without costs, such as those from CSV, since nothing is known of their turns.
func undecided(sets []variants.Set, counts func(results.Cost) bool) (answer string) {
	for _, set := range sets {
		for _, cost := range set.Costs() {
			switch {
			case counts(cost) && cost.LowUS != nil:
				return "they cannot be told apart"
			case counts(cost):
				answer = "there were too few rounds to tell; raise -n"
			}
		}
	}
	return answer
}

func below(row *results.Row, gain float64, other string) string {
	return fmt.Sprintf(", with a %s %.1f%% below %s", cmp.Or(text.If(variants.ByMedian(row), "median"), "mean time"), 100*gain, other)
}

// whichSet tells a row's set from the others.
func whichSet(row *results.Row, sets []variants.Set) (words string) {
	for _, trait := range []func(*results.Row) string{
		func(r *results.Row) string { return " in " + r.Op },
		func(r *results.Row) string { return cmp.Or(text.If(r.InPlace, " in place"), " out of place") },
		func(r *results.Row) string { return " in group " + integer(r.Group) },
		func(r *results.Row) string { return cmp.Or(underLoad(*r), " alone") },
	} {
		if slices.ContainsFunc(sets, func(s variants.Set) bool { return trait(s[0]) != trait(row) }) {
			words += trait(row)
		}
	}
	for _, option := range variants.Options {
		opposite := func(s variants.Set) bool {
			return !slices.ContainsFunc(s, func(r *results.Row) bool { return option.On(r) == option.On(row) })
		}
		words += text.If(slices.ContainsFunc(sets, opposite), " with "+option.Setting(row))
	}
	return words + text.If(len(sets) > 1, " at "+series.KeyOf(new(results.Record), row).SizeWithUnit(row.Bytes))
}
