package variants

import (
	"cmp"
	"slices"

	"github.com/ginbench/ginbench/results"
)

// Winner is the fastest row of a set whose variants can be told apart.
type Winner struct {
	Row *results.Row
	// Options are those that have a clear cost. The row's other settings make no difference that can be told.
	Options []Option
	// Gain is the share of the slowest row's time that it saves.
	Gain float64
}

// Winners has one for each set in which a cost is clear, with the largest gain first.
func Winners(sets []Set) (winners []Winner) {
	for _, set := range sets {
		w := Winner{Row: slices.MinFunc(set, byTime)}
		w.Gain = 1 - timeOf(w.Row)/timeOf(slices.MaxFunc(set, byTime))
		for _, o := range Options {
			if slices.ContainsFunc(set.Costs(), func(c results.Cost) bool { return c.Option == o.Name && Sign(c) != 0 }) {
				w.Options = append(w.Options, o)
			}
		}
		if w.Options != nil {
			winners = append(winners, w)
		}
	}
	slices.SortStableFunc(winners, func(a, b Winner) int { return cmp.Compare(b.Gain, a.Gain) })
	return winners
}

// Costs are those of the set, whichever row carries them.
func (s Set) Costs() (costs []results.Cost) {
	for _, row := range s {
		costs = append(costs, row.Costs...)
	}
	return costs
}

// Contradicts holds if the two won with opposite settings of an option.
func (w Winner) Contradicts(other Winner) bool {
	return slices.ContainsFunc(w.Options, func(o Option) bool {
		return o.On(w.Row) != o.On(other.Row) && slices.ContainsFunc(other.Options, func(theirs Option) bool { return theirs.Name == o.Name })
	})
}
