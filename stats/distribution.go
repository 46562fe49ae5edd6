// Package stats summarises timing samples, in bounded memory however many there are.
package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// Up to exactSamples samples are kept as they are. Beyond that, quantiles come from buckets, each
// of which holds the values that share an exponent and the first bucketBits bits of the mantissa.
const (
	exactSamples = 1 << 14
	bucketBits   = 10
	bucketShift  = 52 - bucketBits
	lowExponent  = -20
	highExponent = 44
	firstBucket  = (1023 + lowExponent) << bucketBits
	bucketCount  = (highExponent - lowExponent) << bucketBits
)

// Distribution collects samples, which must be finite and not negative. Its zero value is empty.
//
// Minimum, maximum, mean and standard deviation are always exact. Quantiles are exact up to 16,384
// samples, and after that within 0.05% for values from 2^-20 to 2^44.
type Distribution struct {
	count     int64
	mean      float64
	squares   float64 // sum of squared distances from the mean
	low, high float64
	exact     []float64
	buckets   []int64
}

// Add takes in samples and does not keep the slice.
func (d *Distribution) Add(samples []float64) {
	if len(samples) == 0 {
		return
	}
	d.mergeMoments(samples)
	if d.count <= exactSamples {
		d.exact = append(d.exact, samples...)
		return
	}
	if d.buckets == nil {
		d.buckets = make([]int64, bucketCount)
		d.tally(d.exact)
		d.exact = nil
	}
	d.tally(samples)
}

// mergeMoments works with distances from the mean, which keeps its precision over billions of
// samples where a sum of squares would not.
func (d *Distribution) mergeMoments(samples []float64) {
	low, high := floats.Min(samples), floats.Max(samples)
	if d.count > 0 {
		low, high = min(low, d.low), max(high, d.high)
	}
	mean, variance := samples[0], 0.0
	if len(samples) > 1 {
		mean, variance = stat.PopMeanVariance(samples, nil)
	}
	had, added := float64(d.count), float64(len(samples))
	shift := mean - d.mean
	d.squares += max(variance, 0)*added + shift*shift*had*added/(had+added)
	d.mean += shift * added / (had + added)
	d.count += int64(len(samples))
	d.low, d.high = low, high
}

func (d *Distribution) tally(samples []float64) {
	for _, sample := range samples {
		bucket := int(math.Float64bits(sample)>>bucketShift) - firstBucket
		d.buckets[min(max(bucket, 0), bucketCount-1)]++
	}
}

// weighted returns the samples in order, as values with the number of samples at each.
func (d *Distribution) weighted() (values, weights []float64) {
	if d.buckets == nil {
		return slices.Sorted(slices.Values(d.exact)), slices.Repeat([]float64{1}, len(d.exact))
	}
	for bucket, count := range d.buckets {
		if count > 0 {
			middle := math.Float64frombits(uint64(bucket+firstBucket)<<bucketShift | 1<<(bucketShift-1))
			values = append(values, min(max(middle, d.low), d.high))
			weights = append(weights, float64(count))
		}
	}
	return values, weights
}

// Bin counts the samples from Low up to, but not including, High.
type Bin struct {
	Low, High float64
	Count     int64
}

// Histogram returns the bins that hold samples, in order. There are four to each doubling, with
// the same edges in every histogram, and one more from 0 to 2^-20.
func (d *Distribution) Histogram() []Bin {
	var bins []Bin
	values, weights := d.weighted()
	for i, value := range values {
		if len(bins) == 0 || value >= bins[len(bins)-1].High {
			bins = append(bins, binOf(value))
		}
		bins[len(bins)-1].Count += int64(weights[i])
	}
	return bins
}

func binOf(value float64) Bin {
	if smallest := math.Ldexp(1, lowExponent); value < smallest {
		return Bin{High: smallest}
	}
	const shift = 52 - 2
	index := math.Float64bits(value) >> shift
	return Bin{Low: math.Float64frombits(index << shift), High: math.Float64frombits((index + 1) << shift)}
}
