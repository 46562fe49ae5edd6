package compare

import (
	"fmt"
	"math"

	"github.com/ginbench/ginbench/internal/results/series"
)

// These are reasons to distrust a difference that more launches like these would not remove.

// tooCoarse finds a difference that is no more than the step between the values that a figure can take.
func (c *comparison) tooCoarse(t *rowTest) string {
	const digit = 0.01 // of OSU, perftest and nccl-tests
	row := &t.row
	switch gap := math.Abs(*row.New.Value - *row.Base.Value); {
	case gap < digit*1.001 && roundedTo(digit, t.values[0]) && roundedTo(digit, t.values[1]):
		return "the sides differ only in the last digit printed, which rounding alone can cause"
	case gap < t.readings[0][0].point.Tick*1.1 && row.Statistic != series.Mean && !row.HigherIsBetter && !c.meansAgree(t):
		return "the sides differ by one tick of the clock, and their means by less than the threshold"
	}
	return ""
}

func (c *comparison) meansAgree(t *rowTest) bool {
	var centres [2]float64
	for side, readings := range t.readings {
		means, _ := (&Row{Statistic: series.Mean}).figures(readings, "")
		centres[side] = newSample(means, 1).centre
	}
	return c.reaches(math.Copysign(1, t.estimate.slowdown) * (centres[1] - centres[0]))
}

const (
	shortestSlowPeriod = 3
	// slowPeriodAlpha is the significance level against independent launches making such a run by chance.
	slowPeriodAlpha = 0.02
)

// earlierSlowPeriod finds a run of the baseline's launches that were like the new ones, and that ended. A machine
// that has such periods can put all the new launches into one. A run that has not ended is a change that still holds.
func (c *comparison) earlierSlowPeriod(t *rowTest) string {
	way := math.Copysign(1, t.estimate.slowdown)
	least := way*t.fresh.centre - min(c.threshold, way*t.estimate.slowdown/2)
	history, alike, run, longest := t.values[0], 0, 0, 0
	for _, value := range history {
		if way*t.sign*math.Log(value) >= least {
			alike, run = alike+1, run+1
		} else {
			longest, run = max(longest, run), 0
		}
	}
	chance := float64(len(history) - longest + 1)
	for i := range longest {
		chance *= float64(alike-i) / float64(len(history)-i)
	}
	if longest < shortestSlowPeriod || chance > slowPeriodAlpha {
		return ""
	}
	return fmt.Sprintf("the baseline had a slow period like this, of %d launches in a row; launch at other times, or use --turns", longest)
}
