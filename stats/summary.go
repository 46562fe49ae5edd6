package stats

import (
	"math"
	"sort"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

const confidence = 0.95

// Summary describes a Distribution. A figure that the samples cannot support is NaN.
type Summary struct {
	Count                  int64
	Min, Median, Mean, Max float64
	// MedianLow and MedianHigh bound the median with 95% confidence if the samples are
	// independent. They need 6 samples.
	MedianLow, MedianHigh float64
	StdDev                float64 // needs 2 samples
	// A percentile is given once the largest sample lies above it with 95% confidence, which takes
	// 29, 299 and 2,995 samples.
	P90, P99, P999 float64
}

// Summary summarises the samples so far.
func (d *Distribution) Summary() Summary {
	nan := math.NaN()
	s := Summary{d.count, nan, nan, nan, nan, nan, nan, nan, nan, nan, nan}
	if d.count == 0 {
		return s
	}
	n := float64(d.count)
	values, weights := d.weighted()
	// nth counts from 1. Aiming between two ranks keeps rounding from picking a neighbour.
	nth := func(rank float64) float64 { return stat.Quantile((rank-0.5)/n, stat.Empirical, values, weights) }
	percentile := func(permille float64) float64 {
		if 1-math.Pow(permille/1000, n) < confidence {
			return nan
		}
		return nth(math.Ceil(permille * n / 1000))
	}

	s.Min, s.Max, s.Mean = d.low, d.high, d.mean
	s.Median = (nth(math.Ceil(n/2)) + nth(math.Floor(n/2)+1)) / 2
	if rank := medianBoundRank(d.count); rank > 0 {
		s.MedianLow, s.MedianHigh = nth(rank), nth(n+1-rank)
	}
	if d.count > 1 {
		s.StdDev = math.Sqrt(d.squares / (n - 1))
	}
	s.P90, s.P99, s.P999 = percentile(900), percentile(990), percentile(999)
	return s
}

// medianBoundRank is the largest k for which the kth smallest and kth largest of n samples enclose
// the median with the confidence wanted, or 0 if there is none.
func medianBoundRank(n int64) float64 {
	const tail = (1 - confidence) / 2
	below := distuv.Binomial{N: float64(n), P: 0.5}
	if n > exactSamples {
		return math.Floor(below.Mean() + distuv.UnitNormal.Quantile(tail)*below.StdDev())
	}
	return float64(sort.Search(int(n), func(k int) bool { return below.CDF(float64(k)) > tail }))
}
