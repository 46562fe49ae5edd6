package compare

import (
	"fmt"
	"math"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
)

// These are reasons to distrust a difference that more launches like these would not remove.

// caveat gives the first that applies to a row whose change reaches the threshold, and sets the row's Hosts.
func (c *comparison) caveat(t *rowTest, moved bool) string {
	if coarse := c.tooCoarse(t); coarse != "" || len(t.Logs.Turns) > 0 { // sides that take turns share their machine
		return coarse
	}
	row := &t.row
	row.Hosts = series.CompareHosts(row.Curve, row.Statistic, series.Readings(row.Base.Samples, row.Statistic), series.Readings(row.New.Samples, row.Statistic),
		math.Expm1(c.threshold))
	switch { // These have no figures, so that a sweep's rows share one note.
	case row.Hosts.Explained() && t.Slowdown > 0:
		return "the hosts were slower too; launch at other times, or use --turns"
	case row.Hosts.Explained():
		return "the hosts were faster too"
	case moved:
		return c.earlierSlowPeriod(t)
	}
	return ""
}

// hostsGain is the logarithm of how much faster the hosts are shown to have become.
func (c *comparison) hostsGain(t *rowTest) float64 {
	if len(t.Logs.Turns) > 0 {
		return 0
	}
	return series.HostsGain(t.row.Base.Samples, t.row.New.Samples, statistics.FamilyAlpha/float64(c.rows))
}

// hostsMayHide reports whether the hosts became faster, and the row may have gained less than they did by the
// threshold. That is how a regression looks on a faster host.
func (c *comparison) hostsMayHide(t *rowTest) bool {
	gain := c.hostsGain(t)
	if hosts := t.row.Hosts; hosts.Explained() && t.Slowdown < 0 { // the row bears the probe out, so all of its gain counts
		gain = max(gain, -math.Log1p(hosts.Change))
	}
	return gain > 0 && !t.IntervalBelow(c.threshold-gain)
}

// tooCoarse finds a difference that is no more than the step between the values that a figure can take.
func (c *comparison) tooCoarse(t *rowTest) string {
	const digit = 0.01 // of OSU, perftest and nccl-tests
	row := &t.row
	switch gap := math.Abs(*row.New.Value - *row.Base.Value); {
	case gap < digit*1.001 && statistics.RoundedTo(digit, t.figures):
		return "the sides differ only in the last digit printed, which rounding alone can cause"
	case gap < row.Base.Samples[0].Tick*1.1 && t.mean != nil && !row.HigherIsBetter && !c.reaches(math.Copysign(1, t.Slowdown)*t.mean.Slowdown):
		return "the sides differ by one tick of the clock, and their means by less than the threshold"
	}
	return ""
}

// slowPeriodAlpha is the significance level against independent launches making such a run by chance.
const slowPeriodAlpha = 0.02

// earlierSlowPeriod finds a run of the baseline's launches that were like the new ones, and that ended. A machine
// that has such periods can put all the new launches into one. A run that has not ended is a change that still holds.
func (c *comparison) earlierSlowPeriod(t *rowTest) string {
	way := math.Copysign(1, t.Slowdown)
	limit := way*t.New.Centre - min(c.threshold, way*t.Slowdown/2)
	history, slow, longest := t.Logs.Base, 0, 0
	for start, run := range list.RunsWhere(history, func(value float64) bool { return way*value >= limit }) {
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
