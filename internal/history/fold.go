package history

import (
	"cmp"
	"math"
	"slices"
)

// slack is by how many launches noise may misplace a step.
const slack = 2

// fold groups moves, which come in the order of their rows, over adjacent sizes of a curve.
func (r *Result) fold(moves []move, together func(a, b move) bool) (groups [][]move) {
	var open, reached []int // the groups that end at the previous row, and at this one
	for i, m := range moves {
		if i > 0 && m.row != moves[i-1].row {
			open, reached = reached, nil
		}
		at := slices.IndexFunc(open, func(g int) bool {
			last := groups[g][len(groups[g])-1]
			return last.row == m.row-1 && r.Rows[last.row].Curve == r.Rows[m.row].Curve && last.rises() == m.rises() && together(last, m)
		})
		if at < 0 {
			groups, reached = append(groups, []move{m}), append(reached, len(groups))
		} else {
			groups[open[at]], reached = append(groups[open[at]], m), append(reached, open[at])
		}
	}
	return groups
}

func middleOf[T any](all []T, compare func(a, b T) int) T {
	return slices.SortedStableFunc(slices.Values(all), compare)[len(all)/2]
}

// Typical is the size with the median change.
func (f *Finding) Typical() Size {
	return middleOf(f.Sizes, func(a, b Size) int { return cmp.Compare(a.Change, b.Change) })
}

func (r *Result) findingOf(group []move) Finding {
	first := &r.Rows[group[0].row]
	f := Finding{Curve: first.Curve, Direction: Worse}
	if group[0].rises() == first.Key().HigherIsBetter() {
		f.Direction = Better
	}
	for _, m := range group {
		row := &r.Rows[m.row]
		f.Sizes = append(f.Sizes, Size{row.Bytes, row.Unit, row.Statistic, math.Exp(m.before), math.Exp(m.after), math.Expm1(m.after - m.before)})
	}
	f.Change = f.Typical().Change
	return f
}

// launch is that of a sample of the move's row, or of the nearest sample that there is.
func (r *Result) launch(m move, sample int) Launch {
	samples := r.Rows[m.row].Samples
	return launchOf(samples[min(max(sample, 0), len(samples)-1)].Launch)
}

// overlap compares times, since two rows need not have the same launches.
func (r *Result) overlap(a move, aFirst, aLast int, b move, bFirst, bLast int) bool {
	aFrom, aTo, bFrom, bTo := r.launch(a, aFirst).Time, r.launch(a, aLast).Time, r.launch(b, bFirst).Time, r.launch(b, bLast).Time
	if aFrom.Equal(aTo) && aFrom.Equal(bFrom) { // logs that were copied together all have one time
		return aFirst <= bLast && bFirst <= aLast
	}
	return !aFrom.After(bTo) && !bFrom.After(aTo)
}

func (r *Result) addShifts(steps []move) {
	near := func(a, b move) bool {
		return r.overlap(a, a.cut-slack, a.cut+slack, b, b.cut-slack, b.cut+slack)
	}
	for _, group := range r.fold(steps, near) {
		m := middleOf(group, func(a, b move) int {
			return cmp.Or(r.launch(a, a.cut).Time.Compare(r.launch(b, b.cut).Time), cmp.Compare(a.cut, b.cut))
		})
		r.Shifts = append(r.Shifts, Shift{r.findingOf(group), r.launch(m, m.cut-1), r.launch(m, m.cut), m.cut - m.first, m.last - m.cut + 1,
			changedAt(r.Rows[m.row].Samples, m.cut)})
	}
	slices.SortStableFunc(r.Shifts, func(a, b Shift) int { return a.FirstAfter.Time.Compare(b.FirstAfter.Time) })
}

func (r *Result) addDrifts(ramps []move) {
	for _, group := range r.fold(ramps, func(a, b move) bool { return r.overlap(a, a.first, a.last, b, b.first, b.last) }) {
		m := middleOf(group, func(a, b move) int { return cmp.Compare(a.after-a.before, b.after-b.before) })
		d := Drift{Finding: r.findingOf(group), First: r.launch(m, m.first), Last: r.launch(m, m.last), Launches: m.last - m.first + 1,
			PerLaunch: math.Expm1((m.after - m.before) / float64(m.last-m.first))}
		if days := d.Last.Time.Sub(d.First.Time).Hours() / 24; days >= 1 {
			perDay := math.Expm1((m.after - m.before) / days)
			d.PerDay = &perDay
		}
		r.Drifts = append(r.Drifts, d)
	}
	slices.SortStableFunc(r.Drifts, func(a, b Drift) int { return a.First.Time.Compare(b.First.Time) })
}
