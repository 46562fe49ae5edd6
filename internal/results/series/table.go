package series

import (
	"math"
	"slices"
	"unique"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/results"
)

// Sample is what one launch measured for one key.
type Sample struct {
	Launch *Launch
	*Point
}

// Timed is false for nccl-tests' collectives of size 0. A signal and a barrier have no size, but do take time.
func (s Sample) Timed() bool {
	key := s.Key()
	ofGIN := key.Metric == results.HalfRoundTrip || key.Metric == results.LocalCompletion || key.Metric == results.StreamIteration
	source := s.Launch.Source
	return key.Bytes != 0 || ofGIN || key.Test == "barrier" || source == nil || source.Tool != "nccl-tests" && source.Tool != "rccl-tests"
}

// Table has the samples of some launches, by key.
type Table struct {
	Keys    []Key // sorted
	Dropped int   // samples that were not kept
	samples map[unique.Handle[Key]][]Sample
}

// Gather keeps the samples that pass a test, or all if that is nil.
func Gather(launches []*Launch, keep func(Sample) bool) *Table {
	t := &Table{samples: map[unique.Handle[Key]][]Sample{}}
	for _, l := range launches {
		for i := range l.Points {
			if s := (Sample{l, &l.Points[i]}); keep == nil || keep(s) {
				t.samples[s.key] = append(t.samples[s.key], s)
			} else {
				t.Dropped++
			}
		}
	}
	for handle := range t.samples {
		t.Keys = append(t.Keys, handle.Value())
	}
	slices.SortFunc(t.Keys, Key.Compare)
	return t
}

// Of gives a key's samples, in the order of their launches.
func (t *Table) Of(key Key) []Sample { return t.samples[unique.Make(key)] }

// Values gives a statistic of each sample.
func Values(samples []Sample, statistic Statistic) []float64 {
	return list.Map(samples, func(s Sample) float64 { return s.Value(statistic) })
}

// IsFigure reports whether a value is positive and finite, and so has a logarithm.
func IsFigure(value float64) bool { return value > 0 && !math.IsInf(value, 1) }

// WithFigure keeps the samples that have a figure for a statistic.
func WithFigure(samples []Sample, statistic Statistic) []Sample {
	return list.Where(samples, func(s Sample) bool { return IsFigure(s.Value(statistic)) })
}
