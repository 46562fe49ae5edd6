package bench

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/ginbench/ginbench/internal/results/variants"
)

// Variants that are set against each other are paired: each has one timed round in a turn, in random order.
const (
	minTurns = 12   // enough for 100 intervals that hold together
	maxTurns = 1024 // that are kept
)

// pairVariants marks the series of one size as paired, if they have several variants.
func pairVariants(all []*series) {
	names := map[string]bool{}
	for _, s := range all {
		if !s.Row.Options.AutoAlgorithm {
			names[s.Row.Algorithm] = true
		}
	}
	paired := len(names) > 1 || slices.ContainsFunc(all, func(s *series) bool { return s.Row.Variant != all[0].Row.Variant })
	// Each pair of names is an interval, and one more turn allows twice as many.
	extraTurns := bits.Len(uint(max(variants.Pairs(len(names))-1, 0)))
	for _, s := range all {
		s.pace.paired, s.pace.extraTurns = paired, extraTurns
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
