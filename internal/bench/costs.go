package bench

import (
	"math/rand/v2"
	"slices"

	keys "github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

// Variants that are set against each other are paired: each has one timed round in a turn, in random order.
const (
	minTurns = 8    // an interval takes 6
	maxTurns = 1024 // that are kept
)

// pairVariants marks the series of one size as paired, if they have several variants.
func pairVariants(all []*series) {
	paired := slices.ContainsFunc(all, func(s *series) bool { return s.Row.Variant != all[0].Row.Variant })
	for _, s := range all {
		s.pace.paired = paired
	}
}

// nextPairedRound finishes every warm-up first, so that the nth timed round of each series is in the nth turn.
// The order is random because a round may affect the next, which a fixed order would charge to one variant.
func nextPairedRound(all []*series) (next roundSpec) {
	earliest := 0
	for _, index := range rand.Perm(len(all)) {
		p := &all[index].pace
		round, turn := p.next(), p.turns
		if !round.timed {
			turn = -1
		}
		if round.iterations > 0 && (next.iterations == 0 || turn < earliest) {
			next, earliest = round, turn
			next.series = index
		}
	}
	return next
}

// slowestByTurn gives the time of each round on the rank where it took longest.
func (s *series) slowestByTurn(summaries []rankSummary) (us []float64) {
	for _, t := range summaries {
		for turn, ns := range t.TurnNs {
			if turn == len(us) {
				us = append(us, 0)
			}
			us[turn] = max(us[turn], float64(ns)/1e3/float64(s.Legs))
		}
	}
	return us
}

// timesOfTurns has the times of rounds, for each of the variants of one row.
type timesOfTurns map[results.Variant][]float64

// addCosts takes the rows of one size, and the times of each one's rounds.
func addCosts(rows []results.Row, turns [][]float64) {
	keyOf := func(row results.Row) keys.Key {
		row.Variant = results.Variant{}
		return keys.KeyOf(new(results.Record), &row)
	}
	sets := map[keys.Key]timesOfTurns{}
	for i, row := range rows {
		if sets[keyOf(row)] == nil {
			sets[keyOf(row)] = timesOfTurns{}
		}
		sets[keyOf(row)][row.Variant] = turns[i]
	}
	for i := range rows {
		row, set := &rows[i], sets[keyOf(rows[i])]
		_, hasStrong := set[results.Variant{Signal: "strong", Credit: row.Variant.Credit}]
		if row.Variant.Credit == "skip" || hasStrong && row.Variant.Signal != "strong" {
			continue
		}
		for _, option := range []string{"signal", "credit"} {
			if with, without := set.contrast(option); row.TookEffect[option] && len(with) > 0 {
				row.Costs = append(row.Costs, costOf(option, with, without))
			}
		}
	}
}

// contrast gives each turn's time with an option and without it, as means over the settings of the other option.
func (set timesOfTurns) contrast(option string) (with, without []float64) {
	var pairs [][2][]float64
	turns := maxTurns
	for variant, times := range set {
		other := variant
		if option == "signal" && variant.Signal == "strong" {
			other.Signal = "weak"
		} else if option == "credit" && variant.Credit == "check" {
			other.Credit = "skip"
		}
		if theirs, ran := set[other]; ran && other != variant {
			pairs, turns = append(pairs, [2][]float64{times, theirs}), min(turns, len(times), len(theirs))
		}
	}
	if pairs == nil {
		return nil, nil
	}
	with, without = make([]float64, turns), make([]float64, turns)
	for _, pair := range pairs {
		for turn := range turns {
			with[turn] += pair[0][turn] / float64(len(pairs))
			without[turn] += pair[1][turn] / float64(len(pairs))
		}
	}
	return with, without
}

// costOf takes its interval from order statistics, which a stalled round cannot widen.
func costOf(option string, with, without []float64) results.Cost {
	shift := slices.Max(without) // a Distribution takes nothing negative
	var differences stats.Distribution
	for turn := range with {
		differences.Add([]float64{with[turn] + (shift - without[turn])})
	}
	d := differences.Summary()
	return results.Cost{Option: option, US: d.Median - shift, LowUS: known(d.MedianLow - shift), HighUS: known(d.MedianHigh - shift),
		WithoutUS: stats.Median(without), Turns: len(with)}
}
