package history

import "math"

// rowChange is a step or a ramp in one row.
type rowChange struct {
	row int // in Result.Rows
	// For a ramp, these are its first and last samples. For a step, they are the ends of the levels on
	// either side, and cut is the first sample after it.
	first, last, cut int
	before, after    float64 // logarithms
}

func (m rowChange) rises() bool { return m.after > m.before }

// jump is the gap between piece k and the one before it, and whether that is a shift.
func (c trend) jump(k int, least float64) (before, after float64, shift bool) {
	left, right := c.pieces[k-1], c.pieces[k]
	x := float64(right.start) - 0.5
	before, after = left.at(x), right.at(x)
	if left.slope != 0 || right.slope != 0 {
		// Where a ramp bends, the ends of two lines miss each other by chance.
		chance := 4.5 * math.Sqrt(c.variance*(left.leverage(x)+right.leverage(x)))
		least = max(least, chance+2*max(math.Abs(left.slope), math.Abs(right.slope)))
	}
	return before, after, math.Abs(after-before) >= least
}

func (c trend) steps(row int, least float64) (steps []rowChange) {
	first := 0
	for k := 1; k < len(c.pieces); k++ {
		if before, after, shift := c.jump(k, least); shift {
			cut := c.pieces[k].start
			if len(steps) > 0 {
				steps[len(steps)-1].last = cut - 1
			}
			steps = append(steps, rowChange{row, first, c.pieces[len(c.pieces)-1].end - 1, cut, before, after})
			first = cut
		}
	}
	return steps
}

// ramps adds up the slopes and the small jumps that go one way, so that steps which each stay under
// the threshold do not go unseen for ever. A shift on the way ends the ramp.
func (c trend) ramps(row int, least float64) (ramps []rowChange) {
	var run *rowChange
	end := func() {
		if run != nil && math.Abs(run.after-run.before) >= least {
			ramps = append(ramps, *run)
		}
		run = nil
	}
	extend := func(first, last int, before, after float64) {
		if run != nil && run.rises() != (after > before) {
			end()
		}
		if run == nil {
			run = &rowChange{row: row, first: first, before: before}
		}
		run.last, run.after = last, after
	}
	for k, p := range c.pieces {
		if k > 0 {
			switch before, after, shift := c.jump(k, least); {
			case shift:
				end()
			case p.slope == 0 && c.pieces[k-1].slope == 0:
				extend(p.start-1, p.start, before, after)
			case p.slope == 0 && run != nil:
				run.after = after // a flat piece knows the level better than the end of a line does
			}
		}
		if p.slope != 0 {
			before := p.at(float64(p.start))
			if k > 0 && c.pieces[k-1].slope == 0 {
				if level, _, shift := c.jump(k, least); !shift {
					before = level
				}
			}
			extend(p.start, p.end-1, before, p.at(float64(p.end-1)))
		}
	}
	end()
	return ramps
}
