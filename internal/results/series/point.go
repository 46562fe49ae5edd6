package series

import (
	"cmp"
	"math"
	"slices"
	"unique"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// Point is a launch's figures for one key. What is unknown is NaN.
type Point struct {
	key                                    unique.Handle[Key]
	Mean, Min, Median, P90, P99, P999, Max float64 // microseconds
	BytesPerS, BusBytesPerS, MsgsPerS      float64
	Histogram                              []results.Bin
	// Tick is the step, in microseconds, that the clock leaves between the values of a percentile; 0 if unknown.
	Tick     float64
	Counters []results.Counter
	Settings Settings
	// Probes are those of the hosts, and Periods follow the row through a launch that repeats it.
	Probes  Probes
	Periods []Period
}

// Settings are what compare must know of a row besides its variant.
type Settings struct {
	Credit string // The variant does not tell a row that checks credits from one that has none.
	// SignalInert and CreditInert say that the option does not change what the engine executes.
	SignalInert, CreditInert bool
	Checked                  bool // the data that arrived
}

func settingsOf(row *results.Row) Settings {
	inert := func(option string) bool {
		took, known := row.TookEffect[option]
		return known && !took
	}
	return Settings{row.Variant.Credit, inert("signal"), inert("credit"), row.Wrong != nil}
}

// Key names the point's row.
func (p *Point) Key() Key { return p.key.Value() }

// Handle is the key in a form that is quick to compare and to hash.
func (p *Point) Handle() unique.Handle[Key] { return p.key }

func orNaN(figure *float64) float64 {
	if figure == nil {
		return math.NaN()
	}
	return *figure
}

func pointOf(key Key, row *results.Row) Point {
	t := &row.TimeUS
	p := Point{unique.Make(key), orNaN(t.Mean), orNaN(t.Min), orNaN(t.Median), orNaN(t.P90), orNaN(t.P99), orNaN(t.P999), orNaN(t.Max),
		orNaN(row.BytesPerS), orNaN(row.BusBytesPerS), orNaN(row.MsgsPerS), row.Histogram, 0, row.Counters, settingsOf(row), Probes{}, nil}
	if samplesSingleContexts(row) && t.Mean != nil {
		for _, us := range []*float64{&p.Min, &p.Median, &p.P90, &p.P99, &p.P999, &p.Max} {
			*us = max(*us, p.Mean)
		}
	}
	return p
}

// samplesSingleContexts reports whether a row's samples may be of each context by itself, as in older records. Contexts
// that take turns are each much faster than all together, so such a row proves no time below its mean.
func samplesSingleContexts(row *results.Row) bool {
	sampled := row.Samples * row.Batch
	return row.Options.Contexts > 1 && (sampled == 0 || sampled >= 2*row.Iters)
}

func tickOf(record *results.Record, row *results.Row) float64 {
	if len(record.Ranks) == 0 || row.Path != "" { // a GPU has a clock of its own
		return 0
	}
	parts := float64(max(row.Batch, 1)) * float64(max(row.Options.Calls, 1))
	if row.Metric == results.HalfRoundTrip {
		parts *= 2
	}
	return record.Ranks[0].Clock.ResolutionNs / 1e3 / parts
}

// medianPoint makes one point of a launch's repeats of a row, which are no more evidence than one.
func medianPoint(points []Point) Point {
	var periods []Period
	for i := range points {
		periods = append(periods, points[i].Periods...)
	}
	slices.SortFunc(points, func(a, b Point) int {
		return cmp.Or(cmp.Compare(a.Mean, b.Mean), cmp.Compare(b.BytesPerS, a.BytesPerS))
	})
	points[len(points)/2].Periods = periods
	return points[len(points)/2]
}

// Statistic is the figure of a launch that is compared.
type Statistic string

// The statistics.
const (
	Median Statistic = "median"
	Mean   Statistic = "mean"
	P90    Statistic = "p90"
	P99    Statistic = "p99"
	P999   Statistic = "p99.9"
)

// Statistics lists them all.
var Statistics = []Statistic{Median, Mean, P90, P99, P999}

// HigherIsBetter reports whether the curve's figure is a rate, where otherwise it is a time.
func (c Curve) HigherIsBetter() bool { return c.Metric == results.StreamIteration }

// Quantity says in a word what the curve's figure is.
func (c Curve) Quantity() string { return cmp.Or(text.If(c.HigherIsBetter(), "rate"), "time") }

// Sign turns the logarithm of the curve's figure into one for which higher is slower.
func (c Curve) Sign() float64 {
	if c.HigherIsBetter() {
		return -1
	}
	return 1
}

// Unit is that of Point.Value.
func (k Key) Unit() string {
	switch {
	case !k.HigherIsBetter():
		return "us"
	case k.Bytes == 0:
		return "Mmsg/s"
	}
	return "GB/s"
}

// Microseconds gives a statistic of the time, or NaN if the launch lacks it.
func (p *Point) Microseconds(s Statistic) float64 {
	switch s {
	case Median:
		return p.Median
	case P90:
		return p.P90
	case P99:
		return p.P99
	case P999:
		return p.P999
	}
	return p.Mean
}

// Value gives a statistic in the key's Unit, or NaN if the launch lacks it.
func (p *Point) Value(s Statistic) float64 {
	switch key := p.Key(); {
	case !key.HigherIsBetter():
		return p.Microseconds(s)
	case key.Bytes == 0:
		return p.RateAt(s, p.MsgsPerS/1e6)
	}
	return p.RateAt(s, p.BytesPerS/1e9)
}

// RateAt scales one of the point's rates to an iteration as long as a statistic, so that p99 is the slow tail there too.
func (p *Point) RateAt(s Statistic, meanRate float64) float64 {
	if s == Mean {
		return meanRate
	}
	return meanRate * p.Mean / p.Microseconds(s)
}
