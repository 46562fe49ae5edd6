package compare

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
)

// inOrder dates the launches as the letters say: a is the baseline's next, and b the new side's.
func inOrder(order string, base, fresh []*series.Launch) {
	for i, letter := range order {
		side := map[rune]*[]*series.Launch{'a': &base, 'b': &fresh}[letter]
		(*side)[0].Time, *side = time.Unix(int64(i), 0), (*side)[1:]
	}
}

func scaled(factor float64, times ...float64) (all []float64) {
	for _, us := range times {
		all = append(all, us*factor)
	}
	return all
}

var drifting = []float64{20, 23, 27, 31, 36, 30, 25, 41}

func TestTurnsArePairs(t *testing.T) {
	for _, c := range []struct {
		order string
		turns int
	}{{"abbaabbaabbaabba", 8}, {"abababababababab", 8}, {"aaaaaaaabbbbbbbb", 0}, {"aabbbbaaaabbbbaa", 0}} {
		for factor, exit := range map[float64]int{1: 0, 1.1: 3} {
			base, fresh := latencies(drifting...), latencies(scaled(factor, drifting...)...)
			inOrder(c.order, base, fresh)
			r := against(base, fresh)
			if c.turns == 0 {
				exit = 4
			}
			expect(t, r, exit)
			if row := r.Rows[0]; row.Turns != c.turns || math.Abs(*row.New.Value / *row.Base.Value - 1 - *row.Change) > 1e-9 {
				t.Errorf("%s: %+v", c.order, row)
			}
		}
	}
}

func TestALostLaunchCostsOnlyItsTurn(t *testing.T) {
	for lost := range drifting {
		base, fresh := latencies(drifting...), latencies(scaled(1.1, drifting...)...)
		inOrder("abbaabbaabbaabba", base, fresh)
		if row := against(slices.Delete(base, lost, lost+1), fresh).Rows[0]; row.Turns != 7 {
			t.Errorf("without launch %d: %+v", lost, row)
		}
	}
}

func TestTurnsStopEarlyOnlyOnClearEvidence(t *testing.T) {
	for _, slowdown := range []float64{0, 0.3} {
		if r, turns := simulate(shape{"quiet", normal(0.005), normal(0.005)}, 1).takeTurns(40, 3, slowdown, true); !r.Settled() || turns < 9 || turns > 14 {
			t.Errorf("%s after %d turns", r.Summary, turns)
		}
	}
	if r, _ := simulate(shape{"wild", normal(0.5), normal(0.01)}, 1).takeTurns(20, 1, 0, true); r.Settled() {
		t.Error(r.Summary)
	}
	if r := against(latencies(slices.Repeat(near25, 9)...), latencies(slices.Repeat(near25, 9)...)); r.Settled() {
		t.Error("sides that took no turns are settled")
	}
}

func TestNeighboursSettleARowButHideNoRegression(t *testing.T) {
	sweep := func(odd float64) (launches []*series.Launch) {
		for _, wobble := range []float64{-0.04, -0.03, -0.03, -0.01, 0, 0, 0.01, 0.03, 0.03, 0.04} {
			launches = append(launches, launchOf(results.HalfRoundTrip, 25, 25, 25*odd*(1+wobble), 25, 25))
		}
		return launches
	}
	expect(t, against(sweep(1), sweep(1.015)), 0, "16 bytes: judged together with the neighbouring sizes")
	expect(t, against(sweep(1), sweep(1.045)), 4, "the smallest slowdown that could have been seen is")
	expect(t, against(sweep(1), sweep(1.1)), 3, "16 bytes: time +10.0%")
}

func TestTheDetectableSlowdownIsJustDetected(t *testing.T) {
	noisy := []float64{20, 22, 23, 24, 25, 25, 26, 27, 29, 31}
	r := against(latencies(noisy...), latencies(noisy...))
	least := *r.Findings[0].Detectable
	expect(t, against(latencies(noisy...), latencies(scaled(1.001+least, noisy...)...)), 3)
	expect(t, against(latencies(noisy...), latencies(scaled(1+0.9*least, noisy...)...)), 4)
	expect(t, against(latencies(25, 26, 24), latencies(50, 51, 50)), 4, "no slowdown could have been seen")
}

func TestAThirdOfTheTurnsTwiceAsSlowIsNoPass(t *testing.T) {
	third := func(slow int) []*series.Launch {
		times := slices.Repeat([]float64{25.003}, 90)
		for i := slow; i < len(times); i += 3 {
			times[i] *= 2
		}
		return latencies(times...)
	}
	for baseToo, passes := range map[int]bool{1: true, 90: false} {
		base, fresh := third(baseToo), third(0)
		inOrder(strings.Repeat("abba", 45), base, fresh)
		if r := against(base, fresh); (r.ExitCode() == 0) != passes {
			t.Errorf("with the baseline's slow launches from %d: %s", baseToo, r.Summary)
		}
	}
}
