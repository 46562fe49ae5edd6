package statistics

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/ginbench/ginbench/internal/results/list"
)

// Turn has the indices of a launch of the baseline and of a new one that belong together.
type Turn struct{ Base, New int }

func (o Observations) difference(t Turn) float64 { return o.New[t.New] - o.Base[t.Base] }

// differences has one for each turn, ascending.
func (o Observations) differences() []float64 {
	all := list.Map(o.Turns, o.difference)
	slices.Sort(all)
	return all
}

// trimTurns keeps about 2√n of n ascending differences. If half of the launches land in a slow mode, a quarter of
// the differences lie far out at each end, so the estimate has to approach the median.
//
// Chance fills both ends alike. If one end is much fuller, many launches of one side have changed, which the median
// would hide, so then only the usual fifth is trimmed.
func trimTurns(differences []float64) Sample {
	n := len(differences)
	usual := Trim(differences, Trimmed(n))
	narrow := Trim(differences, max(Trimmed(n), int(float64(n)/2-math.Sqrt(float64(n)))))
	gap := math.Abs(usual.Centre - narrow.Centre)
	slower, faster := narrow.Above(narrow.Centre+gap), n-narrow.Above(narrow.Centre-gap)
	if SignTest(max(slower, faster), slower+faster) <= FamilyAlpha {
		return usual
	}
	return narrow
}

// Centres gives each side's level. Paired sides are averaged over the turns that the trimming keeps, so that their
// levels differ by the estimate.
func (c *Contrast) Centres() (base, fresh float64) {
	if !c.Paired {
		return c.Base.Centre, c.New.Centre
	}
	o := c.Logs
	turns, trim := slices.Clone(o.Turns), (len(o.Turns)-c.Differences.kept)/2
	slices.SortStableFunc(turns, func(a, b Turn) int { return cmp.Compare(o.difference(a), o.difference(b)) })
	turns = turns[trim : len(turns)-trim]
	for _, t := range turns {
		base += o.Base[t.Base]
		fresh += o.New[t.New]
	}
	return base / float64(len(turns)), fresh / float64(len(turns))
}

// SignTest gives a p-value for so many heads in n tosses of a fair coin, which holds however often it is looked at.
// It is the reciprocal of the likelihood ratio, averaged over chances of heads from 1/2 to 1. That ratio is a
// martingale, so by Ville's inequality it ever reaches 1/p with a probability of at most p.
func SignTest(heads, n int) float64 {
	if 2*heads <= n {
		return 1
	}
	a, b := float64(heads+1), float64(n-heads+1)
	return min(1, math.Exp(-float64(n+1)*math.Ln2-mathext.Lbeta(a, b))/mathext.RegIncBeta(b, a, 0.5))
}

// MedianInterval is the confidence interval of the sign test, which misses the median with a chance of at most alpha.
// It is not known if the values are too few for that.
func MedianInterval(values []float64, alpha float64) (low, high float64, known bool) {
	outside, heads := -1, distuv.Binomial{N: float64(len(values)), P: 0.5} // how many values may lie beyond each end
	for 2*heads.CDF(float64(outside+1)) <= alpha {
		outside++
	}
	if outside < 0 {
		return 0, 0, false
	}
	sorted := slices.Sorted(slices.Values(values))
	return sorted[outside], sorted[len(sorted)-1-outside], true
}
