package compare

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// A launch often lands in one of two modes, by the cores or the memory that it is given. A few launches
// can all land in the same one, and then look precise to any t test.
const (
	// enoughForT is the number of launches a side from which the t test copes with modes by itself.
	enoughForT = 10
	// completeSplitAlpha is the significance level for sides that do not overlap at all.
	completeSplitAlpha = 0.01
	// partialSplitAlpha is lower, since there are several ways to separate them with a launch or two misplaced.
	partialSplitAlpha = 0.002
)

// split counts the launches of the faster and the slower side, and those of each that lie nearer to the
// other side's centre than to their own.
type split struct {
	fast, fastMisplaced, slow, slowMisplaced int
}

func splitOf(base, fresh sample) split {
	fast, slow := base, fresh
	if fast.centre > slow.centre {
		fast, slow = slow, fast
	}
	cut := (fast.centre + slow.centre) / 2
	return split{len(fast.logs), fast.above(cut), len(slow.logs), len(slow.logs) - slow.above(cut)}
}

func (s split) complete() bool { return s.fastMisplaced+s.slowMisplaced == 0 }

// splitChances remembers the chance of each split, since the rows of a sweep share a few.
type splitChances map[split]float64

// of gives the chance that unchanged launches from two modes would separate the sides so well. It takes the
// mixing weight that makes this likeliest.
func (known splitChances) of(s split) float64 {
	if s.complete() {
		p := float64(s.slow) / float64(s.fast+s.slow)
		return math.Pow(p, float64(s.slow)) * math.Pow(1-p, float64(s.fast))
	}
	chance, found := known[s]
	if !found {
		for logOdds := -10.0; logOdds <= 10; logOdds += 0.125 {
			p := 1 / (1 + math.Exp(-logOdds))
			fast, slow := distuv.Binomial{N: float64(s.fast), P: p}, distuv.Binomial{N: float64(s.slow), P: 1 - p}
			chance = max(chance, fast.CDF(float64(s.fastMisplaced))*slow.CDF(float64(s.slowMisplaced)))
		}
		known[s] = chance
	}
	return chance
}

// ruledOut reports whether modes are too unlikely a cause of the split.
func (known splitChances) ruledOut(s split) bool {
	return min(s.fast, s.slow) >= enoughForT || known.of(s) <= s.alpha()
}

// ruledOutAlone is for a row that no adjacent size agrees with. Where rows have spikes or modes of their
// own, each is another try at a partial split, or at any split of one or two launches.
func (known splitChances) ruledOutAlone(s split, rows int) bool {
	if fewest := min(s.fast, s.slow); fewest >= 2*enoughForT || fewest > 2 && s.complete() {
		return known.ruledOut(s)
	}
	return known.of(s)*float64(rows) <= s.alpha()
}

func (s split) alpha() float64 {
	if s.complete() {
		return completeSplitAlpha
	}
	return partialSplitAlpha
}
