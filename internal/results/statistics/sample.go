// Package statistics has the tests and estimates on which compare and history rest. It knows only numbers.
//
// A [Contrast] estimates the difference between two sets of launches, and a [Trend] finds the steps, ramps and slow
// periods in one long set. Both take the logarithms of the figures, so that a difference is a ratio.
package statistics

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/ginbench/ginbench/internal/results/list"
)

// Logarithms multiplies each by a sign. The sign -1 turns a rate into a figure for which higher is slower.
func Logarithms(values []float64, sign float64) []float64 {
	return list.Map(values, func(value float64) float64 { return sign * math.Log(value) })
}

// Quantile is the value nearest to a share q of the way through sorted ones.
func Quantile(sorted []float64, q float64) float64 { return sorted[int(q*float64(len(sorted)-1)+0.5)] }

// MedianBy is the middle one in an order, or the later of the middle two.
func MedianBy[T any](all []T, compare func(a, b T) int) T {
	return slices.SortedStableFunc(slices.Values(all), compare)[len(all)/2]
}

// Sample is a set of values whose highest and lowest are trimmed.
type Sample struct {
	Sorted  []float64
	Centre  float64 // the trimmed mean
	kept    int     // after trimming
	squares float64 // the winsorised sum of squares
}

// Trimmed is how many of n values are set aside at each end: a fifth, but none of five or fewer,
// which cannot spare the degrees of freedom.
func Trimmed(n int) int { return max(0, min(n/5, (n-2)/4)) }

// NewSample trims the usual share.
func NewSample(values []float64) Sample {
	values = slices.Clone(values)
	slices.Sort(values)
	return Trim(values, Trimmed(len(values)))
}

// Trim sets aside a number of sorted values at each end.
func Trim(sorted []float64, trim int) Sample {
	s := Sample{Sorted: sorted, kept: len(sorted) - 2*trim}
	if s.kept == 0 {
		return s
	}
	middle := sorted[trim : len(sorted)-trim]
	s.Centre = stat.Mean(middle, nil)
	if s.kept > 1 {
		weights := slices.Repeat([]float64{1}, s.kept)
		weights[0], weights[s.kept-1] = float64(1+trim), float64(1+trim)
		s.squares = max(0, stat.Variance(middle, weights)*float64(len(sorted)-1))
	}
	return s
}

// Above counts the values from a cut upwards.
func (s Sample) Above(cut float64) int {
	below, _ := slices.BinarySearch(s.Sorted, cut)
	return len(s.Sorted) - below
}

// Variance is Yuen's variance of one value.
func (s Sample) Variance() float64 { return s.squares / float64(max(1, s.kept-1)) }
