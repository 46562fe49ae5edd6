package compare

import "math"

const (
	// mostLaunches a side is the most that is ever advised.
	mostLaunches = 100_000
	// powerMargin, in standard errors, makes the advice suffice about four times in five.
	powerMargin = 0.84
)

// advise finds how many more launches would settle a row if its change and its spread stay as they are.
// The smaller side grows first, since a launch tells most there.
func (c *comparison) advise(t *rowTest) *Launches {
	base, fresh := t.base, t.fresh
	haveBase, haveNew := len(base.logs), len(fresh.logs)
	target := min(haveBase, haveNew) + 1
	if t.row.P == nil {
		target = 5 // nothing is known of the spread yet
	}
	if spikes := len(t.spikes); spikes > trimmed(haveNew) && 2*spikes < haveNew {
		// A spike stops mattering once there are enough launches to trim it.
		fresh = summarise(fresh.logs, spikes)
		for target <= haveNew || trimmed(target) < spikes {
			target++
		}
	}
	for ; target <= mostLaunches; target += 1 + target/8 {
		m, n := max(haveBase, target), max(haveNew, target)
		if c.wouldSettle(base, fresh, t.floor, m, n) {
			return &Launches{m - haveBase, n - haveNew}
		}
	}
	t.row.Notes = append(t.row.Notes, "too close to the threshold for any likely number of launches to settle")
	return nil
}

// wouldSettle reports whether m launches of the baseline and n new ones would give a verdict.
func (c *comparison) wouldSettle(base, fresh sample, floor float64, m, n int) bool {
	// The variances were found at the present share of trimming, so they go with that share.
	kept := func(s sample, launches int) int {
		if s.kept < 2 {
			return launches
		}
		return launches * s.kept / len(s.logs)
	}
	e := estimateWith(base, fresh, floor, kept(base, m), kept(fresh, n))
	spare := powerMargin * e.stdErr
	if !c.reaches(e.slowdown) {
		enough := !c.reaches(-e.slowdown) || c.modes.ruledOut(split{fast: n, slow: m})
		return enough && e.pValue(c.threshold-e.slowdown-spare) <= 0.05
	}
	if e.pValue(e.slowdown-spare)*float64(c.rows) > familyAlpha {
		return false
	}
	now := splitOf(base, fresh)
	scale := func(misplaced, from, to int) int { return int(math.Round(float64(misplaced*to) / float64(from))) }
	return c.modes.ruledOutAlone(split{m, scale(now.fastMisplaced, now.fast, m), n, scale(now.slowMisplaced, now.slow, n)}, c.rows)
}
