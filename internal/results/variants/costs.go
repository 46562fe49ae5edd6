package variants

import (
	"slices"

	"github.com/ginbench/ginbench/internal/results/statistics"
	"github.com/ginbench/ginbench/results"
)

// Turns has, for each row, the time of its round in each turn: the round's median or its mean, as ByMedian says.
type Turns map[*results.Row][]float64

// AddCosts takes the rows of one size of a sweep. The intervals are wide enough that all those of the sweep hold together
// in 95% of launches, so that a long sweep does not find a difference by chance.
func AddCosts(rows []results.Row, turns Turns, sizes int) {
	sets := Sets(rows)
	for _, set := range sets {
		options := slices.DeleteFunc(slices.Clone(Options), func(o Option) bool { return !set.Matters(o) })
		for _, o := range options {
			holder := set.holder()
			holder.Costs = append(holder.Costs, costOf(o.Name, set.pairsFor(o), turns, 0.05/float64(sizes*len(sets)*len(options))))
		}
	}
	sets = NamedSets(rows)
	for _, set := range sets {
		// Any row could have come out fastest, so every pair counts as an interval.
		best, alpha := slices.MinFunc(set, byTime), 0.05/float64(sizes*len(sets)*Pairs(len(set)))
		for _, row := range set {
			if row != best {
				row.Costs = append(row.Costs, costOf(ByName, []pair{{row, best}}, turns, alpha))
			}
		}
	}
}

// holder is the row that carries a set's costs, which has every option on.
func (s Set) holder() *results.Row {
	return slices.MinFunc(s, func(a, b *results.Row) int { return differences(a, nil) - differences(b, nil) })
}

// differences counts the options in which two rows differ. A nil b has them all on.
func differences(a, b *results.Row) (count int) {
	for _, o := range Options {
		if o.On(a) != (b == nil || o.On(b)) {
			count++
		}
	}
	return count
}

type pair struct{ with, without *results.Row }

// pairsFor gives the rows that differ in this option alone.
func (s Set) pairsFor(o Option) (pairs []pair) {
	for _, with := range s {
		for _, without := range s {
			if o.On(with) && !o.On(without) && differences(with, without) == 1 {
				pairs = append(pairs, pair{with, without})
			}
		}
	}
	return pairs
}

// costOf averages over the pairs. The interval is that of the sign test, which a stalled round cannot widen, stretched
// if need be to hold the difference of the rows.
func costOf(option string, pairs []pair, turns Turns, alpha float64) results.Cost {
	cost := results.Cost{Option: option}
	for i, p := range pairs {
		if shared := min(len(turns[p.with]), len(turns[p.without])); i == 0 || shared < cost.Turns {
			cost.Turns = shared
		}
	}
	byTurn, share := make([]float64, cost.Turns), 1/float64(len(pairs))
	for _, p := range pairs {
		cost.US += (timeOf(p.with) - timeOf(p.without)) * share
		cost.WithoutUS += timeOf(p.without) * share
		for turn := range byTurn {
			byTurn[turn] += (turns[p.with][turn] - turns[p.without][turn]) * share
		}
	}
	if low, high, known := statistics.MedianInterval(byTurn, alpha); known {
		low, high = min(low, cost.US), max(high, cost.US)
		cost.LowUS, cost.HighUS = &low, &high
	}
	return cost
}

// Sign is 1 if the option is clearly slower, -1 if it is clearly faster, and otherwise 0.
func Sign(c results.Cost) int {
	switch {
	case c.LowUS != nil && *c.LowUS > 0:
		return 1
	case c.HighUS != nil && *c.HighUS < 0:
		return -1
	}
	return 0
}
