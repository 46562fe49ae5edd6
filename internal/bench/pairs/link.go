package pairs

import (
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/results/counters"
	"github.com/ginbench/ginbench/internal/results/expect"
	"github.com/ginbench/ginbench/internal/results/links"
	"github.com/ginbench/ginbench/results"
)

// Reading is one try of a pair.
type Reading struct {
	Latency    results.Times // half the round trip of a signal
	Iterations int64
	BytesPerS  float64       // of the slower direction
	Stall      time.Duration // the longest time in which nothing moved
	Failure    string        // if it is not empty there are no figures
	WrongData  bool
	OnGPU      bool              // the puts were from and to GPU memory
	Counters   []results.Counter // that moved at either end; nil if none were read
	Blind      []string          // warnings of counters that could not have
}

// minStall is longer than TCP takes to recover from a few losses in a row.
const minStall = 2 * time.Second

// link is what is known of a route. Its size does not grow with the tries.
type link struct {
	Route
	ends [2]expect.End
	row  results.Row // with the best figures, and without its Link
	results.Link

	// These are of the latest try.
	began          time.Time
	rate, us, lost float64

	failures  int  // in a row
	wrongData bool // which right data does not undo
	ongoing   bool // its last incident goes on
	retried   bool // for missing the bar, which is done only once
	dips      int  // times that it was far too slow, though not for long
}

func (l *link) across() bool { return l.ends[0].Host != l.ends[1].Host }

func (l *link) sharesHost(other *link) bool {
	return l.across() && slices.ContainsFunc(l.ends[:], func(e expect.End) bool { return e.Host == other.ends[0].Host || e.Host == other.ends[1].Host })
}

func (l *link) works() bool { return l.Tries > 0 && l.row.Error == "" }

func (l *link) last() *results.Incident { return &l.Incidents[len(l.Incidents)-1] }

func (l *link) report(kind results.IncidentKind, from time.Time, bytesPerS *float64) {
	l.Incidents = links.Append(l.Incidents, results.Incident{Kind: kind, From: from.UTC(), To: time.Now().UTC(), Count: 1, BytesPerS: bytesPerS})
}

func (l *link) take(r Reading, began time.Time) {
	l.Tries, l.began = l.Tries+1, began
	if r.OnGPU {
		l.row.Options.LocalMemory, l.row.Options.RemoteMemory = gpu.DeviceMemory, gpu.DeviceMemory
	}
	l.lost = counters.Lost(r.Counters)
	if l.Incidents != nil && l.row.Counters != nil {
		r.Counters = counters.Sum(l.row.Counters, r.Counters)
	}
	l.row.Counters = r.Counters
	if r.Failure != "" {
		if l.failures == 0 {
			l.report(results.IncidentDown, began, nil)
		}
		l.last().To = time.Now().UTC()
		l.row.Error, l.wrongData, l.failures, l.ongoing = r.Failure, r.WrongData, l.failures+1, false
		return
	}
	if l.failures == 1 && l.last().Count == 1 {
		l.last().Kind = results.IncidentStall
	} else if r.Stall >= minStall && l.Tries > 1 { // the first try also connects the two
		l.report(results.IncidentStall, began, nil)
		l.ongoing = false
	}
	l.row.Error, l.failures, l.rate, l.us = "", 0, r.BytesPerS, *r.Latency.Median
	if l.row.BytesPerS == nil || r.BytesPerS > *l.row.BytesPerS {
		l.row.BytesPerS, l.row.Wrong = &r.BytesPerS, new(int64)
	}
	if l.row.TimeUS.Median == nil || l.us < *l.row.TimeUS.Median {
		l.row.TimeUS, l.row.Iters, l.row.Samples = r.Latency, r.Iterations, r.Iterations
	}
}

// snapshot shares nothing that a later try changes.
func (l *link) snapshot() results.Row {
	row, summary := l.row, l.Link
	summary.Incidents, row.Link = slices.Clone(l.Incidents), &summary
	if row.Error != "" {
		row.TimeUS, row.Iters, row.Samples, row.BytesPerS, row.Wrong = results.Times{}, 0, 0, nil, nil
	}
	return row
}
