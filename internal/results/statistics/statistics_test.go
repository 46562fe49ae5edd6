package statistics

import (
	"math"
	"testing"
)

// The chance of ever reaching a level is summed exactly, over all the ways that 2,000 tosses can fall.
func TestTheSignTestSurvivesEveryLook(t *testing.T) {
	for _, level := range []float64{0.005, 0.01} {
		chances, stopped := []float64{1}, 0.0
		for n := 1; n <= 2000; n++ {
			chances = append(chances, 0)
			for heads := len(chances) - 1; heads > 0; heads-- {
				chances[heads] = (chances[heads] + chances[heads-1]) / 2
			}
			chances[0] /= 2
			if heads := len(chances) - 1; SignTest(heads, n) <= level {
				chances, stopped = chances[:heads], stopped+chances[heads]
			}
		}
		if stopped > level || stopped < level/3 {
			t.Errorf("a fair coin reaches %g with a chance of %g", level, stopped)
		}
	}
}

func TestTheRankTestIsExact(t *testing.T) {
	// Of the 252 ways to interleave 5 and 5, 4 have at most 2 inversions and 1 has none.
	if got := orderings(5, 5, 2); got != 4 {
		t.Errorf("got %v orderings", got)
	}
	if got := math.Exp(logPValue(5, 5, 12.5)); math.Abs(got-2.0/252) > 1e-12 {
		t.Errorf("got the chance %v", got)
	}
}

func TestTendsHigher(t *testing.T) {
	for name, c := range map[string]struct {
		low, high []float64
		want      bool
	}{
		"all higher":      {[]float64{1}, []float64{2}, true},
		"all equal":       {[]float64{1, 1, 1}, []float64{1, 1, 1}, false},
		"all lower":       {[]float64{4, 5, 6}, []float64{1, 2, 3}, false},
		"few, with a tie": {[]float64{1, 2}, []float64{2, 3}, false},
		"many overlap":    {[]float64{1, 2, 3, 4, 5, 7}, []float64{6, 8, 9, 10, 11, 12}, true},
		"none":            {nil, []float64{1}, false},
	} {
		if got := TendsHigher(c.low, c.high); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
