package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
)

// rowTest is the statistical test of one row.
type rowTest struct {
	statistics.Contrast
	row         Row
	figures     []float64 // of both sides
	invalid     bool      // a new launch lacks the figure, or has one that cannot be right
	caveat      string    // why the row cannot have been shown to move, whatever the test says
	nearby      []rowTest // itself and the rows on either side, of any curve
	significant bool
	spikes      []spike
	mean        *rowTest // nil if this is the test of the means, or there are none
}

func newRowTest(baseline string, key series.Key, statistic series.Statistic, base, fresh []series.Sample) rowTest {
	t := testOf(baseline, key, statistic, base, fresh)
	if t.Comparable() {
		t.findSpikes()
	}
	if t.row.Statistic != series.Mean && slices.ContainsFunc(fresh, func(s series.Sample) bool { return series.IsFigure(s.Value(series.Mean)) }) {
		mean := testOf(baseline, key, series.Mean, base, fresh)
		t.mean = &mean
	}
	return t
}

func testOf(baseline string, key series.Key, statistic series.Statistic, base, fresh []series.Sample) rowTest {
	t := rowTest{row: Row{Baseline: baseline, Key: key, Statistic: statistic, Unit: key.Unit(),
		HigherIsBetter: key.HigherIsBetter(), Outcome: TooLittleEvidence}}
	row, sign := &t.row, key.Sign()
	if statistic == series.Median && needsMean(base, fresh) {
		row.Statistic, row.Notes = series.Mean, []string{"means are compared, since a side has no medians"}
	}
	row.Base, _ = row.side(base, "baseline")
	row.New, t.invalid = row.side(fresh, "new")
	t.figures = series.Values(slices.Concat(row.Base.Samples, row.New.Samples), row.Statistic)
	logs, turns := statistics.Logarithms(t.figures, sign), turnsOf(row.Base.Samples, row.New.Samples)
	t.Contrast = statistics.NewContrast(statistics.Observations{Base: logs[:row.Base.Launches], New: logs[row.Base.Launches:], Turns: turns},
		statistics.SpreadFloor(t.figures))
	ofBase, ofNew := t.Centres()
	row.Base.setValue(sign * ofBase)
	row.New.setValue(sign * ofNew)
	row.Turns = len(turns)
	if !t.Comparable() {
		return t
	}
	change := t.change(t.Slowdown)
	row.Change = &change
	if e := t.Estimate; e.DF > 0 {
		p, margin := e.PValue(math.Abs(e.Slowdown)), e.Margin()
		one, other := t.change(e.Slowdown-margin), t.change(e.Slowdown+margin)
		row.P, row.Interval = &p, &Interval{min(one, other), max(one, other)}
	}
	return t
}

// finite keeps absurd figures within what JSON can hold.
func finite(value float64) float64 { return min(value, math.MaxFloat64) }

func (t *rowTest) change(slowdown float64) float64 {
	return finite(math.Expm1(t.row.Sign() * slowdown))
}

func (s *Side) setValue(logarithm float64) {
	if s.Launches > 0 {
		value := finite(math.Exp(logarithm))
		s.Value = &value
	}
}

// comparison holds what the rows of one comparison share.
type comparison struct {
	threshold float64 // a logarithm
	rows      int
}

// judge gives each row its verdict, and the result its rows and findings. They are sorted by baseline, curve and size.
func (r *Result) judge(tests []rowTest) {
	c := comparison{math.Log1p(r.Threshold), len(tests)}
	markSignificant(tests)
	shifts := make([]Outcome, len(tests))
	for i := range tests {
		shifts[i] = c.shift(&tests[i])
	}
	r.settled = len(tests) > 0
	for i := range tests {
		t := &tests[i]
		beside := func(j int) bool { return j >= 0 && j < len(tests) && sameCurve(&tests[j].row, &t.row) }
		agrees := func(j int) bool { return beside(j) && shifts[j] == shifts[i] }
		t.nearby = tests[max(0, i-neighbourReach):min(len(tests), i+neighbourReach+1)]
		moved := shifts[i] != NoChange && t.SplitAt(t.Slowdown).Separated(c.tries(!agrees(i-1) && !agrees(i+1)))
		hidden := (!moved || shifts[i] != Regression) && c.hostsMayHide(t)
		switch {
		case hidden:
		case moved:
			t.row.Outcome = shifts[i]
		case c.unchanged(t):
			t.row.Outcome = NoChange
		}
		switch {
		case t.invalid && t.row.Outcome != Regression:
			t.row.Outcome = TooLittleEvidence // the missing figure may be the slow one
		case t.row.Outcome != TooLittleEvidence || !t.Comparable():
		case hidden:
			t.row.Notes = append(t.row.Notes, "the hosts became faster by more than this row did, which may hide a slowdown; use --turns, or a new baseline")
		case t.caveat != "" && c.reaches(t.Slowdown):
			t.row.Notes = append(t.row.Notes, t.caveat)
		default:
			alone := shifts[i] != NoChange || !beside(i-1) && !beside(i+1)
			t.row.Detectable, t.row.MoreLaunches = c.detectable(t, c.tries(alone)), c.advise(t)
		}
		t = c.orMean(t)
		r.settled = r.settled && c.final(t)
		r.Rows = append(r.Rows, t.row)
	}
	r.noteSpikes(tests)
	r.groupFindings()
}

// tries is the number of rows to correct for. A row that moved alone could have been any row of the comparison, but
// one with which an adjacent size agrees needs no correction.
func (c *comparison) tries(alone bool) int {
	if alone {
		return c.rows
	}
	return 1
}

func sameCurve(a, b *Row) bool {
	return a.Baseline == b.Baseline && a.Curve == b.Curve && a.Sides == b.Sides
}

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
		t.significant = *t.row.P*float64(len(tested)-i) <= statistics.FamilyAlpha
		if !t.significant {
			return
		}
	}
}

// reaches allows for the rounding of logarithms, so that a change of exactly the threshold counts.
func (c *comparison) reaches(slowdown float64) bool { return slowdown >= c.threshold*(1-1e-9) }

// shift says which way a row has moved, if the row by itself shows that, and otherwise NoChange. It sets the caveat.
func (c *comparison) shift(t *rowTest) Outcome {
	if !t.Comparable() || !c.reaches(math.Abs(t.Slowdown)) {
		return NoChange
	}
	moved := t.significant && t.SplitAt(t.Slowdown).Separated(1)
	t.caveat = c.caveat(t, moved)
	switch {
	case !moved || t.caveat != "":
		return NoChange
	case t.Slowdown > 0:
		return Regression
	}
	return Improvement
}

// unchanged reports whether a slowdown is ruled out, for a row that has not been shown to move.
func (c *comparison) unchanged(t *rowTest) bool {
	if t.IntervalBelow(0) && c.reaches(-t.Slowdown) {
		if !t.SplitAt(math.Inf(-1)).Separated(1) {
			return false // so few launches could show no improvement, however large
		}
		t.row.Notes = append(t.row.Notes, cmp.Or(t.caveat, "may be faster, which more launches would show"))
	}
	ruledOut := c.rulesOut(t, (*statistics.Contrast).IntervalBelow)
	if ruledOut && !t.IntervalBelow(c.threshold) {
		t.row.Notes = append(t.row.Notes, "judged together with the neighbouring sizes")
	}
	return ruledOut
}
