package report

import (
	"cmp"
	"slices"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/history"
	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/stats"
)

// recentLaunches is how many launches make up the present. One may be unlucky; many would hide a shift.
const recentLaunches = 5

// curve is the present state of a series.Curve.
type curve struct {
	series.Curve
	sizes []*size // ascending
}

// size is the present state of one key.
type size struct {
	series.Key
	recent   []series.Sample // of failed or flagged launches only if there are no others
	compared *compare.Row    // against the first baseline, or nil
	history  *history.Row    // nil unless it has several launches
}

// curves puts those with findings first, so that the limits on a page never hide them.
func (c Content) curves() (curves []*curve) {
	histories, compared, interest := map[series.Key]*history.Row{}, map[series.Key]*compare.Row{}, map[series.Curve]int{}
	for i, row := range c.History.Rows {
		if row.Launches > 1 {
			histories[row.Key()] = &c.History.Rows[i]
		}
	}
	for _, f := range c.History.Findings() {
		interest[f.Curve] = 1
	}
	for _, row := range slices.Backward(cmp.Or(c.Comparison, &compare.Result{}).Rows) {
		compared[row.Key] = &row
		if row.Outcome == compare.Regression {
			interest[row.Curve] = 2
		}
	}
	var sizes []*size
	all := series.Gather(c.Launches, nil)
	for _, key := range all.Keys {
		samples := list.Where(all.Of(key), func(s series.Sample) bool { return s.Launch.Usable() })
		if len(samples) == 0 {
			samples = all.Of(key)
		}
		s := &size{key, samples[max(0, len(samples)-recentLaunches):], compared[key], histories[key]}
		if drawable(s.value(series.Median)) || drawable(s.value(series.Mean)) {
			sizes = append(sizes, s)
		}
	}
	for _, sweep := range list.Runs(sizes, func(a, b **size) bool { return (*a).Curve == (*b).Curve }) {
		curves = append(curves, &curve{sweep[0].Curve, sweep})
	}
	slices.SortStableFunc(curves, func(a, b *curve) int { return interest[b.Curve] - interest[a.Curve] })
	return curves
}

func (s *size) latest() series.Sample { return s.recent[len(s.recent)-1] }

// caveat follows the name of a size whose figures cannot be relied on.
func (s *size) caveat() string {
	if s.latest().Launch.Usable() {
		return ""
	}
	return " (failed or unusable, but there is no other)"
}

// onlyRate reports a row that should be a time, from a log that gives only its bandwidth.
func (s *size) onlyRate() bool {
	return !s.HigherIsBetter() && !drawable(s.latest().Mean) && !drawable(s.latest().Median)
}

func (s *size) unit() string {
	if s.onlyRate() {
		return "GB/s"
	}
	return s.Unit()
}

// value is the median of the statistic over the recent launches, or NaN.
func (s *size) value(statistic series.Statistic) float64 {
	return medianOf(s.recent, func(p *series.Point) float64 {
		if s.onlyRate() {
			return p.RateAt(statistic, p.BytesPerS/1e9)
		}
		return p.Value(statistic)
	})
}

func busGBPerS(p *series.Point) float64 { return p.BusBytesPerS / 1e9 }

func medianOf(samples []series.Sample, figure func(*series.Point) float64) float64 {
	return stats.Median(list.Map(inOrder(0, samples, figure), func(point xy) float64 { return point.y }))
}

// representative is the size that says most of a curve: the smallest for a time, the largest for a rate.
func (c *curve) representative() *size {
	if c.HigherIsBetter() {
		return c.sizes[len(c.sizes)-1]
	}
	return c.sizes[0]
}

// inUnit returns the sizes that fit on one axis. A stream of empty messages has no bandwidth.
func (c *curve) inUnit(unit string) []*size {
	return list.Where(c.sizes, func(s *size) bool { return s.unit() == unit })
}

// centreOf is the median if all the sizes have one, so that one line never mixes two statistics.
func centreOf(sizes []*size) series.Statistic {
	if slices.ContainsFunc(sizes, func(s *size) bool { return !drawable(s.value(series.Median)) }) {
		return series.Mean
	}
	return series.Median
}

func axisName(unit string) string {
	if unit == "us" {
		return "time, us (lower is better)"
	}
	return unit + " (higher is better)"
}

func number(value float64) string {
	if !drawable(value) {
		return "-"
	}
	return text.Figure(&value, 1)
}
