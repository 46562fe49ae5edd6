package history

import (
	"cmp"
	"math"
	"slices"
)

// minSegment is the fewest launches that make a level. Fewer are a spike, however far out.
const minSegment = 3

// scan returns the bounds of the segments of y within which a rank test finds no change, from 0 to
// len(y). It is circular binary segmentation: a window is tested against the rest of its segment, so
// that a step which is later undone does not cancel out.
func scan(y []float64, level float64) []int {
	order := make([]int, len(y))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(y[a], y[b]) })
	s := scanner{y: y, level: level, sums: make([]float64, len(y)+1), spare: make([]int, len(y)), bounds: []int{0}}
	s.divide(0, order)
	return s.bounds
}

type scanner struct {
	y      []float64
	level  float64
	sums   []float64 // running sums of the centred ranks of the segment in hand
	spare  []int
	bounds []int
}

// divide takes a segment as its start and its indices in the order of their values.
func (s *scanner) divide(start int, order []int) {
	n := len(order)
	from, to, found := mostSignificant(s.rank(start, order), s.level)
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

// rank gives equal values their mean rank, which can only make the test more cautious.
func (s *scanner) rank(start int, order []int) []float64 {
	n := len(order)
	sums := s.sums[:n+1]
	for low, high := 0, 0; low < n; low = high {
		for high < n && s.y[order[high]] == s.y[order[low]] {
			high++
		}
		for _, i := range order[low:high] {
			sums[i-start+1] = float64(low+high-n) / 2
		}
	}
	for i := range n {
		sums[i+1] += sums[i]
	}
	return sums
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
	for width := minSegment; width <= n-minSegment; width = wider(width) {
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
		if width <= n-2*minSegment {
			at, top := minSegment, 0.0
			for a := minSegment; a+width <= n-minSegment; a++ {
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
// simulations in quality_test.go hold them to the promised rate of false alarms.
func cutTests(n int) float64    { return min(float64(n)/2, 12*math.Log(float64(n))) }
func windowTests(n int) float64 { return float64(n) * min(float64(n)/4, 20) }

// launchesNeeded is the shortest series in which a clean step halfway reaches the level.
func launchesNeeded(level float64) int {
	for n := 2 * minSegment; ; n++ {
		if a, b := n/2, n-n/2; logPValue(a, b, float64(a*b)/2)+math.Log(cutTests(n)) < math.Log(level) {
			return n
		}
	}
}

// logPValue is the logarithm of the two-sided p-value of the Mann-Whitney test, for groups of m and n
// whose statistic is excess away from its mean. The normal approximation alone would never let a few
// launches count, however far out they lie.
func logPValue(m, n int, excess float64) float64 {
	m, n = min(m, n), max(m, n)
	pairs := float64(m) * float64(n)
	z := excess / math.Sqrt(pairs*float64(m+n+1)/12)
	normal := -z * z / 2
	if z < 30 { // beyond which Erfc underflows
		normal = math.Log(math.Erfc(z / math.Sqrt2))
	}
	if z < 2.5 || m > 40 {
		return normal
	}
	inversions := int(math.Ceil(pairs/2 - excess))
	each := math.Ln2 + logFactorial(m) + logFactorial(n) - logFactorial(m+n)
	if inversions > 400 { // a bound on the count, which is tight for a small group
		return min(normal, each+float64(m)*math.Log(float64(inversions+m*(m+1)/2))-2*logFactorial(m))
	}
	return each + math.Log(orderings(m, n, inversions))
}

// orderings counts the ways to interleave m and n values with at most so many inversions, from the
// coefficients of the Gaussian binomial.
func orderings(m, n, inversions int) (total float64) {
	ways := make([]float64, inversions+1)
	ways[0] = 1
	for i := 1; i <= m; i++ {
		for u := inversions; u >= n+i; u-- {
			ways[u] -= ways[u-n-i]
		}
		for u := i; u <= inversions; u++ {
			ways[u] += ways[u-i]
		}
	}
	for _, count := range ways {
		total += count
	}
	return total
}

func logFactorial(n int) float64 {
	value, _ := math.Lgamma(float64(n + 1))
	return value
}
