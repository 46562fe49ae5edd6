package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
)

func summarize(samples []float64) Summary {
	var d Distribution
	for chunk := range slices.Chunk(samples, 777) {
		d.Add(chunk)
	}
	return d.Summary()
}

func logNormal(random *rand.Rand, n int) []float64 {
	samples := make([]float64, n)
	for i := range samples {
		samples[i] = math.Exp(random.NormFloat64())
	}
	return samples
}

func TestTenSamplesGiveATrueMedianAndNoTail(t *testing.T) {
	s := summarize([]float64{10, 1, 9, 2, 8, 3, 7, 4, 6, 5})
	if s.Median != 5.5 || s.MedianLow != 2 || s.MedianHigh != 9 || s.Min != 1 || s.Max != 10 || s.Mean != 5.5 {
		t.Errorf("%+v", s)
	}
	if !math.IsNaN(s.P90) || !math.IsNaN(s.P99) || !math.IsNaN(s.P999) {
		t.Errorf("ten samples support no percentile: %+v", s)
	}
}

func TestMedian(t *testing.T) {
	values := []float64{9, 1, 4, 2}
	if odd, even := Median(values[:3]), Median(values); odd != 4 || even != 3 || values[0] != 9 {
		t.Errorf("got %v and %v, and left %v", odd, even, values)
	}
	if none, huge := Median(nil), Median([]float64{math.MaxFloat64, math.MaxFloat64}); !math.IsNaN(none) || huge != math.MaxFloat64 {
		t.Errorf("got %v and %v", none, huge)
	}
}

func TestEachFigureAppearsWithEnoughSamples(t *testing.T) {
	for needed, figure := range map[int]func(Summary) float64{
		1:    func(s Summary) float64 { return s.Median },
		2:    func(s Summary) float64 { return s.StdDev },
		6:    func(s Summary) float64 { return s.MedianLow },
		29:   func(s Summary) float64 { return s.P90 },
		299:  func(s Summary) float64 { return s.P99 },
		2995: func(s Summary) float64 { return s.P999 },
	} {
		samples := logNormal(rand.New(rand.NewPCG(1, 1)), needed)
		if with, without := figure(summarize(samples)), figure(summarize(samples[1:])); math.IsNaN(with) || !math.IsNaN(without) {
			t.Errorf("%d samples gave %v, and one fewer %v", needed, with, without)
		}
	}
}

func TestSummaryMatchesTheSortedSamples(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, n := range []int{3000, exactSamples, exactSamples + 1, 200000} {
		samples := logNormal(random, n)
		s := summarize(samples)
		slices.Sort(samples)
		tolerance := 0.0
		if n > exactSamples {
			tolerance = 0.0005
		}
		mean, deviation := stat.MeanStdDev(samples, nil)
		for name, c := range map[string][3]float64{
			"min": {s.Min, samples[0], 0}, "max": {s.Max, samples[n-1], 0},
			"mean": {s.Mean, mean, 1e-12}, "deviation": {s.StdDev, deviation, 1e-12},
			"median": {s.Median, (samples[(n-1)/2] + samples[n/2]) / 2, tolerance},
			"p90":    {s.P90, samples[(n*9+9)/10-1], tolerance},
			"p99":    {s.P99, samples[(n*99+99)/100-1], tolerance},
			"p99.9":  {s.P999, samples[(n*999+999)/1000-1], tolerance},
		} {
			if !(math.Abs(c[0]/c[1]-1) <= c[2]) {
				t.Errorf("%s of %d samples is %v, want %v", name, n, c[0], c[1])
			}
		}
	}
}

func TestMedianIntervalCoversTheMedian(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	covered := 0
	for range 2000 {
		if s := summarize(logNormal(random, 200)); s.MedianLow <= 1 && 1 <= s.MedianHigh {
			covered++
		}
	}
	if covered < 1880 || covered > 1960 {
		t.Errorf("%d of 2000 intervals hold the true median", covered)
	}
}

func TestARunOfDaysStaysExactAndFlat(t *testing.T) {
	var d Distribution
	chunk := slices.Repeat([]float64{0.05}, 1<<15)
	d.Add(chunk)
	// Stand in for 10^13 earlier samples, a week's worth, and let the counts run on from there.
	const earlier = 10_000_000_000_000
	d.count += earlier
	d.buckets[slices.IndexFunc(d.buckets, func(n int64) bool { return n > 0 })] += earlier
	if allocations := testing.AllocsPerRun(10, func() { d.Add(chunk) }); allocations != 0 {
		t.Errorf("adding samples allocates %v times", allocations)
	}
	d.Add([]float64{86400e6})
	s := d.Summary()
	if s.Count <= earlier || s.Max != 86400e6 || math.Abs(s.P999/0.05-1) > 0.0005 || s.MedianLow > s.MedianHigh || s.StdDev <= 0 {
		t.Errorf("%+v", s)
	}
}

func TestHistogramHoldsEverySampleInItsBin(t *testing.T) {
	for _, n := range []int{50, 50000} {
		samples := append(logNormal(rand.New(rand.NewPCG(4, 4)), n), 0.5, 1)
		var d Distribution
		d.Add(samples)
		total := int64(0)
		for _, bin := range d.Histogram() {
			inside := slices.DeleteFunc(slices.Clone(samples), func(v float64) bool { return v < bin.Low || v >= bin.High })
			if int64(len(inside)) != bin.Count {
				t.Errorf("bin %+v really holds %d", bin, len(inside))
			}
			total += bin.Count
		}
		if total != int64(len(samples)) {
			t.Errorf("the bins hold %d of %d samples", total, len(samples))
		}
	}
}
