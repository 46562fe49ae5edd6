package variants

import (
	"cmp"
	"slices"

	"github.com/ginbench/ginbench/results"
)

// ByName is the Cost.Option of rows that differ in their Algorithm: a collective's, or the variants of a benchmark
// written on package bench. Each has its cost over the fastest.
const ByName = "algorithm"

// NamedSets has the rows that differ only in their Algorithm, where there are several.
func NamedSets(rows []results.Row) []Set {
	return slices.DeleteFunc(setsWithout(rows, func(r *results.Row) { r.Algorithm = "" }), func(s Set) bool {
		return !slices.ContainsFunc(s, func(r *results.Row) bool { return r.Algorithm != s[0].Algorithm })
	})
}

// Pairs is the number of pairs among so many variants.
func Pairs(variants int) int { return variants * (variants - 1) / 2 }

// Lead is the fastest row of a named set in which some row is clearly slower.
type Lead struct {
	Row *results.Row
	// Slower are the rows that are clearly slower, and Close the others. Both start with their fastest.
	Slower, Close Set
}

// Gain is the share of the next clearly slower row's time that the fastest saves.
func (l Lead) Gain() float64 { return 1 - timeOf(l.Row)/timeOf(l.Slower[0]) }

// Beats holds if the variant of this name is clearly slower.
func (l Lead) Beats(name string) bool {
	return slices.ContainsFunc(l.Slower, func(r *results.Row) bool { return r.Algorithm == name })
}

// Leads starts with those that have the fewest rows close to them, and among those with the largest gain.
func Leads(sets []Set) (leads []Lead) {
	for _, set := range sets {
		sorted := slices.SortedStableFunc(slices.Values(set), byTime)
		lead := Lead{Row: sorted[0]}
		for _, row := range sorted[1:] {
			if slices.ContainsFunc(row.Costs, func(c results.Cost) bool { return c.Option == ByName && Sign(c) > 0 }) {
				lead.Slower = append(lead.Slower, row)
			} else {
				lead.Close = append(lead.Close, row)
			}
		}
		if lead.Slower != nil {
			leads = append(leads, lead)
		}
	}
	slices.SortStableFunc(leads, func(a, b Lead) int {
		return cmp.Or(cmp.Compare(len(a.Close), len(b.Close)), cmp.Compare(b.Gain(), a.Gain()))
	})
	return leads
}
