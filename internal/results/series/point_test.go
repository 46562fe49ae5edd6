package series

import (
	"testing"

	"github.com/ginbench/ginbench/results"
)

func TestAMedianRateIsOneThatTheRunReached(t *testing.T) {
	for name, c := range map[string]struct {
		contexts       int
		samples        int64
		medianUS, want float64
	}{
		"each context sampled by itself":      {16, 16000, 1, 80},
		"no word on what was sampled":         {16, 0, 1, 80},
		"a slow median of single contexts":    {16, 16000, 16, 40},
		"all contexts sampled together":       {16, 1000, 5, 128},
		"one context, whatever it has stored": {1, 0, 5, 128},
	} {
		mean, rate := 8.0, 80e9
		row := results.Row{Test: "bw", Metric: results.StreamIteration, Bytes: 40000, Iters: 1000, Samples: c.samples, Batch: 1,
			Options: results.Options{Contexts: c.contexts}, TimeUS: results.Times{Mean: &mean, Median: &c.medianUS}, BytesPerS: &rate}
		if got := Digest(&results.Record{Results: []results.Row{row}}, "").Points[0].Value(Median); got != c.want {
			t.Errorf("%s: %v GB/s, want %v", name, got, c.want)
		}
	}
}
