package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/ginbench/ginbench/internal/series"
	"github.com/ginbench/ginbench/results"
)

const sweepSizes = 21

func trials(short int) int {
	if long() {
		return 2000
	}
	return short
}

func long() bool { return os.Getenv("GINBENCH_TEST_LONG") != "" }

// noise draws a logarithm.
type noise func(*rand.Rand) float64

func normal(deviation float64) noise {
	return func(r *rand.Rand) float64 { return deviation * r.NormFloat64() }
}

func t3(deviation float64) noise {
	return func(r *rand.Rand) float64 {
		return distuv.StudentsT{Sigma: deviation / math.Sqrt(3), Nu: 3, Src: r}.Rand()
	}
}

// spiky makes some draws 2 to 10 times as slow.
func spiky(share float64, rest noise) noise {
	return func(r *rand.Rand) float64 {
		if r.Float64() < share {
			return math.Log(2 + 8*r.Float64())
		}
		return rest(r)
	}
}

func bimodal(apart, slowShare float64, within noise) noise {
	return func(r *rand.Rand) float64 {
		if r.Float64() < slowShare {
			return math.Log1p(apart) + within(r)
		}
		return within(r)
	}
}

// shape is the noise that all sizes of a launch share, and that of each row.
type shape struct {
	name        string
	shared, own noise
}

func twoModes(apart, slowShare float64) shape {
	return shape{fmt.Sprintf("modes %.0f%% apart, %.0f%% slow", 100*apart, 100*slowShare), bimodal(apart, slowShare, normal(0.003)), normal(0.005)}
}

// twoPercent has the shapes whose deviation is 2%, spikes aside.
var twoPercent = []shape{
	{"normal, 2%", normal(0.0173), normal(0.01)},
	{"t3, 2%", t3(0.0173), t3(0.01)},
	{"2%, spikes in 5% of launches", spiky(0.05, normal(0.0173)), normal(0.01)},
	{"2%, spikes in 1% of rows", normal(0.0173), spiky(0.01, normal(0.01))},
	twoModes(0.04, 0.5),
}

func allShapes() []shape {
	shapes := append([]shape{}, twoPercent...)
	shapes = append(shapes, shape{"normal, 10%", normal(0.0866), normal(0.05)}, shape{"t3, 10%", t3(0.0866), t3(0.05)}, twoModes(0.04, 0.15))
	for _, apart := range []float64{0.3, 3} {
		for _, slowShare := range []float64{0.02, 0.15, 0.5, 0.85} {
			shapes = append(shapes, twoModes(apart, slowShare))
		}
	}
	return shapes
}

// simulator reuses its launches, since making keys costs more than comparing.
type simulator struct {
	shape
	random      *rand.Rand
	base, fresh []*series.Launch
}

func simulate(s shape, seed int) *simulator {
	return &simulator{shape: s, random: rand.New(rand.NewPCG(7, uint64(seed)))}
}

var sweepPoints = launchOf(results.HalfRoundTrip, make([]float64, sweepSizes)...).Points

func (s *simulator) draw(pool *[]*series.Launch, from, to int, slowdown func(size int) float64) []*series.Launch {
	for len(*pool) < to {
		*pool = append(*pool, &series.Launch{Status: results.OK, Points: append([]series.Point{}, sweepPoints...)})
	}
	for _, l := range (*pool)[from:to] {
		shared := s.shared(s.random)
		for size := range l.Points {
			l.Points[size].Median = 25 * math.Exp(shared+s.own(s.random)) * (1 + slowdown(size))
		}
	}
	return (*pool)[:to]
}

func everywhere(slowdown float64) func(int) float64 { return func(int) float64 { return slowdown } }

func threeSizes(size int) float64 {
	if size >= 9 && size < 12 {
		return 0.1
	}
	return 0
}

// extend keeps the launches that there are, and compares again with more.
func (s *simulator) extend(have, more Launches, slowdown func(int) float64) *Result {
	return against(s.draw(&s.base, have.Base, have.Base+more.Base, everywhere(0)), s.draw(&s.fresh, have.New, have.New+more.New, slowdown))
}

func (s *simulator) shareOf(exit, n int, design Launches, slowdown func(int) float64) float64 {
	hits := 0
	for range n {
		if s.extend(Launches{}, design, slowdown).ExitCode() == exit {
			hits++
		}
	}
	return float64(hits) / float64(n)
}

// slack is the sampling error that one cell of a table is allowed.
func slack(share float64, n int) float64 {
	rare := distuv.Binomial{N: float64(n), P: min(share, 1-share)}
	most := 0.0
	for rare.CDF(most) < 0.999 {
		most++
	}
	return (most+0.5)/rare.N - rare.P
}

func logRow(t *testing.T, name string, format string, shares []float64) {
	t.Helper()
	var line strings.Builder
	for _, share := range shares {
		fmt.Fprintf(&line, " "+format+" |", 100*share)
	}
	t.Logf("| %s |%s", name, &line)
}

func TestSimulatedFalseAlarms(t *testing.T) {
	t.Parallel()
	designs, shapes, n := []Launches{{10, 10}, {5, 5}, {30, 3}, {100, 3}, {100, 1}, {4, 3}}, allShapes(), trials(30)
	overall := make([]float64, len(designs))
	for i, s := range shapes {
		shares := make([]float64, len(designs))
		for j, design := range designs {
			shares[j] = simulate(s, 100*i+j).shareOf(3, n, design, everywhere(0))
			if overall[j] += shares[j] / float64(len(shapes)); shares[j] > 0.01+slack(0.01, n) {
				t.Errorf("%s, %d against %d: %.2f%% false alarms", s.name, design.Base, design.New, 100*shares[j])
			}
		}
		logRow(t, s.name, "%.2f", shares)
	}
	for j, share := range overall {
		if share > 0.01 {
			t.Errorf("all shapes, %d against %d: %.2f%% false alarms", designs[j].Base, designs[j].New, 100*share)
		}
	}
}

func TestSimulatedPower(t *testing.T) {
	t.Parallel()
	n := trials(100)
	for i, s := range twoPercent {
		sim := simulate(s, 2000+i)
		shares := []float64{sim.shareOf(3, n, Launches{10, 10}, everywhere(0.1)), sim.shareOf(3, n, Launches{10, 10}, threeSizes)}
		if min(shares[0], shares[1]) < 0.95-slack(0.95, n) {
			t.Errorf("%s: a slowdown of 10%% was found in %v of the trials", s.name, shares)
		}
		if long() {
			shares = append(shares, sim.shareOf(3, n, Launches{5, 5}, everywhere(0.1)), sim.shareOf(3, n, Launches{30, 3}, everywhere(0.1)),
				sim.shareOf(0, n, Launches{10, 10}, everywhere(0)))
		}
		logRow(t, s.name, "%.1f", shares)
	}
}

func TestSimulatedCoverage(t *testing.T) {
	t.Parallel()
	n := trials(60)
	for i, s := range append(twoPercent[:5:5], twoModes(0.3, 0.5), twoModes(0.3, 0.15)) {
		var shares []float64
		for j, design := range []Launches{{10, 10}, {5, 5}, {30, 3}} {
			sim, covered := simulate(s, 3000+10*i+j), 0
			for range n {
				for _, row := range sim.extend(Launches{}, design, everywhere(0.1)).Rows {
					if row.Interval.Low <= 0.1 && 0.1 <= row.Interval.High {
						covered++
					}
				}
			}
			shares = append(shares, float64(covered)/float64(n*sweepSizes))
			if shares[j] < 0.92-slack(0.92, n) {
				t.Errorf("%s, %d against %d: the interval covers %.1f%%", s.name, design.Base, design.New, 100*shares[j])
			}
		}
		logRow(t, s.name, "%.1f", shares)
	}
}

func TestSimulatedAdvice(t *testing.T) {
	t.Parallel()
	n := trials(200) / 4
	for i, c := range []struct {
		have     Launches
		slowdown float64
	}{{Launches{5, 5}, 0}, {Launches{5, 5}, 0.1}, {Launches{30, 3}, 0.1}} {
		sim := simulate(shape{"normal, 5%", normal(0.0433), normal(0.025)}, 4000+i)
		var settled [2]float64 // after all of the advice, and after a quarter of it
		for asked := 0; asked < n; {
			more := sim.extend(Launches{}, c.have, everywhere(c.slowdown)).Rows[0].MoreLaunches
			if more == nil || more.New > 100 {
				continue
			}
			asked++
			for j, taken := range []Launches{*more, {more.Base / 4, more.New / 4}} {
				if sim.extend(c.have, taken, everywhere(c.slowdown)).Rows[0].Verdict != TooLittleEvidence {
					settled[j] += 1 / float64(n)
				}
			}
		}
		name := fmt.Sprintf("%d against %d, %.0f%% slower", c.have.Base, c.have.New, 100*c.slowdown)
		if settled[0] < 0.6 || settled[1] > 0.6 {
			t.Errorf("%s: the advice settles %.2f of the rows, and a quarter of it %.2f", name, settled[0], settled[1])
		}
		logRow(t, name, "%.0f", settled[:])
	}
}

// TestSimulatedModesOfEachRow gives each row its own try at landing in one mode, which five launches a side cannot withstand.
func TestSimulatedModesOfEachRow(t *testing.T) {
	if !long() {
		t.Skip("set GINBENCH_TEST_LONG")
	}
	t.Parallel()
	s := shape{"modes 30% apart, 50% slow, drawn for each row", normal(0.003), bimodal(0.3, 0.5, normal(0.005))}
	var shares []float64
	for j, design := range []Launches{{10, 10}, {5, 5}, {30, 3}, {100, 3}, {100, 1}, {4, 3}} {
		shares = append(shares, simulate(s, 5000+j).shareOf(3, trials(0), design, everywhere(0)))
	}
	if logRow(t, s.name, "%.2f", shares); shares[0] > 0.01 {
		t.Error("too many false alarms at 10 against 10")
	}
}

// TestSimulatedClosestCall takes enough trials to tell the worst cell of false alarms from 1%, without slack.
func TestSimulatedClosestCall(t *testing.T) {
	if !long() {
		t.Skip("set GINBENCH_TEST_LONG")
	}
	t.Parallel()
	s := twoModes(3, 0.5)
	share := simulate(s, 6000).shareOf(3, 40_000, Launches{4, 3}, everywhere(0))
	if share > 0.01 {
		t.Errorf("%.2f%% false alarms", 100*share)
	}
	logRow(t, s.name, "%.2f", []float64{share})
}
