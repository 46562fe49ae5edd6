package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/ginbench/ginbench/internal/results/series"
)

// familyAlpha is the family-wise error rate: it bounds the chance that any unchanged row is called
// significant. Half of it is for regressions.
const familyAlpha = 0.01

// rowTest is the statistical test of one row.
type rowTest struct {
	row         Row
	sign        float64 // makes a higher logarithm the slower one
	base, fresh sample
	floor       float64
	estimate    estimate     // valid if row.P is set
	invalid     bool         // a new launch has a figure that cannot be right
	caveat      string       // why the row cannot have been shown to move, whatever the test says
	readings    [2][]reading // of the baseline and of the new side, oldest first
	values      [2][]float64 // those of them that can be used
	significant bool
	spikes      []spike
}

func newRowTest(baseline string, key series.Key, statistic series.Statistic, base, fresh []reading) rowTest {
	t := rowTest{sign: 1, row: Row{Baseline: baseline, Curve: Curve(key.Curve), Bytes: key.Bytes, Statistic: statistic, Unit: key.Unit(),
		HigherIsBetter: key.HigherIsBetter(), Verdict: TooLittleEvidence}}
	row := &t.row
	if row.HigherIsBetter {
		t.sign = -1
	}
	if statistic == series.Median && (needsMean(base) || needsMean(fresh)) {
		row.Statistic, row.Notes = series.Mean, []string{"means are compared, since a side has no medians"}
	}
	baseValues, _ := row.figures(base, "baseline")
	newValues, invalid := row.figures(fresh, "new")
	t.base, t.fresh, t.invalid = newSample(baseValues, t.sign), newSample(newValues, t.sign), invalid > 0
	row.Base, row.New = t.sideOf(t.base), t.sideOf(t.fresh)
	if !t.comparable() {
		return t
	}
	t.floor = spreadFloor(baseValues, newValues)
	t.readings, t.values = [2][]reading{base, fresh}, [2][]float64{baseValues, newValues}
	t.estimate = estimateWith(t.base, t.fresh, t.floor, t.base.kept, t.fresh.kept)
	change := t.change(t.estimate.slowdown)
	row.Change = &change
	if e := t.estimate; e.df > 0 {
		p, margin := e.pValue(math.Abs(e.slowdown)), e.margin()
		one, other := t.change(e.slowdown-margin), t.change(e.slowdown+margin)
		row.P, row.Interval = &p, &Interval{min(one, other), max(one, other)}
	}
	t.findSpikes(fresh)
	return t
}

func (t *rowTest) comparable() bool { return t.base.kept > 0 && t.fresh.kept > 0 }

// finite keeps absurd figures within what JSON can hold.
func finite(value float64) float64 { return min(value, math.MaxFloat64) }

func (t *rowTest) change(slowdown float64) float64 { return finite(math.Expm1(t.sign * slowdown)) }

func (t *rowTest) sideOf(s sample) Side {
	if s.kept == 0 {
		return Side{}
	}
	value := finite(math.Exp(t.sign * s.centre))
	return Side{len(s.logs), &value}
}

// comparison holds what the rows of one comparison share.
type comparison struct {
	threshold float64 // a logarithm
	rows      int
	modes     splitChances
}

// judge gives each row its verdict. They are sorted by baseline, curve and size.
func judge(tests []rowTest, threshold float64) {
	c := comparison{threshold, len(tests), splitChances{}}
	markSignificant(tests)
	shifts := make([]Verdict, len(tests))
	for i := range tests {
		t := &tests[i]
		if t.comparable() && c.reaches(math.Abs(t.estimate.slowdown)) {
			t.caveat = c.tooCoarse(t)
		}
		if shifts[i] = c.shift(t); shifts[i] != NoChange && t.caveat == "" {
			t.caveat = c.earlierSlowPeriod(t)
		}
		if t.caveat != "" {
			shifts[i] = NoChange
		}
	}
	for i := range tests {
		t := &tests[i]
		agrees := func(j int) bool {
			return j >= 0 && j < len(tests) && shifts[j] == shifts[i] && sameCurve(&tests[j].row, &t.row)
		}
		if shifts[i] != NoChange && (agrees(i-1) || agrees(i+1) || c.modes.ruledOutAlone(splitOf(t.base, t.fresh), c.rows)) {
			t.row.Verdict = shifts[i]
		} else if c.unchanged(t) {
			t.row.Verdict = NoChange
		}
		switch {
		case t.invalid && t.row.Verdict != Regression:
			t.row.Verdict = TooLittleEvidence // the missing figure may be the slow one
		case t.row.Verdict != TooLittleEvidence || !t.comparable():
		case t.caveat != "" && c.reaches(t.estimate.slowdown):
			t.row.Notes = append(t.row.Notes, t.caveat)
		default:
			t.row.MoreLaunches = c.advise(t)
		}
	}
}

func sameCurve(a, b *Row) bool { return a.Baseline == b.Baseline && a.Curve == b.Curve }

// markSignificant is Holm's procedure.
func markSignificant(tests []rowTest) {
	var tested []*rowTest
	for i := range tests {
		if tests[i].row.P != nil {
			tested = append(tested, &tests[i])
		}
	}
	slices.SortFunc(tested, func(a, b *rowTest) int { return cmp.Compare(*a.row.P, *b.row.P) })
	for i, t := range tested {
		if t.significant = *t.row.P*float64(len(tested)-i) <= familyAlpha; !t.significant {
			return
		}
	}
}

// reaches allows for the rounding of logarithms, so that a change of exactly the threshold counts.
func (c *comparison) reaches(slowdown float64) bool { return slowdown >= c.threshold*(1-1e-9) }

// shift says which way a row has moved, if the row by itself shows that, and otherwise NoChange.
func (c *comparison) shift(t *rowTest) Verdict {
	switch {
	case !t.significant || !c.reaches(math.Abs(t.estimate.slowdown)) || !c.modes.ruledOut(splitOf(t.base, t.fresh)):
		return NoChange
	case t.estimate.slowdown > 0:
		return Regression
	}
	return Improvement
}

// unchanged reports whether a slowdown is ruled out, for a row that has not been shown to move.
func (c *comparison) unchanged(t *rowTest) bool {
	if t.row.Interval == nil {
		return false
	}
	worst := math.Log1p(t.row.Interval.High)
	if t.row.HigherIsBetter {
		worst = -math.Log1p(t.row.Interval.Low)
	}
	if worst < 0 && c.reaches(-t.estimate.slowdown) {
		if !c.modes.ruledOut(split{fast: len(t.fresh.logs), slow: len(t.base.logs)}) {
			return false // so few launches could show no improvement, however large
		}
		t.row.Notes = append(t.row.Notes, "may be faster, which more launches would show")
	}
	return worst < c.threshold
}
