package compare

import (
	"fmt"
	"math"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
)

// These are reasons to distrust a difference that more launches like these would not remove.

// caveat gives the first that applies to a row whose change reaches the threshold, and sets the row's Hosts.
func (c *comparison) caveat(t *rowTest, moved bool) string {
	if coarse := c.tooCoarse(t); coarse != "" || len(t.Logs.Turns) > 0 { // sides that take turns share their machine
		return coarse
	}
	var sides [2][]series.Reading
	for side, readings := range t.readings {
		for _, r := range readings {
			sides[side] = append(sides[side], r.point.Reading(t.row.Statistic))
		}
	}
	t.row.Hosts = series.CompareHosts(series.Curve(t.row.Curve), sides[0], sides[1], math.Expm1(c.threshold))
	switch {
	case t.row.Hosts != nil && t.row.Hosts.Explains:
		return hostsMoved[t.Slowdown > 0]
	case moved:
		return c.earlierSlowPeriod(t)
	}
	return ""
}

// hostsMoved is by whether the row is slower. It has no figures, so that a sweep's rows share one note.
var hostsMoved = map[bool]string{true: "the hosts were slower too; launch at other times, or use --turns", false: "the hosts were faster too"}

// hostsMayHide reports whether a row is faster because its hosts are, but by less than they are. That is how a
// regression looks on a faster host.
func (c *comparison) hostsMayHide(t *rowTest) bool {
	hosts := t.row.Hosts
	return hosts != nil && hosts.Explains && t.Slowdown < 0 && !t.IntervalBelow(math.Log1p(hosts.Change)+c.threshold)
}

// tooCoarse finds a difference that is no more than the step between the values that a figure can take.
func (c *comparison) tooCoarse(t *rowTest) string {
	const digit = 0.01 // of OSU, perftest and nccl-tests
	row := &t.row
	switch gap := math.Abs(*row.New.Value - *row.Base.Value); {
	case gap < digit*1.001 && statistics.RoundedTo(digit, t.values[0]) && statistics.RoundedTo(digit, t.values[1]):
		return "the sides differ only in the last digit printed, which rounding alone can cause"
	case gap < t.readings[0][0].point.Tick*1.1 && row.Statistic != series.Mean && !row.HigherIsBetter && !c.meansAgree(t):
		return "the sides differ by one tick of the clock, and their means by less than the threshold"
	}
	return ""
}

func (c *comparison) meansAgree(t *rowTest) bool {
	var centres [2]float64
	for side, readings := range t.readings {
		_, means, _ := (&Row{Statistic: series.Mean}).figures(readings, "")
		centres[side] = statistics.NewSample(statistics.Logarithms(means, 1)).Centre
	}
	return c.reaches(math.Copysign(1, t.Slowdown) * (centres[1] - centres[0]))
}

// slowPeriodAlpha is the significance level against independent launches making such a run by chance.
const slowPeriodAlpha = 0.02

// earlierSlowPeriod finds a run of the baseline's launches that were like the new ones, and that ended. A machine
// that has such periods can put all the new launches into one. A run that has not ended is a change that still holds.
func (c *comparison) earlierSlowPeriod(t *rowTest) string {
	way := math.Copysign(1, t.Slowdown)
	least := way*t.New.Centre - min(c.threshold, way*t.Slowdown/2)
	history, slow, longest := t.Logs.Base, 0, 0
	for start, run := range statistics.RunsWhere(history, func(value float64) bool { return way*value >= least }) {
		slow += len(run)
		if start+len(run) < len(history) {
			longest = max(longest, len(run))
		}
	}
	if longest < statistics.MinSegment || statistics.ChanceOfRun(len(history), slow, longest) > slowPeriodAlpha {
		return ""
	}
	return fmt.Sprintf("the baseline had a slow period like this, of %d launches in a row; launch at other times, or use --turns", longest)
}
