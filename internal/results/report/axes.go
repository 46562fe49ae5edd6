package report

import (
	"math"
	"strconv"
	"time"

	"gonum.org/v1/plot"

	"github.com/ginbench/ginbench/internal/results/series"
)

func tickAt(value float64) plot.Tick {
	if value == 0 {
		return plot.Tick{Label: "0"}
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 6, 64), 64)
	if rounded >= 1e4 && rounded < 1e6 && math.Mod(rounded, 100) == 0 {
		return plot.Tick{Value: value, Label: strconv.FormatFloat(rounded/1e3, 'f', -1, 64) + "k"}
	}
	if rounded >= 1e6 && rounded < 1e9 {
		return plot.Tick{Value: value, Label: strconv.FormatFloat(rounded/1e6, 'g', 6, 64) + "M"}
	}
	if rounded < 1e-4 || rounded >= 1e9 {
		return plot.Tick{Value: value, Label: strconv.FormatFloat(rounded, 'g', -1, 64)}
	}
	return plot.Tick{Value: value, Label: strconv.FormatFloat(rounded, 'f', -1, 64)}
}

// evenTicks are a few multiples of a round step.
func evenTicks(low, high float64) (ticks []plot.Tick) {
	step := math.Pow(10, math.Floor(math.Log10((high-low)/6)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if (high-low)/(step*factor) <= 6 {
			step *= factor
			break
		}
	}
	for i := math.Ceil(low / step); i*step <= high; i++ {
		ticks = append(ticks, tickAt(i*step))
	}
	return ticks
}

// logTicks labels a logarithmic axis of any length. The library's labels only powers of ten, of which
// most of these axes hold one or none.
func logTicks(low, high float64) (ticks []plot.Tick) {
	decades := math.Log10(high / low)
	if decades < 0.75 {
		return evenTicks(low, high)
	}
	factors := []float64{1}
	if decades < 2.3 {
		factors = []float64{1, 2, 5}
	} else if decades < 3.3 {
		factors = []float64{1, 3}
	}
	for power := math.Floor(math.Log10(low)); power <= math.Log10(high); power += math.Ceil(decades / 7) {
		for _, factor := range factors {
			if value := factor * math.Pow(10, power); value >= low && value <= high {
				ticks = append(ticks, tickAt(value))
			}
		}
	}
	return ticks
}

// sizeAxis is a logarithmic axis of bytes, or of tokens. It gives size 0 a place to the left of the smallest other.
func (ch *chart) sizeAxis(keys []series.Key) (place func(series.Key) float64) {
	curve := keys[0].Curve
	unit := max(curve.TokenBytes, 1)
	smallest, largest, hasZero := int64(math.MaxInt64), int64(1), false
	for _, key := range keys {
		if key.Bytes <= 0 {
			hasZero = true
		} else {
			smallest, largest = min(smallest, key.Bytes/unit), max(largest, key.Bytes/unit)
		}
	}
	smallest = min(smallest, largest)
	low, high := int(math.Ceil(math.Log2(float64(smallest)))), min(62, int(math.Log2(float64(largest))))
	stride := max(1, (high-low+6)/7)
	zero := float64(smallest) / math.Exp2(float64(stride))
	var ticks plot.ConstantTicks
	add := func(count int64) {
		ticks = append(ticks, plot.Tick{Value: float64(count), Label: curve.Size(count * unit)})
	}
	for power := low; power <= high && high > low; power += stride {
		add(1 << power)
	}
	if len(ticks) == 0 {
		add(smallest)
		add(largest)
	}
	if hasZero {
		ticks = append(ticks, plot.Tick{Value: zero, Label: "0"})
	}
	ch.xName, ch.X.Scale, ch.X.Tick.Marker = curve.SizeUnit(), plot.LogScale{}, ticks
	return func(key series.Key) float64 {
		if key.Bytes <= 0 {
			return zero
		}
		return float64(key.Bytes / unit)
	}
}

// launchesChart has a place for each sample, and dates a few. They are evenly spaced, since launches come in bursts.
func launchesChart(yName string, samples []series.Sample) *chart {
	var ticks plot.ConstantTicks
	last := len(samples) - 1
	format := time.DateOnly
	if span := samples[last].Launch.Time.Sub(samples[0].Launch.Time).Abs(); span < 10*time.Minute {
		format = time.TimeOnly
	} else if span < 4*24*time.Hour {
		format = "Jan 2 15:04"
	}
	gaps := min(3, last)
	for i := 0; i <= gaps; i++ {
		at := i * last / max(gaps, 1)
		ticks = append(ticks, plot.Tick{Value: float64(at), Label: samples[at].Launch.Time.UTC().Format(format)})
	}
	ch := newChart("", yName, evidenceHeight)
	ch.X.Min, ch.X.Max, ch.X.Tick.Marker = -0.5, float64(last)+0.5, ticks
	return ch
}
