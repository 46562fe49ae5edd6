package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
)

// neighbourhood is how many launches on each side of a shift show whether a fact usually stays put.
const neighbourhood = 12

// changedAt lists the facts that change at the cut or within two launches of it, the likeliest causes first.
func changedAt(samples []series.Sample, cut int) []FactChange {
	start := max(0, cut-neighbourhood)
	samples, cut = samples[start:min(len(samples), cut+neighbourhood)], cut-start
	facts := map[string]string{}
	for _, sample := range samples[max(0, cut-statistics.CutTolerance-1):min(len(samples), cut+statistics.CutTolerance+1)] {
		maps.Copy(facts, sample.Launch.Facts)
	}
	changes := []FactChange{}
	for _, name := range slices.Sorted(maps.Keys(facts)) {
		values := list.Map(samples, func(s series.Sample) string { return s.Launch.Facts[name] })
		if change, found := changeOf(name, values, cut); found {
			changes = append(changes, change)
		}
	}
	distance := func(c FactChange) int {
		if c.Routine {
			return statistics.CutTolerance + 1
		}
		return max(c.Offset, -c.Offset)
	}
	slices.SortStableFunc(changes, func(a, b FactChange) int { return cmp.Compare(distance(a), distance(b)) })
	return changes
}

func changeOf(name string, values []string, cut int) (routine FactChange, found bool) {
	changes := len(slices.Compact(slices.Clone(values))) - 1
	for _, offset := range []int{0, -1, 1, -statistics.CutTolerance, statistics.CutTolerance} {
		at := cut + offset
		if at < 1 || at >= len(values) || values[at-1] == values[at] {
			continue
		}
		change := FactChange{Name: name, Before: values[at-1], After: values[at], Offset: offset}
		if changes <= 2 && offset == 0 || changes <= 2 && lasts(values, at) || !namesRevision(name) && otherPool(values, at) {
			return change, true
		}
		if !found && namesRevision(name) {
			routine, found = change, true
			routine.Routine = true
		}
	}
	return routine, found
}

// lasts tells a change from one odd launch that happens to be near.
func lasts(values []string, at int) bool {
	return at >= 2 && at+1 < len(values) && values[at-2] == values[at-1] && values[at] == values[at+1]
}

// otherPool reports whether a few values take turns up to at, and a few others from there on, as the
// hosts of two partitions do.
func otherPool(values []string, at int) bool {
	takeTurns := func(values []string) bool {
		distinct := len(list.Set(values))
		return 2*distinct <= len(values) && (distinct == 1 || len(slices.Compact(slices.Clone(values))) > distinct)
	}
	before, after := values[:at], values[at:]
	return takeTurns(before) && takeTurns(after) && len(list.Set(values)) == len(list.Set(before))+len(list.Set(after))
}

// namesRevision reports whether a fact says which code ran. That is worth knowing of the first shifted
// launch even if every launch has another.
func namesRevision(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"commit", "git", "sha", "rev", "revision", "version", "build", "tag", "library"}, word)
	})
}
