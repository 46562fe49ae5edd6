package statistics

import "math"

// CutTolerance is by how many launches noise may misplace a step.
const CutTolerance = 2

// Change is a step, a ramp or a slow period.
type Change struct {
	// First and Last are the indices of its ends. For a step they are the far ends of the levels on
	// either side, and Cut is the first index after it.
	First, Last, Cut int
	Before, After    float64
}

// Rises reports whether the value goes up.
func (c Change) Rises() bool { return c.After > c.Before }

// jump is the gap between piece k and the one before it, and whether that is a shift.
func (t Trend) jump(k int) (before, after float64, shift bool) {
	left, right := t.pieces[k-1], t.pieces[k]
	x := float64(right.start) - 0.5
	before, after = left.at(x), right.at(x)
	minJump := t.Threshold
	if left.slope != 0 || right.slope != 0 {
		// Where a ramp bends, the ends of two lines miss each other by chance.
		chance := 4.5 * math.Sqrt(t.variance*(left.leverage(x)+right.leverage(x)))
		minJump = max(minJump, chance+2*max(math.Abs(left.slope), math.Abs(right.slope)))
	}
	return before, after, math.Abs(after-before) >= minJump
}

// Steps lists the abrupt changes.
func (t Trend) Steps() (steps []Change) {
	first := 0
	for k := 1; k < len(t.pieces); k++ {
		if before, after, shift := t.jump(k); shift {
			cut := t.pieces[k].start
			if len(steps) > 0 {
				steps[len(steps)-1].Last = cut - 1
			}
			steps = append(steps, Change{first, t.pieces[len(t.pieces)-1].end - 1, cut, before, after})
			first = cut
		}
	}
	return steps
}

// Ramps adds up the slopes and the small jumps that go one way, so that steps which each stay under
// the threshold do not go unseen for ever. A shift on the way ends the ramp.
func (t Trend) Ramps() (ramps []Change) {
	var run *Change
	end := func() {
		if run != nil && math.Abs(run.After-run.Before) >= t.Threshold {
			ramps = append(ramps, *run)
		}
		run = nil
	}
	extend := func(first, last int, before, after float64) {
		if run != nil && run.Rises() != (after > before) {
			end()
		}
		if run == nil {
			run = &Change{First: first, Before: before}
		}
		run.Last, run.After = last, after
	}
	for k, p := range t.pieces {
		if k > 0 {
			switch before, after, shift := t.jump(k); {
			case shift:
				end()
			case p.slope == 0 && t.pieces[k-1].slope == 0:
				extend(p.start-1, p.start, before, after)
			case p.slope == 0 && run != nil:
				run.After = after // a flat piece knows the level better than the end of a line does
			}
		}
		if p.slope != 0 {
			before := p.at(float64(p.start))
			if k > 0 && t.pieces[k-1].slope == 0 {
				if level, _, shift := t.jump(k); !shift {
					before = level
				}
			}
			extend(p.start, p.end-1, before, p.at(float64(p.end-1)))
		}
	}
	end()
	return ramps
}
