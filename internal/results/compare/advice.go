package compare

import (
	"math"

	"github.com/ginbench/ginbench/internal/results/statistics"
)

const (
	// maxLaunches a side is the most that is ever advised.
	maxLaunches = 100_000
	// powerMargin, in standard errors, makes the advice suffice about four times in five.
	powerMargin = 0.84
	// maxDetectable is a logarithm: beyond a thousandfold, a row is blind.
	maxDetectable = 7
)

// detectable is the smallest slowdown, as a share of the time, that would have been a regression with this spread.
func (c *comparison) detectable(t *rowTest, tries int) *float64 {
	if t.row.P == nil {
		return nil
	}
	for slowdown := max(c.threshold, t.Critical(statistics.FamilyAlpha/float64(c.rows))); slowdown < maxDetectable; slowdown *= 1.05 {
		s := t.SplitAt(slowdown)
		if s.Separated(tries) {
			share := math.Expm1(slowdown)
			return &share
		}
		if s.Complete() {
			break
		}
	}
	return nil
}

// advise finds how many more launches would settle a row if its change and its spread stay as they are.
// The smaller side grows first, since a launch tells most there.
func (c *comparison) advise(t *rowTest) *Launches {
	f := t.Contrast
	haveBase, haveNew := len(f.Base.Sorted), len(f.New.Sorted)
	target := min(haveBase, haveNew) + 1
	if t.row.P == nil {
		target = 5 // nothing is known of the spread yet
	}
	if spikes := len(t.spikes); !f.Paired && spikes > statistics.Trimmed(haveNew) && 2*spikes < haveNew {
		// A spike stops mattering once there are enough launches to trim it.
		f.New = statistics.Trim(f.New.Sorted, spikes)
		for target <= haveNew || statistics.Trimmed(target) < spikes {
			target++
		}
	}
	for ; target <= maxLaunches; target += 1 + target/8 {
		m, n := max(haveBase, target), max(haveNew, target)
		if c.wouldSettle(&f, m, n) {
			return &Launches{m - haveBase, n - haveNew}
		}
	}
	return nil
}

// wouldSettle reports whether m launches of the baseline and n new ones would give a verdict.
func (c *comparison) wouldSettle(f *statistics.Contrast, m, n int) bool {
	e := f.Projected(m, n)
	if f.Paired {
		m = 0 // a split of turns has only one side
	}
	spare := powerMargin * e.StdErr
	if !c.reaches(e.Slowdown) {
		enough := !c.reaches(-e.Slowdown) || statistics.Split{Fast: m, Slow: n}.Separated(1)
		return enough && e.PValue(c.threshold-e.Slowdown-spare) <= 0.05
	}
	if e.PValue(e.Slowdown-spare)*float64(c.rows) > statistics.FamilyAlpha {
		return false
	}
	return f.SplitAt(e.Slowdown).Scaled(m, n).Separated(c.rows)
}
