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
	row  int
	kind Kind
	statistics.Change
}

// group gathers changes, which come in the order of their rows, over adjacent sizes of a curve.
func (r *Result) group(changes []rowChange, together func(a, b rowChange) bool) (groups [][]rowChange) {
	var open, reached []int // the groups that end at the previous row, and at this one
	for i, c := range changes {
		if i > 0 && c.row != changes[i-1].row {
			open, reached = reached, nil
		}
		at := slices.IndexFunc(open, func(g int) bool {
			last := groups[g][len(groups[g])-1]
			return last.row == c.row-1 && r.Rows[last.row].Curve == r.Rows[c.row].Curve && last.Rises() == c.Rises() && together(last, c)
		})
		if at < 0 {
			groups, reached = append(groups, []rowChange{c}), append(reached, len(groups))
		} else {
			groups[open[at]], reached = append(groups[open[at]], c), append(reached, open[at])
		}
	}
	return groups
}

// sides gives the samples that show a change's two levels.
type sides func(samples []series.Sample, c rowChange) (before, after []series.Sample)

// sideLength is the most launches of a side whose probes count, so that they are near the change.
const sideLength = 20

func (r *Result) findingOf(group []rowChange, began Launch, sidesOf sides) Finding {
	sizeOf := func(c rowChange) Size {
		row := &r.Rows[c.row]
		return Size{row.Bytes, row.Unit, row.Statistic, math.Exp(c.Before), math.Exp(c.After), math.Expm1(c.After - c.Before)}
	}
	typical := statistics.MedianBy(group, byChange)
	row := &r.Rows[typical.row]
	f := Finding{curve: row.curve, Kind: typical.kind, Began: began.Time, Direction: Worse, Typical: sizeOf(typical), Row: row}
	if typical.Rises() == row.HigherIsBetter() {
		f.Direction = Better
	}
	f.Change, f.Over = f.Typical.Change, f.Direction == Worse
	for _, c := range group {
		f.Sizes = append(f.Sizes, sizeOf(c))
		f.Over = f.Over && r.recovered(c)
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
func (r *Result) recovered(c rowChange) bool {
	row := &r.Rows[c.row]
	slowdown := math.Expm1(row.Sign() * (row.Levels[len(row.Levels)-1].After - c.Before))
	return slowdown < min(r.Threshold, math.Abs(math.Expm1(c.After-c.Before))/2)
}

// launch is that of a sample of the change's row, or of the nearest sample that there is.
func (r *Result) launch(c rowChange, sample int) Launch {
	samples := r.Rows[c.row].Samples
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
	aroundCut := func(samples []series.Sample, c rowChange) (before, after []series.Sample) {
		return samples[max(c.First, c.Cut-sideLength):c.Cut], samples[c.Cut:min(c.Last+1, c.Cut+sideLength)]
	}
	for _, group := range r.group(steps, near) {
		c := statistics.MedianBy(group, func(a, b rowChange) int {
			return cmp.Or(r.launch(a, a.Cut).Time.Compare(r.launch(b, b.Cut).Time), cmp.Compare(a.Cut, b.Cut))
		})
		s := Shift{r.findingOf(group, r.launch(c, c.Cut), aroundCut), r.launch(c, c.Cut-1), r.launch(c, c.Cut),
			c.Cut - c.First, c.Last - c.Cut + 1, changedAt(r.Rows[c.row].Samples, c.Cut)}
		s.ownDetails = s.details
		r.Shifts = append(r.Shifts, s)
	}
}

func (r *Result) addDrifts(ramps []rowChange) {
	ends := func(samples []series.Sample, c rowChange) (before, after []series.Sample) {
		length := min((c.Last-c.First)/4+1, sideLength)
		return samples[c.First : c.First+length], samples[c.Last+1-length : c.Last+1]
	}
	for _, group := range r.group(ramps, r.concurrent) {
		c := statistics.MedianBy(group, byChange)
		d := Drift{Finding: r.findingOf(group, r.launch(c, c.First), ends), First: r.launch(c, c.First), Last: r.launch(c, c.Last),
			Launches: c.Last - c.First + 1, PerLaunch: math.Expm1((c.After - c.Before) / float64(c.Last-c.First))}
		if days := d.Last.Time.Sub(d.First.Time).Hours() / 24; days >= 1 {
			perDay := math.Expm1((c.After - c.Before) / days)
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
	aroundAndWithin := func(samples []series.Sample, c rowChange) (around, within []series.Sample) {
		return slices.Concat(samples[max(0, c.First-sideLength):c.First], samples[c.Last+1:min(len(samples), c.Last+1+sideLength)]), samples[c.First : c.Last+1]
	}
	for _, group := range r.group(periods, r.concurrent) {
		c := statistics.MedianBy(group, func(a, b rowChange) int { return cmp.Compare(a.Last-a.First, b.Last-b.First) })
		samples := r.Rows[c.row].Samples
		p := SlowPeriod{r.findingOf(group, r.launch(c, c.First), aroundAndWithin), r.launch(c, c.First), r.launch(c, c.Last),
			c.Last - c.First + 1, len(samples) - 1 - c.Last, changedAt(samples, c.First)}
		p.Over, p.ownDetails = p.LaunchesAfter > 0, p.details
		r.SlowPeriods = append(r.SlowPeriods, p)
	}
}
