// Package history finds where the figures of a long run of launches shifted, and where they drift.
//
// Each row's changes come from a [statistics.Trend]. They are gathered over sizes (findings.go), and set beside what
// changed in the environment (facts.go). One launch that repeats its sweep has an analysis of its own (burnin.go).
package history

import (
	"cmp"
	"math"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
	"github.com/ginbench/ginbench/results"
)

// Options are the settings of Analyze. A zero field has its default.
type Options struct {
	Threshold float64          // the smallest change that is reported: 0.05
	Statistic series.Statistic // the median
}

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
		case l.InTheFuture():
			r.LeftOut = append(r.LeftOut, LeftOut{launchOf(l), l.Status, "it is dated in the future, so its place in the order is unknown"})
		default:
			usable = append(usable, l)
		}
	}
	r.Launches = len(usable)
	if r.Launches > 0 {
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
		row.TooFew = row.Launches < r.LaunchesNeeded
		if row.TooFew {
			continue
		}
		search := statistics.Search{Sign: row.Sign(), Threshold: math.Log1p(r.Threshold), Alpha: level}
		trend := search.Fit(statistics.Logarithms(row.Values(), 1)).WithoutFalseEnds()
		row.Levels = trend.Levels()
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
	table := series.Gather(launches, nil)
	rows := make([]Row, len(table.Keys))
	for i, key := range table.Keys {
		all := table.Of(key)
		row := Row{curve: curveOf(key.Curve), Bytes: key.Bytes, Unit: key.Unit(), Statistic: statistic, Samples: series.WithFigure(all, statistic)}
		means := series.WithFigure(all, series.Mean)
		latestLacksIt := len(means) > 0 && !series.IsFigure(means[len(means)-1].Value(statistic))
		if 2*len(row.Samples) < len(means) || latestLacksIt {
			row.Statistic, row.Samples = series.Mean, means
		}
		row.Launches, row.Missing = len(row.Samples), len(all)-len(row.Samples)
		rows[i] = row
	}
	return rows
}
