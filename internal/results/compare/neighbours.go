package compare

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
	"github.com/ginbench/ginbench/stats"
)

const (
	// neighbourReach is how many sizes on each side lend a row their evidence.
	neighbourReach = 2
	// loneMargin times the threshold is the slowdown that a row must still rule out by itself. So it is the most
	// that quiet neighbours can hide.
	loneMargin = 1.3
)

// neighbourhood fits each launch's median over a row and the sizes around it. It gives nil unless at least two of
// those were measured by the same launches.
func (t *rowTest) neighbourhood() *statistics.Contrast {
	sameLaunches := func(a, b []series.Sample) bool {
		return slices.EqualFunc(a, b, func(x, y series.Sample) bool { return x.Launch == y.Launch })
	}
	var near []*rowTest
	for i := range t.nearby {
		if other := &t.nearby[i]; sameCurve(&other.row, &t.row) && other.row.Statistic == t.row.Statistic &&
			sameLaunches(other.row.Base.Samples, t.row.Base.Samples) && sameLaunches(other.row.New.Samples, t.row.New.Samples) {
			near = append(near, other)
		}
	}
	if len(near) < 3 {
		return nil
	}
	medians := func(side func(*rowTest) []float64) []float64 {
		all, ofLaunch := make([]float64, len(side(t))), make([]float64, len(near))
		for launch := range all {
			for i, other := range near {
				ofLaunch[i] = side(other)[launch] - other.Base.Centre
			}
			all[launch] = stats.Median(ofLaunch)
		}
		return all
	}
	around := statistics.NewContrast(statistics.Observations{Base: medians(func(t *rowTest) []float64 { return t.Logs.Base }),
		New: medians(func(t *rowTest) []float64 { return t.Logs.New }), Turns: t.Logs.Turns}, t.Floor)
	return &around
}

// rulesOut reports whether a slowdown of the threshold is excluded, by the row or with its neighbours' help.
func (c *comparison) rulesOut(t *rowTest, below func(*statistics.Contrast, float64) bool) bool {
	if below(&t.Contrast, c.threshold) {
		return true
	}
	if c.reaches(t.Slowdown) || !below(&t.Contrast, loneMargin*c.threshold) {
		return false
	}
	around := t.neighbourhood()
	return around != nil && below(around, c.threshold) && !c.standsOut(t, around)
}

// standsOut reports whether a row has slowed significantly more than its neighbourhood. The noise that a launch's sizes
// share cancels in that difference, so it shows what the row's own interval may not.
func (c *comparison) standsOut(t *rowTest, around *statistics.Contrast) bool {
	excess := func(own, near []float64) []float64 { return floats.SubTo(make([]float64, len(own)), own, near) }
	e := statistics.NewContrast(statistics.Observations{Base: excess(t.Logs.Base, around.Logs.Base), New: excess(t.Logs.New, around.Logs.New),
		Turns: t.Logs.Turns}, t.Floor)
	return e.Slowdown > e.Critical(statistics.FamilyAlpha/float64(c.rows))
}
