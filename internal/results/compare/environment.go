package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
)

// maxValues of a fact are listed for a side, since a history may have a commit for every launch.
const maxValues = 3

// tally counts the launches with each value of a fact.
type tally map[string]int

// tallyOf counts the launches that lack the fact under the empty value.
func tallyOf(launches []*series.Launch, name string) tally {
	values := tally{}
	for _, l := range launches {
		values[l.Facts[name]]++
	}
	return values
}

// differences lists the facts of which one side has a value that the other has not.
func differences(baseline string, base, fresh []*series.Launch) (found []Difference) {
	if len(base) == 0 || len(fresh) == 0 {
		return nil
	}
	all := map[string]string{}
	for _, l := range slices.Concat(base, fresh) {
		maps.Copy(all, l.Facts)
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		before, after := tallyOf(base, name), tallyOf(fresh, name)
		if !maps.EqualFunc(before, after, func(int, int) bool { return true }) {
			found = append(found, Difference{Baseline: baseline, Name: name, Base: before.summary(after), New: after.summary(before)})
		}
	}
	return found
}

// summary gives the commonest values, among which is one that the other side lacks if there is any.
func (t tally) summary(other tally) Values {
	values := make([]Value, 0, len(t))
	for value, launches := range t {
		values = append(values, Value{value, launches})
	}
	slices.SortFunc(values, func(a, b Value) int {
		return cmp.Or(cmp.Compare(b.Launches, a.Launches), cmp.Compare(a.Value, b.Value))
	})
	shown := min(len(values), maxValues)
	if own := slices.IndexFunc(values, func(v Value) bool { return other[v.Value] == 0 }); own >= shown {
		values[shown-1] = values[own]
	}
	return Values{slices.Clone(values[:shown]), len(values) - shown}
}

// String cuts long values, such as a large job's hosts, which Commonest has in full.
func (v Values) String() string {
	const longest = 200
	parts := make([]string, len(v.Commonest))
	for i, value := range v.Commonest {
		parts[i] = cmp.Or(value.Value, "(none)")
		if runes := []rune(parts[i]); len(runes) > longest {
			parts[i] = string(runes[:longest]) + "..."
		}
		if len(parts) > 1 {
			parts[i] += " (" + text.Launches(value.Launches) + ")"
		}
	}
	if v.Others > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", v.Others))
	}
	return strings.Join(parts, "; ")
}
