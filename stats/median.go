package stats

import (
	"math"
	"slices"
)

// Median is the middle one of the values, or the mean of the middle two, and NaN if there are none.
// The values need not be sorted, and are not changed.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return sorted[(len(sorted)-1)/2]/2 + sorted[len(sorted)/2]/2 // their sum could overflow
}
