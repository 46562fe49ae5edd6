package history

import (
	"cmp"
	"math"
	"slices"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
)

// rowChange is a change in one of Result.Rows.
type rowChange struct {
	row int
	statistics.Change
}

func inRow(row int, changes []statistics.Change) (all []rowChange) {
	for _, c := range changes {
		all = append(all, rowChange{row, c})
	}
	return all
}

// group gathers changes, which come in the order of their rows, over adjacent sizes of a curve.
func (r *Result) group(changes []rowChange, together func(a, b rowChange) bool) (groups [][]rowChange) {
	var open, reached []int // the groups that end at the previous row, and at this one
	for i, m := range changes {
		if i > 0 && m.row != changes[i-1].row {
			open, reached = reached, nil
		}
		at := slices.IndexFunc(open, func(g int) bool {
			last := groups[g][len(groups[g])-1]
			return last.row == m.row-1 && r.Rows[last.row].Curve == r.Rows[m.row].Curve && last.Rises() == m.Rises() && together(last, m)
		})
		if at < 0 {
			groups, reached = append(groups, []rowChange{m}), append(reached, len(groups))
		} else {
			groups[open[at]], reached = append(groups[open[at]], m), append(reached, open[at])
		}
	}
	return groups
}

// Typical is the size with the median change.
func (f *Finding) Typical() Size {
	return statistics.MedianBy(f.Sizes, func(a, b Size) int { return cmp.Compare(a.Change, b.Change) })
}

// sides gives the samples that show a change's two levels.
type sides func(samples []Sample, m rowChange) (before, after []Sample)

// sideLength is the most launches of a side whose probes count, so that they are near the change.
const sideLength = 20

func (r *Result) findingOf(group []rowChange, sidesOf sides) Finding {
	first := &r.Rows[group[0].row]
	f := Finding{Curve: first.Curve, Direction: Worse}
	if group[0].Rises() == first.Key().HigherIsBetter() {
		f.Direction = Better
	}
	for _, m := range group {
		row := &r.Rows[m.row]
		f.Sizes = append(f.Sizes, Size{row.Bytes, row.Unit, row.Statistic, math.Exp(m.Before), math.Exp(m.After), math.Expm1(m.After - m.Before)})
	}
	typical := f.Typical()
	m := group[slices.IndexFunc(f.Sizes, func(s Size) bool { return s.Bytes == typical.Bytes })]
	row := &r.Rows[m.row]
	before, after := sidesOf(row.Samples, m)
	f.Change, f.Hosts = typical.Change, series.CompareHosts(row.Key().Curve, row.readings(before), row.readings(after), r.Threshold)
	return f
}

func (r *Row) readings(samples []Sample) (readings []series.Reading) {
	for _, s := range samples {
		if r.Key().HigherIsBetter() {
			s.Value = 1 / s.Value
		}
		readings = append(readings, series.Reading{Time: s.Value, Probes: s.Probes})
	}
	return readings
}

// launch is that of a sample of the change's row, or of the nearest sample that there is.
func (r *Result) launch(m rowChange, sample int) Launch {
	samples := r.Rows[m.row].Samples
	return launchOf(samples[min(max(sample, 0), len(samples)-1)].Launch)
}

// overlap compares times, since two rows need not have the same launches.
func (r *Result) overlap(a rowChange, aFirst, aLast int, b rowChange, bFirst, bLast int) bool {
	aFrom, aTo, bFrom, bTo := r.launch(a, aFirst).Time, r.launch(a, aLast).Time, r.launch(b, bFirst).Time, r.launch(b, bLast).Time
	if aFrom.Equal(aTo) && aFrom.Equal(bFrom) { // logs that were copied together all have one time
		return aFirst <= bLast && bFirst <= aLast
	}
	return !aFrom.After(bTo) && !bFrom.After(aTo)
}

func (r *Result) addShifts(steps []rowChange) {
	near := func(a, b rowChange) bool {
		return r.overlap(a, a.Cut-statistics.CutTolerance, a.Cut+statistics.CutTolerance, b, b.Cut-statistics.CutTolerance, b.Cut+statistics.CutTolerance)
	}
	aroundCut := func(samples []Sample, m rowChange) (before, after []Sample) {
		return samples[max(m.First, m.Cut-sideLength):m.Cut], samples[m.Cut:min(m.Last+1, m.Cut+sideLength)]
	}
	for _, group := range r.group(steps, near) {
		m := statistics.MedianBy(group, func(a, b rowChange) int {
			return cmp.Or(r.launch(a, a.Cut).Time.Compare(r.launch(b, b.Cut).Time), cmp.Compare(a.Cut, b.Cut))
		})
		r.Shifts = append(r.Shifts, Shift{r.findingOf(group, aroundCut), r.launch(m, m.Cut-1), r.launch(m, m.Cut), m.Cut - m.First, m.Last - m.Cut + 1,
			changedAt(r.Rows[m.row].Samples, m.Cut)})
	}
	slices.SortStableFunc(r.Shifts, func(a, b Shift) int { return a.FirstAfter.Time.Compare(b.FirstAfter.Time) })
}

func (r *Result) addDrifts(ramps []rowChange) {
	ends := func(samples []Sample, m rowChange) (before, after []Sample) {
		length := min((m.Last-m.First)/4+1, sideLength)
		return samples[m.First : m.First+length], samples[m.Last+1-length : m.Last+1]
	}
	for _, group := range r.group(ramps, r.concurrent) {
		m := statistics.MedianBy(group, func(a, b rowChange) int { return cmp.Compare(a.After-a.Before, b.After-b.Before) })
		d := Drift{Finding: r.findingOf(group, ends), First: r.launch(m, m.First), Last: r.launch(m, m.Last), Launches: m.Last - m.First + 1,
			PerLaunch: math.Expm1((m.After - m.Before) / float64(m.Last-m.First))}
		if days := d.Last.Time.Sub(d.First.Time).Hours() / 24; days >= 1 {
			perDay := math.Expm1((m.After - m.Before) / days)
			d.PerDay = &perDay
		}
		r.Drifts = append(r.Drifts, d)
	}
	slices.SortStableFunc(r.Drifts, func(a, b Drift) int { return a.First.Time.Compare(b.First.Time) })
}

func (r *Result) concurrent(a, b rowChange) bool {
	return r.overlap(a, a.First, a.Last, b, b.First, b.Last)
}

func (r *Result) addSlowPeriods(periods []rowChange) {
	aroundAndWithin := func(samples []Sample, m rowChange) (around, within []Sample) {
		return slices.Concat(samples[max(0, m.First-sideLength):m.First], samples[m.Last+1:min(len(samples), m.Last+1+sideLength)]), samples[m.First : m.Last+1]
	}
	for _, group := range r.group(periods, r.concurrent) {
		m := statistics.MedianBy(group, func(a, b rowChange) int { return cmp.Compare(a.Last-a.First, b.Last-b.First) })
		samples := r.Rows[m.row].Samples
		r.SlowPeriods = append(r.SlowPeriods, SlowPeriod{r.findingOf(group, aroundAndWithin), r.launch(m, m.First), r.launch(m, m.Last),
			m.Last - m.First + 1, len(samples) - 1 - m.Last, changedAt(samples, m.First)})
	}
	slices.SortStableFunc(r.SlowPeriods, func(a, b SlowPeriod) int { return a.First.Time.Compare(b.First.Time) })
}
