package statistics

import (
	"math"
)

// MinSegment is the fewest launches that make a level. Fewer are a spike, however far out.
const MinSegment = 3

// scan returns the bounds of the segments of y within which a rank test finds no change, from 0 to
// len(y). It is circular binary segmentation: a window is tested against the rest of its segment, so
// that a step which is later undone does not cancel out.
func scan(y []float64, level float64) []int {
	s := scanner{y: y, level: level, spare: make([]int, len(y)), bounds: []int{0}}
	s.divide(0, Ascending(y))
	return s.bounds
}

type scanner struct {
	y      []float64
	level  float64
	spare  []int
	bounds []int
}

// divide takes a segment as its start and its indices in the order of their values.
func (s *scanner) divide(start int, order []int) {
	n := len(order)
	from, to, found := mostSignificant(rankSums(s.y, start, order), s.level)
	if !found {
		s.bounds = append(s.bounds, start+n)
		return
	}
	next := [3]int{0, from, to}
	for _, i := range order {
		part := 0
		if i-start >= to {
			part = 2
		} else if i-start >= from {
			part = 1
		}
		s.spare[next[part]] = i
		next[part]++
	}
	copy(order, s.spare)
	for _, part := range [][2]int{{0, from}, {from, to}, {to, n}} {
		if part[0] < part[1] {
			s.divide(start+part[0], order[part[0]:part[1]])
		}
	}
}

// mostSignificant returns the window whose ranks are least likely by chance, if that is below the level.
func mostSignificant(sums []float64, level float64) (from, to int, found bool) {
	n := len(sums) - 1
	best := math.Log(level)
	try := func(a, b int, tests float64) {
		if chance := logPValue(b-a, n-(b-a), math.Abs(sums[b]-sums[a])) + math.Log(tests); chance < best {
			best, from, to, found = chance, a, b, true
		}
	}
	// Among windows of like width the largest score is the least likely, so few need their chance worked out.
	wider := func(width int) int { return width + 1 + width/6 }
	for width := MinSegment; width <= n-MinSegment; width = wider(width) {
		if width <= n/2 {
			cut, top := width, 0.0
			for w := width; w < wider(width) && w <= n/2; w++ {
				for _, k := range [2]int{w, n - w} {
					if score := sums[k] * sums[k] / float64(w*(n-w)); score > top {
						cut, top = k, score
					}
				}
			}
			try(0, cut, cutTests(n))
		}
		if width <= n-2*MinSegment {
			at, top := MinSegment, 0.0
			for a := MinSegment; a+width <= n-MinSegment; a++ {
				if score := math.Abs(sums[a+width] - sums[a]); score > top {
					at, top = a, score
				}
			}
			try(at, at+width, windowTests(n))
		}
	}
	return from, to, found
}

// cutTests and windowTests are how many independent tests the overlapping ones amount to. The
// simulations of package history hold them to the promised rate of false alarms.
func cutTests(n int) float64    { return min(float64(n)/2, 12*math.Log(float64(n))) }
func windowTests(n int) float64 { return float64(n) * min(float64(n)/4, 20) }

// LaunchesNeeded is the shortest series in which a clean step halfway reaches the level.
func LaunchesNeeded(level float64) int {
	for n := 2 * MinSegment; ; n++ {
		if a, b := n/2, n-n/2; logPValue(a, b, float64(a*b)/2)+math.Log(cutTests(n)) < math.Log(level) {
			return n
		}
	}
}
