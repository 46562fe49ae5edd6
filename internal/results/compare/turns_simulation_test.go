package compare

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

// wandering stays in a mode for ten launches on average, as a guest does whose cores are moved.
func wandering(apart float64, within noise) noise {
	slow := false
	return func(r *rand.Rand) float64 {
		if r.Float64() < 0.1 {
			slow = !slow
		}
		return math.Log1p(apart*oneIf(slow)) + within(r)
	}
}

func turnShapes() []shape {
	return []shape{twoPercent[0], {"t3, 10%", t3(0.0866), t3(0.05)}, twoModes(0.3, 0.5), twoModes(3, 0.15),
		{"modes 30% apart that last 10 launches, t3 2%", wandering(0.3, t3(0.0173)), t3(0.01)}}
}

// takeTurns launches as --turns does. With auto it looks after every turn, and stops once the result is settled.
func (s *simulator) takeTurns(most, sizes int, slowdown float64, auto bool) (r *Result, turns int) {
	var sides [2][]*series.Launch
	for turns = 1; ; turns++ {
		for i, side := range [2]int{1 - turns%2, turns % 2} {
			l := &series.Launch{Status: results.OK, Time: time.Unix(int64(2*turns+i), 0), Points: slices.Clone(sweepPoints[:sizes])}
			shared := s.shared(s.random)
			for size := range l.Points {
				s.set(&l.Points[size], 25*math.Exp(shared+s.own(s.random))*(1+float64(side)*slowdown))
			}
			sides[side] = append(sides[side], l)
		}
		if auto || turns == most {
			r = against(sides[0], sides[1])
			if turns == most || r.Settled() {
				return r, turns
			}
		}
	}
}

// turnClaims are the most that may go wrong: false alarms, unchanged sides that do not pass, and missed slowdowns of 10%.
func (s *simulator) turnClaims(t *testing.T, turns, sizes, trials int, auto bool, undecided float64) []float64 {
	t.Helper()
	exit := func(slowdown float64) int {
		r, _ := s.takeTurns(turns, sizes, slowdown, auto)
		return r.ExitCode()
	}
	var passed, ran float64
	alarms := atMost(0.01, trials).check(t, s.name+", false alarms", func() float64 {
		code := exit(0)
		passed, ran = passed+oneIf(code == 0), ran+1
		return oneIf(code == 3)
	})
	missed := atMost(undecided, trials/4).check(t, s.name+", missed slowdowns", func() float64 { return oneIf(exit(0.1) != 3) })
	hidden := atMost(0.05, trials/4).check(t, s.name+", slowdowns of the threshold that pass", func() float64 { return oneIf(exit(0.05) == 0) })
	if 1-passed/ran > undecided {
		t.Errorf("%s: %.0f of %.0f unchanged comparisons pass", s.name, passed, ran)
	}
	return []float64{alarms, passed / ran, 1 - missed, hidden}
}

func TestSimulatedTurns(t *testing.T) {
	needs.Time(t)
	t.Parallel()
	trials := 200
	if wholeTables() {
		trials = fullTrials
	}
	for i, s := range turnShapes() {
		sim, undecided := simulate(s, 8000+i), 0.1
		auto := sim.turnClaims(t, 90, 1, trials, true, undecided)
		logRow(t, s.name+", auto up to 90, one row", "%.1f", auto)
		if i > 0 && i < 4 {
			undecided = 1 // so few turns are not claimed to decide on such noise
		}
		logRow(t, s.name+", 30 turns, 21 sizes", "%.1f", sim.turnClaims(t, 30, sweepSizes, trials, false, undecided))
		logRow(t, s.name+", 6 turns, 21 sizes", "%.1f", sim.turnClaims(t, 6, sweepSizes, trials, false, 1))
	}
}

// Taking the narrower of two intervals costs some coverage.
func TestSimulatedCoverageOfTurns(t *testing.T) {
	needs.Time(t)
	t.Parallel()
	for i, s := range turnShapes() {
		sim := simulate(s, 8500+i)
		var shares []float64
		for _, turns := range []int{6, 10, 30, 90} {
			shares = append(shares, 1-atMost(0.09, fullTrials).check(t, s.name+", intervals that miss", func() float64 {
				r, _ := sim.takeTurns(turns, 1, 0.1, false)
				return oneIf(r.Rows[0].Interval.Low > 0.1 || r.Rows[0].Interval.High < 0.1)
			}))
		}
		logRow(t, s.name, "%.1f", shares)
	}
}
