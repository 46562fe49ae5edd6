package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
	"github.com/ginbench/ginbench/internal/results/text"
)

// A link that loses packets keeps its median, so the mean is watched beside it. But one interruption can multiply a
// mean, so it can only count against a row, and takes more evidence.

// farSlower is the ratio by which a figure is too slow to be passed over as noise.
const farSlower = 1.5

// beyondStrays is the fewest launches that stray interruptions are unlikely to hit in one row.
const beyondStrays = 3

// clearlyWorse reports whether a mean is shown to be slower by more than the threshold.
func (c *comparison) clearlyWorse(m *rowTest) bool {
	return m != nil && m.DF > 0 && m.Slowdown-c.threshold > m.Critical(statistics.FamilyAlpha/float64(c.rows))
}

// meanOutcome is a regression if the mean is clearly worse. It is too little evidence if that has an excuse, or if
// the mean is far slower in more launches than stray interruptions would hit.
func (c *comparison) meanOutcome(t *rowTest) Outcome {
	m := t.mean
	if m == nil || !m.Comparable() {
		return NoChange
	}
	if c.clearlyWorse(m) {
		alone := !slices.ContainsFunc(t.nearby, func(o rowTest) bool { return o.mean != m && sameCurve(&o.row, &t.row) && c.clearlyWorse(o.mean) })
		if m.caveat = c.caveat(m, true); m.caveat == "" && m.row.New.Launches >= beyondStrays && m.SplitAt(m.Slowdown).SeparatedAmong(c.tries(alone)) {
			return Regression
		}
		return TooLittleEvidence
	}
	far := math.Log(farSlower) - c.hostsGain(m)
	if m.Slowdown >= far && m.New.Above(m.Base.Centre+far) >= min(beyondStrays, (m.row.New.Launches+1)/2) {
		return TooLittleEvidence
	}
	return NoChange
}

// orMean returns the test of the row's mean if that comes out worse than the row's own outcome, and otherwise t.
func (c *comparison) orMean(t *rowTest) *rowTest {
	m := t.mean
	outcome := c.meanOutcome(t)
	worse := outcome != NoChange && outcome.Compare(t.row.Outcome) < 0 || outcome == Regression && m.Slowdown-t.Slowdown >= math.Log(farSlower)
	if !worse {
		return t
	}
	m.row.Outcome, m.row.Sides = outcome, t.row.Sides
	if t.Comparable() {
		m.row.Notes = append(m.row.Notes, fmt.Sprintf("judged by the mean, which came out worse than the %s", t.row.Statistic))
		m.row.Requested = &Figure{t.row.Statistic, t.row.Base.Value, t.row.New.Value, t.row.Change}
	}
	if m.caveat != "" {
		m.row.Notes = append(m.row.Notes, m.caveat)
	}
	return m
}

// meanMayRise reports whether more turns might yet show a mean to be worse.
func (c *comparison) meanMayRise(m *rowTest) bool {
	return m != nil && m.DF > 0 && c.reaches(m.Slowdown) && m.Slowdown > m.Margin()
}

// Figure is a statistic of both sides of a row.
type Figure struct {
	Statistic series.Statistic `json:"statistic"`
	Base      *float64         `json:"base"`
	New       *float64         `json:"new"`
	Change    *float64         `json:"change"`
}

func (f *Figure) String() string { return fmt.Sprint(f.Statistic, " ", text.Percent(*f.Change)) }
