package report

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/history"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

func ptr(value float64) *float64 { return &value }

func timedRow(test string, bytes int64, us float64) results.Row {
	tail := 1 + 1/math.Sqrt(1+us)
	return results.Row{Test: test, Op: "put", Transport: "shm", Bytes: bytes, Metric: results.HalfRoundTrip,
		TimeUS: results.Times{Mean: ptr(1.04 * us), Min: ptr(0.9 * us), Median: ptr(us), P90: ptr(us * math.Pow(tail, 0.35)),
			P99: ptr(us * tail), P999: ptr(us * tail * tail * tail), Max: ptr(30 * us)}}
}

func recordOf(night int, rows ...results.Row) *results.Record {
	return &results.Record{Status: results.OK, Started: time.Date(2026, 3, 1+night, 2, 0, 0, 1, time.UTC), Results: rows,
		Command: []string{"ginbench", "pingpong", "--label", fmt.Sprint("night=no ", night)},
		Labels:  map[string]string{"commit": fmt.Sprintf("%07x", uint32(night+1)*2654435761>>4)}, Ranks: []results.Rank{{Host: "n1"}, {Host: "n2"}}}
}

func launchOf(record *results.Record) *series.Launch {
	return series.Digest(record, record.Started.Format("store/20060102T150405Z-")+series.ID(record)+".json")
}

// nightly is a store with a regression that is undone, one that lasts, a drift and a failure.
func nightly() Content {
	random := rand.New(rand.NewPCG(1, 2))
	noise := func() float64 { return math.Exp(0.015 * random.NormFloat64()) }
	var c Content
	for night := range 120 {
		record := recordOf(night)
		record.Build.Libraries = map[string]string{"ucx": "1.17.0"}
		if night >= 110 {
			record.Build.Libraries["ucx"] = "1.18.1"
		}
		for bytes := int64(0); bytes <= 4<<20; bytes = max(4, 4*bytes) {
			shm, ucx := timedRow("latency", bytes, (0.21+float64(bytes)/9e3)*noise()), timedRow("latency", bytes, (1.4+float64(bytes)/2e4)*noise())
			if night >= 110 && bytes <= 4096 {
				ucx = timedRow("latency", bytes, *ucx.TimeUS.Median*1.18)
			}
			ucx.Transport = "ucx"
			stream := timedRow("bandwidth", bytes, (4+float64(bytes)/180)*noise()*math.Exp(0.001*float64(night)))
			stream.Metric, stream.BytesPerS, stream.MsgsPerS = results.StreamIteration, ptr(64e6*float64(bytes) / *stream.TimeUS.Mean), ptr(64e6 / *stream.TimeUS.Mean)
			record.Results = append(record.Results, shm, ucx, stream)
		}
		for i, variant := range []results.Variant{{Signal: "weak"}, {Signal: "weak", Credit: "skip"}, {Signal: "strong"}, {Signal: "strong", Credit: "skip"}} {
			us := []float64{0.118, 0.102, 0.151, 0.139}[i] * noise()
			if i == 2 && night >= 40 && night < 62 {
				us *= 1.25
			}
			row := timedRow("ping-pong", 0, us)
			row.Op, row.Variant = "signal", variant
			if night == 119 {
				row.Histogram = histogramAround(random, us)
			}
			record.Results = append(record.Results, row)
		}
		if night == 77 {
			record.Status, record.Error = results.Failed, "rank 1 on n2: no answer within 30s"
		}
		c.Launches = append(c.Launches, launchOf(record))
	}
	c.Title = "Nightly benchmarks"
	return c.comparing("base", c.Launches[95:110], c.Launches[110:])
}

func (c Content) comparing(name string, base, fresh []*series.Launch) Content {
	c.New, c.Names = fresh, series.ShortNames(c.Launches)
	c.Comparison = compare.Compare([]compare.Baseline{{Name: name, Launches: base}}, fresh, compare.Options{Names: c.Names})
	return c
}

type judged struct {
	section string
	verdict results.Verdict
}

// expectVerdicts requires all those of the page, in their order.
func expectVerdicts(t *testing.T, c Content, want ...judged) {
	t.Helper()
	c.History = history.Analyze(c.Launches, history.Options{})
	var got []judged
	for _, s := range c.verdicts() {
		got = append(got, judged{s.ID, s.Verdict})
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func histogramAround(random *rand.Rand, us float64) (bins []results.Bin) {
	samples := make([]float64, 10000)
	for i := range samples {
		samples[i] = us * (0.9 + 0.1*math.Exp(random.NormFloat64()*1.1))
	}
	var d stats.Distribution
	d.Add(samples)
	for _, bin := range d.Histogram() {
		bins = append(bins, results.Bin{LowUS: bin.Low, HighUS: bin.High, Count: bin.Count})
	}
	return bins
}

func render(t *testing.T, c Content) string {
	t.Helper()
	c.History = history.Analyze(c.Launches, history.Options{})
	var out strings.Builder
	if err := Write(&out, c); err != nil {
		t.Fatal(err)
	}
	for _, broken := range []string{"NaN", "Inf", "ZgotmplZ", "%!"} {
		if at := strings.Index(out.String(), broken); at >= 0 {
			t.Errorf("the page holds %s: %.200s", broken, out.String()[max(0, at-100):])
		}
	}
	return out.String()
}
