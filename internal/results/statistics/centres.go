package statistics

import (
	"math"
	"slices"
)

// minNoise keeps the rounded figures of a log, which may all be equal, from looking exact.
const minNoise = 1e-3

// mode is where most of a segment's values lie.
type mode struct{ centre, spread float64 }

// spreadOf estimates a standard deviation from the nearest third of the distances, so that it is that
// of one mode even if there is another as large.
func spreadOf(distances []float64) float64 {
	slices.Sort(distances)
	return max(Quantile(distances, 1.0/3)/0.43, minNoise)
}

// modesOf centres each segment on its median. With two modes of like weight the median would switch
// between them, so a quartile is taken instead if the values lie much closer around that.
func modesOf(y []float64, bounds []int) (best []mode) {
	sorted := slices.Clone(y)
	for k := range len(bounds) - 1 {
		slices.Sort(sorted[bounds[k]:bounds[k+1]])
	}
	distances, bestCost := make([]float64, len(y)), math.Inf(1)
	for _, q := range []float64{0.5, 0.2, 0.8} {
		modes, cost := make([]mode, len(bounds)-1), 0.0
		for k := range modes {
			start, end := bounds[k], bounds[k+1]
			centre := Quantile(sorted[start:end], q)
			for i := start; i < end; i++ {
				distances[i] = math.Abs(sorted[i] - centre)
			}
			modes[k] = mode{centre, spreadOf(distances[start:end])}
			cost += float64(end-start) * math.Log(modes[k].spread) / float64(len(y))
		}
		if q == 0.5 && !switchModes(sorted, bounds, modes) {
			cost -= math.Ln2
		}
		if cost < bestCost {
			pooled := spreadOf(distances)
			for k := range modes {
				modes[k].spread = max(modes[k].spread, pooled) // a few values may be close by luck
			}
			best, bestCost = modes, cost
		}
	}
	return best
}

// switchModes reports whether the medians of two neighbours differ by far more than either of their quartiles.
func switchModes(sorted []float64, bounds []int, modes []mode) bool {
	for k := 1; k < len(modes); k++ {
		left, right := sorted[bounds[k-1]:bounds[k]], sorted[bounds[k]:bounds[k+1]]
		gap := func(q float64) float64 { return math.Abs(Quantile(left, q) - Quantile(right, q)) }
		if gap(0.5) > 3*max(gap(0.2), gap(0.8)) {
			return true
		}
	}
	return false
}

// refineCuts moves each cut to where the values change from one mode to the next. Ranks place it less
// well, since they ignore how far apart the values are.
func refineCuts(y []float64, bounds []int, modes []mode) {
	for k := 1; k < len(modes); k++ {
		left, right := modes[k-1], modes[k]
		reach := 3 * max(left.spread, right.spread)
		loss := func(value float64, m mode) float64 { return min((value-m.centre)*(value-m.centre), reach*reach) }
		sum, lowest := 0.0, math.Inf(1)
		for cut := bounds[k-1] + MinSegment; cut <= bounds[k+1]-MinSegment; cut++ {
			if sum < lowest {
				lowest, bounds[k] = sum, cut
			}
			sum += loss(y[cut], left) - loss(y[cut], right)
		}
	}
}

// inliers marks the values that belong to their segment's mode, and so may be fitted by least squares.
func inliers(y []float64, bounds []int, modes []mode) []bool {
	kept := make([]bool, len(y))
	for k, m := range modes {
		for i := bounds[k]; i < bounds[k+1]; i++ {
			kept[i] = math.Abs(y[i]-m.centre) <= 4*m.spread
		}
	}
	return kept
}
