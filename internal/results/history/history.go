// Package history finds where the figures of a long run of launches shifted, and where they drift.
//
// Each row's changes come from a [statistics.Trend]. They are gathered over sizes (findings.go), and set beside what
// changed in the environment (facts.go). One launch that repeats its sweep has an analysis of its own (burnin.go).
package history

import (
	"cmp"
	"math"
	"slices"
	"time"
	"unique"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
	"github.com/ginbench/ginbench/results"
)

// Options are the settings of Analyze. A zero field has its default.
type Options struct {
	Threshold float64          // the smallest change that is reported: 0.05
	Statistic series.Statistic // the median
}

// clockSlack allows for a log that gives its local time without the zone.
const clockSlack = 24 * time.Hour

const inTheFuture = "it is dated in the future, so its place in the order is unknown"

// Analyze takes launches in the order of their times.
func Analyze(launches []*series.Launch, o Options) *Result {
	r := &Result{FormatVersion: 1, Threshold: cmp.Or(o.Threshold, 0.05), Statistic: cmp.Or(o.Statistic, series.Median),
		Shifts: []Shift{}, Drifts: []Drift{}, SlowPeriods: []SlowPeriod{}, BurnIns: []BurnIn{}, LeftOut: []LeftOut{}}
	var usable []*series.Launch
	for _, l := range launches {
		if b := burnInOf(l, r.Threshold); b != nil { // even of a launch that failed, to show what led up to that
			r.BurnIns = append(r.BurnIns, *b)
		}
		switch {
		case l.Status != results.OK:
			r.LeftOut = append(r.LeftOut, LeftOut{launchOf(l), l.Status, l.Error})
		case l.Flagged != "":
			r.LeftOut = append(r.LeftOut, LeftOut{launchOf(l), l.Status, l.Flagged})
		case time.Until(l.Time) > clockSlack:
			r.LeftOut = append(r.LeftOut, LeftOut{launchOf(l), l.Status, inTheFuture})
		default:
			usable = append(usable, l)
		}
	}
	if r.Launches = len(usable); r.Launches > 0 {
		r.First, r.Last = usable[0].Time, usable[len(usable)-1].Time
	}
	r.Rows = rowsOf(usable, r.Statistic)

	// Rows too short for any test cannot raise a false alarm, so they take no share of the allowance.
	tested, fewest := 0, statistics.LaunchesNeeded(statistics.FamilyAlpha)
	for i := range r.Rows {
		if r.Rows[i].Launches >= fewest {
			tested++
		}
	}
	level := statistics.FamilyAlpha / float64(max(1, cmp.Or(tested, len(r.Rows))))
	r.LaunchesNeeded = statistics.LaunchesNeeded(level)

	var steps, ramps, periods []rowChange
	for i := range r.Rows {
		row := &r.Rows[i]
		if row.TooFew = row.Launches < r.LaunchesNeeded; row.TooFew {
			continue
		}
		logs := make([]float64, len(row.Samples))
		for j, sample := range row.Samples {
			logs[j] = math.Log(sample.Value)
		}
		sign, least := 1.0, math.Log1p(r.Threshold)
		if row.Key().HigherIsBetter() {
			sign = -1
		}
		trend := statistics.Search{Sign: sign, Threshold: least, Alpha: level}.Fit(logs).WithoutFalseEnds()
		for _, l := range trend.Levels() {
			row.Levels = append(row.Levels, Level{l.First, l.Last, math.Exp(l.Before), math.Exp(l.After)})
		}
		steps = append(steps, inRow(i, trend.Steps())...)
		ramps = append(ramps, inRow(i, trend.Ramps())...)
		periods = append(periods, inRow(i, trend.SlowPeriods())...)
	}
	r.addShifts(steps)
	r.addDrifts(ramps)
	r.addSlowPeriods(periods)
	return r
}

// rowsOf never mixes two statistics in a row, since going from one to the other would look like a shift.
func rowsOf(launches []*series.Launch, statistic series.Statistic) []Row {
	type column struct {
		asked, means []Sample
		launches     int
	}
	columns := map[unique.Handle[series.Key]]*column{}
	add := func(samples []Sample, l *series.Launch, p *series.Point, s series.Statistic) []Sample {
		if value := p.Value(s); value > 0 && !math.IsInf(value, 0) {
			return append(samples, Sample{l, value, p.Probes})
		}
		return samples
	}
	for _, l := range launches {
		for i := range l.Points {
			p := &l.Points[i]
			c := columns[p.Handle()]
			if c == nil {
				c = &column{}
				columns[p.Handle()] = c
			}
			c.launches++
			c.asked, c.means = add(c.asked, l, p, statistic), add(c.means, l, p, series.Mean)
		}
	}
	rows := make([]Row, 0, len(columns))
	for handle, c := range columns {
		key := handle.Value()
		row := Row{Curve: Curve(key.Curve), Bytes: key.Bytes, Unit: key.Unit(), Statistic: statistic, Samples: c.asked}
		if 2*len(c.asked) < len(c.means) {
			row.Statistic, row.Samples = series.Mean, c.means
		}
		row.Launches, row.Missing = len(row.Samples), c.launches-len(row.Samples)
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b Row) int { return a.Key().Compare(b.Key()) })
	return rows
}
