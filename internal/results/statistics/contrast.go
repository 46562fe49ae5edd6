package statistics

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// FamilyAlpha is the family-wise error rate: the chance that is allowed for any unchanged row to be called changed.
const FamilyAlpha = 0.01

// MinSpread is the least that launches are taken to vary by. Identical figures come from a coarse
// clock or a histogram's bins, and are no proof of a steady machine.
const MinSpread = 0.005

// SpreadFloor is MinSpread, or the error of rounding where a log printed few digits. It takes figures, not logarithms.
func SpreadFloor(figures []float64) float64 {
	for _, step := range []float64{0.1, 0.01, 0.001} {
		if RoundedTo(step, figures) {
			return max(MinSpread, step/math.Sqrt(12)/stat.GeometricMean(figures, nil))
		}
	}
	return MinSpread
}

// RoundedTo reports whether all the figures are multiples of a step.
func RoundedTo(step float64, figures []float64) bool {
	return !slices.ContainsFunc(figures, func(v float64) bool { return v < step/2 || math.Abs(math.Remainder(v, step)) > step*1e-6 })
}

// Observations has a logarithm for each launch of two sides, oldest first. Higher is slower.
type Observations struct {
	Base, New []float64
	Turns     []Turn // if the sides took turns
}

// Contrast is Yuen's t test on the trimmed means of two sides.
type Contrast struct {
	Estimate
	Logs        Observations
	Base, New   Sample
	Differences Sample  // within turns
	Floor       float64 // under the spread
	Paired      bool    // the estimate is from the differences
}

// pairingGain is how much narrower the paired interval must be for it to be used. Pairing halves the degrees of
// freedom, which a steady machine does not repay, and just taking the narrower interval would cover only 90%.
const pairingGain = 0.6

// NewContrast pairs the launches where that narrows the interval enough.
func NewContrast(o Observations, floor float64) Contrast {
	c := Contrast{Logs: o, Base: NewSample(o.Base), New: NewSample(o.New), Floor: floor}
	if c.Comparable() {
		c.Estimate = c.unpaired(c.Base.kept, c.New.kept)
	}
	if len(o.Turns) > 0 {
		c.Differences = trimTurns(o.differences())
		if e := c.paired(c.Differences.kept); e.Margin() < pairingGain*c.Margin() {
			c.Estimate, c.Paired = e, true
		}
	}
	return c
}

// unpaired takes the larger of two standard errors. The unpooled one is too small when a few launches fall in one
// mode of the history, and the pooled one when the smaller side is the noisier.
func (c *Contrast) unpaired(keptBase, keptNew int) Estimate {
	pooled := max(c.Floor*c.Floor, (c.Base.squares+c.New.squares)/float64(max(1, c.Base.kept+c.New.kept-2)))
	own := func(s Sample) float64 {
		if s.kept < 2 {
			return pooled
		}
		return s.Variance()
	}
	m, n := float64(keptBase), float64(keptNew)
	return Estimate{c.New.Centre - c.Base.Centre, math.Sqrt(max(pooled/m+pooled/n, own(c.Base)/m+own(c.New)/n)), m + n - 2}
}

func (c *Contrast) paired(kept int) Estimate {
	variance := max(2*c.Floor*c.Floor, c.Differences.Variance())
	return Estimate{c.Differences.Centre, math.Sqrt(variance / float64(kept)), float64(kept - 1)}
}

// Projected is the estimate that m launches of the baseline and n new ones would give, with this change and spread.
func (c *Contrast) Projected(m, n int) Estimate {
	// The variances were found at the present share of trimming, so they go with that share.
	kept := func(s Sample, launches int) int {
		if s.kept < 2 {
			return launches
		}
		return launches * s.kept / len(s.Sorted)
	}
	if c.Paired {
		return c.paired(kept(c.Differences, n))
	}
	return c.unpaired(kept(c.Base, m), kept(c.New, n))
}

// Comparable reports whether both sides have a launch.
func (c *Contrast) Comparable() bool { return c.Base.kept > 0 && c.New.kept > 0 }

// IntervalBelow reports whether the 95% interval rules out a slowdown.
func (c *Contrast) IntervalBelow(slowdown float64) bool {
	return c.DF > 0 && c.Slowdown+c.Margin() < slowdown
}

// Estimate is a difference of logarithms, new less base, with its standard error and degrees of freedom.
type Estimate struct {
	Slowdown, StdErr, DF float64
}

func (e Estimate) student() distuv.StudentsT { return distuv.StudentsT{Sigma: 1, Nu: e.DF} }

// PValue is the two-sided chance of an error as large as the distance.
func (e Estimate) PValue(distance float64) float64 {
	return 2 * e.student().Survival(distance/e.StdErr)
}

// quantiles holds Student's by degrees of freedom and p-value. Finding one costs as much as all the rest
// of a row, and the rows of a sweep share it.
var quantiles sync.Map

// Critical is the distance that has a two-sided p-value.
func (e Estimate) Critical(p float64) float64 {
	quantile, known := quantiles.Load([2]float64{e.DF, p})
	if !known {
		quantile = e.student().Quantile(1 - p/2)
		quantiles.Store([2]float64{e.DF, p}, quantile)
	}
	return quantile.(float64) * e.StdErr
}

// Margin is half the width of the 95% interval.
func (e Estimate) Margin() float64 { return e.Critical(0.05) }
