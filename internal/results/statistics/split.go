package statistics

import (
	"cmp"
	"math"
	"sync"

	"gonum.org/v1/gonum/stat/distuv"
)

// A launch often lands in one of two modes, by the cores or the memory that it is given. A few launches
// can all land in the same one, and then look precise to any t test.

// Split counts the launches of the faster and the slower side. A launch is misplaced if it is nearer to the other
// side's centre than to its own. For paired sides, Slow counts turns, and a turn is misplaced if it shows less than
// half of the change.
type Split struct {
	Fast, fastMisplaced, Slow, slowMisplaced int
}

// SplitAt is the split that there would be if the new side were moved until it was slower by so much.
func (c *Contrast) SplitAt(slowdown float64) Split {
	if c.Paired {
		n, above := len(c.Logs.Turns), c.Differences.Above(c.Differences.Centre-slowdown/2)
		if slowdown < 0 {
			return Split{Slow: n, slowMisplaced: above}
		}
		return Split{Slow: n, slowMisplaced: n - above}
	}
	fast, slow, half := c.Base, c.New, math.Abs(slowdown)/2
	if slowdown < 0 {
		fast, slow = slow, fast
	}
	return Split{len(fast.Sorted), fast.Above(fast.Centre + half), len(slow.Sorted), len(slow.Sorted) - slow.Above(slow.Centre-half)}
}

// Scaled has the same shares of misplaced launches among other numbers of them.
func (s Split) Scaled(fast, slow int) Split {
	scale := func(misplaced, from, to int) int {
		return int(math.Round(float64(misplaced*to) / float64(max(from, 1))))
	}
	return Split{fast, scale(s.fastMisplaced, s.Fast, fast), slow, scale(s.slowMisplaced, s.Slow, slow)}
}

// Complete reports whether no launch is misplaced.
func (s Split) Complete() bool { return s.fastMisplaced+s.slowMisplaced == 0 }

// splitChances remembers the chance of each split, since that is slow to find and the rows of a sweep share a few.
var splitChances sync.Map

// chance is that of unchanged launches from two modes separating the sides so well. It takes the mixing weight that
// makes this likeliest.
func (s Split) chance() float64 {
	if s.Fast == 0 { // a turn has a fast launch and a slow one, in that order, at most once in four times
		return distuv.Binomial{N: float64(s.Slow), P: 0.75}.CDF(float64(s.slowMisplaced))
	}
	if s.Complete() {
		p := float64(s.Slow) / float64(s.Fast+s.Slow)
		return math.Pow(p, float64(s.Slow)) * math.Pow(1-p, float64(s.Fast))
	}
	if known, found := splitChances.Load(s); found {
		return known.(float64)
	}
	chance := 0.0
	for logOdds := -10.0; logOdds <= 10; logOdds += 0.125 {
		p := 1 / (1 + math.Exp(-logOdds))
		fast, slow := distuv.Binomial{N: float64(s.Fast), P: p}, distuv.Binomial{N: float64(s.Slow), P: 1 - p}
		chance = max(chance, fast.CDF(float64(s.fastMisplaced))*slow.CDF(float64(s.slowMisplaced)))
	}
	splitChances.Store(s, chance)
	return chance
}

const (
	// partialTries allows for the several ways of separating two sides with a launch or two misplaced.
	partialTries = 5
	// enoughForT is the number of launches a side from which the t test copes with modes by itself.
	enoughForT = 20
)

// Separated reports whether modes are too unlikely a cause of the split, after Bonferroni's correction for the
// number of rows that could have had it. That correction is waived for a complete split of three launches a side.
func (s Split) Separated(rows int) bool {
	if s.Complete() && min(s.Slow, cmp.Or(s.Fast, s.Slow)) >= 3 {
		rows = 1
	}
	return s.SeparatedAmong(rows)
}

// SeparatedAmong waives nothing, for a figure whose mode each row draws for itself.
func (s Split) SeparatedAmong(rows int) bool {
	if !s.Complete() {
		rows *= partialTries
	}
	return min(s.Fast, s.Slow) >= enoughForT || s.chance()*float64(rows) <= FamilyAlpha
}
