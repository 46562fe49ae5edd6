package history

import (
	"cmp"
	"math"
	"slices"

	"github.com/ginbench/ginbench/internal/results/list"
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
	fewest := statistics.LaunchesNeeded(statistics.FamilyAlpha)
	tested := len(list.Where(r.Rows, func(row Row) bool { return row.Launches >= fewest }))
	level := statistics.FamilyAlpha / float64(max(1, cmp.Or(tested, len(r.Rows))))
	r.LaunchesNeeded = statistics.LaunchesNeeded(level)

	found := r.fit(level)
	r.add(found)
	r.addMeans(usable, level, found)
	r.markFasterHosts(level)
	slices.SortStableFunc(r.Shifts, func(a, b Shift) int { return a.Began.Compare(b.Began) })
	slices.SortStableFunc(r.Drifts, func(a, b Drift) int { return a.Began.Compare(b.Began) })
	slices.SortStableFunc(r.SlowPeriods, func(a, b SlowPeriod) int { return a.Began.Compare(b.Began) })
	return r
}

// fit gives each row that has enough launches its trend, and lists the changes in the order of the rows.
func (r *Result) fit(level float64) (found []rowChange) {
	for i := range r.Rows {
		row := &r.Rows[i]
		row.TooFew = row.Launches < r.LaunchesNeeded
		if row.TooFew {
			continue
		}
		search := statistics.Search{Sign: row.Sign(), Threshold: math.Log1p(r.Threshold), Alpha: level}
		trend := search.Fit(statistics.Logarithms(row.Values(), 1)).WithoutFalseEnds()
		row.Levels = trend.Levels()
		for kind, changes := range map[Kind][]statistics.Change{KindShift: trend.Steps(), KindDrift: trend.Ramps(), KindSlow: trend.SlowPeriods()} {
			found = append(found, list.Map(changes, func(c statistics.Change) rowChange { return rowChange{i, kind, c} })...)
		}
	}
	return found
}

func (r *Result) add(found []rowChange) {
	_, byKind := list.Group(found, func(c rowChange) Kind { return c.kind })
	r.addShifts(byKind[KindShift])
	r.addDrifts(byKind[KindDrift])
	r.addSlowPeriods(byKind[KindSlow])
}

// meanThreshold is the least change in a mean that is reported. A host's interruptions move means by less for weeks.
const meanThreshold = 0.25

// addMeans finds where a row's mean grew worse and its statistic did not, as on a link that loses packets.
func (r *Result) addMeans(launches []*series.Launch, level float64, known []rowChange) {
	if r.Statistic == series.Mean {
		return
	}
	means := &Result{Threshold: max(r.Threshold, meanThreshold), LaunchesNeeded: r.LaunchesNeeded, Rows: rowsOf(launches, series.Mean)}
	_, ofRow := list.Group(known, func(c rowChange) int { return c.row })
	// A change in a mean is left out if it is for the better, or if the statistic showed half of it at the same time.
	leftOut := func(c rowChange) bool {
		slowdown := func(c rowChange) float64 { return r.Rows[c.row].Sign() * (c.After - c.Before) }
		return slowdown(c) < 0 || slices.ContainsFunc(ofRow[c.row], func(k rowChange) bool {
			return slowdown(k) > slowdown(c)/2 && !r.launch(k, k.First).Time.After(means.launch(c, c.Last).Time) &&
				!r.launch(k, k.Last).Time.Before(means.launch(c, c.First).Time)
		})
	}
	means.add(slices.DeleteFunc(means.fit(level), leftOut))
	r.Shifts, r.Drifts, r.SlowPeriods = append(r.Shifts, means.Shifts...), append(r.Drifts, means.Drifts...), append(r.SlowPeriods, means.SlowPeriods...)
}

// markFasterHosts finds the rows that have gained less than their hosts since the start, as a regression would.
func (r *Result) markFasterHosts(level float64) {
	for i := range r.Rows {
		if row := &r.Rows[i]; !row.TooFew {
			n := min(row.Launches/3, sideLength)
			gain := series.HostsGain(row.Samples[:n], row.Samples[row.Launches-n:], level)
			slowdown := row.Sign() * (row.Levels[len(row.Levels)-1].After - row.Levels[0].Before)
			row.HostsFaster = gain > 0 && slowdown+gain >= math.Log1p(r.Threshold)
		}
	}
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
