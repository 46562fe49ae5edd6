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

// sides gives the samples that show a change's two levels.
type sides func(samples []series.Sample, m rowChange) (before, after []series.Sample)

// sideLength is the most launches of a side whose probes count, so that they are near the change.
const sideLength = 20

func (r *Result) findingOf(group []rowChange, kind Kind, began Launch, sidesOf sides) Finding {
	sizeOf := func(m rowChange) Size {
		row := &r.Rows[m.row]
		return Size{row.Bytes, row.Unit, row.Statistic, math.Exp(m.Before), math.Exp(m.After), math.Expm1(m.After - m.Before)}
	}
	typical := statistics.MedianBy(group, byChange)
	row := &r.Rows[typical.row]
	f := Finding{curve: row.curve, Kind: kind, Began: began.Time, Direction: Worse, Typical: sizeOf(typical), Row: row}
	if typical.Rises() == row.HigherIsBetter() {
		f.Direction = Better
	}
	f.Change, f.Over = f.Typical.Change, f.Direction == Worse
	for _, m := range group {
		f.Sizes = append(f.Sizes, sizeOf(m))
		f.Over = f.Over && r.recovered(m)
	}
	before, after := sidesOf(row.Samples, typical)
	f.Hosts = series.CompareHosts(row.Curve, row.Statistic, series.Readings(before, row.Statistic), series.Readings(after, row.Statistic), r.Threshold)
	if f.Direction == Worse {
		f.Counters, f.countersText = series.CompareCounters(before, after)
	}
	return f
}

func byChange(a, b rowChange) int { return cmp.Compare(a.After-a.Before, b.After-b.Before) }

// recovered reports whether a row ends within the threshold of where it was before a change, and within half of the change.
func (r *Result) recovered(m rowChange) bool {
	row := &r.Rows[m.row]
	slowdown := math.Expm1(row.Sign() * (row.Levels[len(row.Levels)-1].After - m.Before))
	return slowdown < min(r.Threshold, math.Abs(math.Expm1(m.After-m.Before))/2)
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
	aroundCut := func(samples []series.Sample, m rowChange) (before, after []series.Sample) {
		return samples[max(m.First, m.Cut-sideLength):m.Cut], samples[m.Cut:min(m.Last+1, m.Cut+sideLength)]
	}
	for _, group := range r.group(steps, near) {
		m := statistics.MedianBy(group, func(a, b rowChange) int {
			return cmp.Or(r.launch(a, a.Cut).Time.Compare(r.launch(b, b.Cut).Time), cmp.Compare(a.Cut, b.Cut))
		})
		s := Shift{r.findingOf(group, KindShift, r.launch(m, m.Cut), aroundCut), r.launch(m, m.Cut-1), r.launch(m, m.Cut),
			m.Cut - m.First, m.Last - m.Cut + 1, changedAt(r.Rows[m.row].Samples, m.Cut)}
		s.ownDetails = s.details
		r.Shifts = append(r.Shifts, s)
	}
}

func (r *Result) addDrifts(ramps []rowChange) {
	ends := func(samples []series.Sample, m rowChange) (before, after []series.Sample) {
		length := min((m.Last-m.First)/4+1, sideLength)
		return samples[m.First : m.First+length], samples[m.Last+1-length : m.Last+1]
	}
	for _, group := range r.group(ramps, r.concurrent) {
		m := statistics.MedianBy(group, byChange)
		d := Drift{Finding: r.findingOf(group, KindDrift, r.launch(m, m.First), ends), First: r.launch(m, m.First), Last: r.launch(m, m.Last),
			Launches: m.Last - m.First + 1, PerLaunch: math.Expm1((m.After - m.Before) / float64(m.Last-m.First))}
		if days := d.Last.Time.Sub(d.First.Time).Hours() / 24; days >= 1 {
			perDay := math.Expm1((m.After - m.Before) / days)
			d.PerDay = &perDay
		}
		d.ownDetails = d.details
		r.Drifts = append(r.Drifts, d)
	}
}

func (r *Result) concurrent(a, b rowChange) bool {
	return r.overlap(a, a.First, a.Last, b, b.First, b.Last)
}

func (r *Result) addSlowPeriods(periods []rowChange) {
	aroundAndWithin := func(samples []series.Sample, m rowChange) (around, within []series.Sample) {
		return slices.Concat(samples[max(0, m.First-sideLength):m.First], samples[m.Last+1:min(len(samples), m.Last+1+sideLength)]), samples[m.First : m.Last+1]
	}
	for _, group := range r.group(periods, r.concurrent) {
		m := statistics.MedianBy(group, func(a, b rowChange) int { return cmp.Compare(a.Last-a.First, b.Last-b.First) })
		samples := r.Rows[m.row].Samples
		p := SlowPeriod{r.findingOf(group, KindSlow, r.launch(m, m.First), aroundAndWithin), r.launch(m, m.First), r.launch(m, m.Last),
			m.Last - m.First + 1, len(samples) - 1 - m.Last, changedAt(samples, m.First)}
		p.Over, p.ownDetails = p.LaunchesAfter > 0, p.details
		r.SlowPeriods = append(r.SlowPeriods, p)
	}
}
