package compare

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// A launch often lands in one of two humps, by the cores or the memory that it is given. A few launches
// can all land in the same one, and then look precise to any t test.
const (
	// enoughForT is the number of launches a side from which the t test copes with humps by itself.
	enoughForT = 10
	// cleanSplitRisk is the most that humps alone may part the sides completely.
	cleanSplitRisk = 0.01
	// raggedSplitRisk is lower, since there are several ways to part them with a launch or two astray.
	raggedSplitRisk = 0.002
)

// split counts the launches of the faster and the slower side, and those of each that lie nearer to the
// other side's centre than to their own.
type split struct {
	fast, fastAstray, slow, slowAstray int
}

func splitOf(base, fresh sample) split {
	fast, slow := base, fresh
	if fast.centre > slow.centre {
		fast, slow = slow, fast
	}
	cut := (fast.centre + slow.centre) / 2
	return split{len(fast.logs), fast.above(cut), len(slow.logs), len(slow.logs) - slow.above(cut)}
}

func (s split) clean() bool { return s.fastAstray+s.slowAstray == 0 }

// humpChances remembers the chance of each split, since the rows of a sweep share a few.
type humpChances map[split]float64

// of gives the chance that two humps alone part the sides so well, at the humps' worst weights.
func (known humpChances) of(s split) float64 {
	if s.clean() {
		p := float64(s.slow) / float64(s.fast+s.slow)
		return math.Pow(p, float64(s.slow)) * math.Pow(1-p, float64(s.fast))
	}
	chance, found := known[s]
	if !found {
		for logOdds := -10.0; logOdds <= 10; logOdds += 0.125 {
			p := 1 / (1 + math.Exp(-logOdds))
			fast, slow := distuv.Binomial{N: float64(s.fast), P: p}, distuv.Binomial{N: float64(s.slow), P: 1 - p}
			chance = max(chance, fast.CDF(float64(s.fastAstray))*slow.CDF(float64(s.slowAstray)))
		}
		known[s] = chance
	}
	return chance
}

// ruledOut reports whether humps are too unlikely a cause of the split.
func (known humpChances) ruledOut(s split) bool {
	return min(s.fast, s.slow) >= enoughForT || known.of(s) <= s.risk()
}

// ruledOutAlone is for a row that no adjacent size agrees with. Where rows have spikes or humps of their
// own, each is another try at a ragged split, or at any split of one or two launches.
func (known humpChances) ruledOutAlone(s split, rows int) bool {
	if fewest := min(s.fast, s.slow); fewest >= 2*enoughForT || fewest > 2 && s.clean() {
		return known.ruledOut(s)
	}
	return known.of(s)*float64(rows) <= s.risk()
}

func (s split) risk() float64 {
	if s.clean() {
		return cleanSplitRisk
	}
	return raggedSplitRisk
}
