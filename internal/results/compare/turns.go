package compare

import (
	"math"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
)

const (
	// Sides took turns if they have this many pairs, and those hold this share of each side's launches.
	minTurns  = 3
	minPaired = 0.8
)

// turnsOf pairs the two sides' samples where they come from one launch, or from launches with no other between them.
// It gives nil unless the sides took turns. Only times decide, so it serves a store and a user's own loop alike.
func turnsOf(base, fresh []series.Sample) (turns []statistics.Turn) {
	// followed reports whether a side's first launch is followed by the other's, before its own next.
	followed := func(own, other []series.Sample) bool {
		return len(own) == 1 || other[0].Launch.Time.Before(own[1].Launch.Time)
	}
	for i, j := 0, 0; i < len(base) && j < len(fresh); {
		order := base[i].Launch.Time.Compare(fresh[j].Launch.Time)
		oneLaunch := base[i].Launch == fresh[j].Launch && base[i].Point != fresh[j].Point
		switch {
		case oneLaunch, order < 0 && followed(base[i:], fresh[j:]), order > 0 && followed(fresh[j:], base[i:]):
			turns = append(turns, statistics.Turn{Base: i, New: j})
			i++
			j++
		case order < 0:
			i++
		default:
			j++
		}
	}
	if len(turns) < minTurns || float64(len(turns)) < minPaired*float64(max(len(base), len(fresh))) {
		return nil
	}
	return turns
}

// earlyPassRisk bounds the chance of ever stopping early on a pass, when the slowdown is just the threshold.
const earlyPassRisk = 0.01

// mostlyBelow reports whether the sign test shows that the median turn is slower by less than a bound.
func mostlyBelow(f *statistics.Contrast, bound float64) bool {
	n := len(f.Differences.Sorted)
	return statistics.SignTest(n-f.Differences.Above(bound), n) <= earlyPassRisk
}

// final reports whether a row's verdict may be acted on although it has been looked at after every turn.
func (c *comparison) final(t *rowTest) bool {
	switch {
	case len(t.Logs.Turns) == 0 || t.row.Outcome == TooLittleEvidence:
		return false
	case t.row.Outcome == Regression:
		slower := t.Differences.Above(math.SmallestNonzeroFloat64)
		return statistics.SignTest(slower, len(t.Logs.Turns))*float64(c.rows) <= statistics.FamilyAlpha/2
	}
	return c.rulesOut(t, mostlyBelow) && !c.meanMayRise(t.mean)
}
