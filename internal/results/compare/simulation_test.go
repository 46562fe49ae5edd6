package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

const sweepSizes = 21

// fullTrials is the number of comparisons behind each published figure.
const fullTrials = 2000

// claim says that at most some share of trials go wrong.
type claim struct {
	share       float64
	quick, full int // trials
}

func atMost(share float64, trials int) claim { return claim{share, trials, trials} }

// orShort is for the tests that -short runs.
func (c claim) orShort(trials int) claim { return claim{c.share, trials, c.full} }

// check returns the share of trials that went wrong. With -short it stops after the quick trials, but only once that
// share is within the claim. So an excess is always judged on the full trials, and fails if a true claim would give
// it less than once in 1,000 times: for 1% of 2,000, that is above 1.75%.
func (c claim) check(t *testing.T, what string, wrong func() float64) float64 {
	t.Helper()
	n, sum := 0, 0.0
	for ; n < c.full && (!testing.Short() || n < c.quick || sum > c.share*float64(n)); n++ {
		sum += wrong()
	}
	if (distuv.Binomial{N: float64(n), P: c.share}).Survival(math.Ceil(sum)-1) < 0.001 {
		t.Errorf("%s: %.2f%% of %d trials, against a claim of %g%%", what, 100*sum/float64(n), n, 100*c.share)
	}
	return sum / float64(n)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// wholeTables reports whether to simulate the published figures for which no claim is made.
func wholeTables() bool { return testing.Verbose() && !testing.Short() }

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

var unshared = shape{"normal, 2%, none of it shared", normal(0), normal(0.02)}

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
	tail        noise // of a mean over its median; without it there are no means, which halves the work
	tailRandom  *rand.Rand
	base, fresh []*series.Launch
}

func simulate(s shape, seed int) *simulator {
	sim := &simulator{shape: s, random: rand.New(rand.NewPCG(7, uint64(seed))), tailRandom: rand.New(rand.NewPCG(8, uint64(seed)))}
	if wholeTables() {
		sim.tail = interrupted(0.02)
	}
	return sim
}

func (s *simulator) set(p *series.Point, median float64) {
	p.Median = median
	if s.tail != nil {
		p.Mean = median * math.Exp(s.tail(s.tailRandom))
	}
}

var sweepPoints = launchOf(results.HalfRoundTrip, make([]float64, sweepSizes)...).Points

func (s *simulator) draw(pool *[]*series.Launch, from, to int, slowdown func(size int) float64) []*series.Launch {
	for len(*pool) < to {
		*pool = append(*pool, &series.Launch{Status: results.OK, Points: append([]series.Point{}, sweepPoints...)})
	}
	for _, l := range (*pool)[from:to] {
		shared := s.shared(s.random)
		for size := range l.Points {
			s.set(&l.Points[size], 25*math.Exp(shared+s.own(s.random))*(1+slowdown(size)))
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

// exits makes a new comparison, and reports whether it ends in an exit code.
func (s *simulator) exits(code int, design Launches, slowdown func(int) float64) bool {
	return s.extend(Launches{}, design, slowdown).ExitCode() == code
}

func (s *simulator) shareOf(exit int, design Launches, slowdown func(int) float64) (share float64) {
	for range fullTrials {
		share += oneIf(s.exits(exit, design, slowdown))
	}
	return share / fullTrials
}

func (s *simulator) cell(design Launches) string {
	return fmt.Sprintf("%s, %d against %d", s.name, design.Base, design.New)
}

func (s *simulator) checkFalseAlarms(t *testing.T, design Launches, c claim) float64 {
	t.Helper()
	return c.check(t, s.cell(design)+", false alarms", func() float64 { return oneIf(s.exits(3, design, everywhere(0))) })
}

var fewAlarms = atMost(0.01, fullTrials)

var designs = []Launches{{10, 10}, {5, 5}, {30, 3}, {100, 3}, {100, 1}, {4, 3}}

func logRow(t *testing.T, name string, format string, shares []float64) {
	t.Helper()
	var line strings.Builder
	for _, share := range shares {
		fmt.Fprintf(&line, " "+format+" |", 100*share)
	}
	t.Logf("| %s |%s", name, &line)
}

func TestSimulatedFalseAlarms(t *testing.T) {
	needs.Time(t)
	t.Parallel()
	shapes := allShapes()
	overall := make([]float64, len(designs))
	for i, s := range shapes {
		shares := make([]float64, len(designs))
		for j, design := range designs {
			shares[j] = simulate(s, 100*i+j).checkFalseAlarms(t, design, fewAlarms)
			overall[j] += shares[j] / float64(len(shapes))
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
	for i, s := range twoPercent {
		sim := simulate(s, 2000+i)
		var shares []float64
		for _, slowdown := range []func(int) float64{everywhere(0.1), threeSizes} {
			design := Launches{10, 10}
			shares = append(shares, 1-atMost(0.05, fullTrials).orShort(100).check(t, sim.cell(design)+", missed slowdowns of 10%",
				func() float64 { return oneIf(!sim.exits(3, design, slowdown)) }))
		}
		if wholeTables() {
			shares = append(shares, sim.shareOf(3, Launches{5, 5}, everywhere(0.1)), sim.shareOf(3, Launches{30, 3}, everywhere(0.1)),
				sim.shareOf(0, Launches{10, 10}, everywhere(0)))
		}
		logRow(t, s.name, "%.1f", shares)
	}
}

// TestSimulatedPowerAtTheLimit has so much noise that a slowdown of 10% is only just significant, and the sides overlap.
func TestSimulatedPowerAtTheLimit(t *testing.T) {
	needs.Time(t)
	t.Parallel()
	trials := 100
	if wholeTables() {
		trials = 500
	}
	for i, c := range []struct {
		design Launches
		noise  float64
	}{{Launches{10, 10}, 0.04}, {Launches{50, 10}, 0.06}, {Launches{30, 30}, 0.08}} {
		sim := simulate(shape{fmt.Sprintf("normal, %.0f%%", 100*c.noise), normal(0.866 * c.noise), normal(0.5 * c.noise)}, 9000+i)
		caught := func(slowdown func(int) float64, missed float64) float64 {
			return 1 - atMost(missed, trials).check(t, sim.cell(c.design), func() float64 { return oneIf(!sim.exits(3, c.design, slowdown)) })
		}
		logRow(t, sim.cell(c.design), "%.1f", []float64{caught(everywhere(0.1), 0.15), caught(oneSize(0.1), 0.65)})
	}
}

func oneSize(slowdown float64) func(int) float64 {
	return func(size int) float64 { return slowdown * oneIf(size == 10) }
}

// TestSimulatedNeighbours checks that quiet sweeps pass, and that one slow size among quiet ones does not.
func TestSimulatedNeighbours(t *testing.T) {
	t.Parallel()
	design := Launches{10, 10}
	for i, s := range []shape{twoPercent[0], unshared} {
		sim := simulate(s, 7000+i)
		fails := atMost(0.02, fullTrials).orShort(50).check(t, sim.cell(design)+", unchanged sweeps that do not pass",
			func() float64 { return oneIf(!sim.exits(0, design, everywhere(0))) })
		hidden := atMost(0.025, fullTrials).orShort(50).check(t, sim.cell(design)+", one size 6.5% slower that passes",
			func() float64 { return oneIf(sim.exits(0, design, oneSize(0.065))) })
		missed := atMost(0.02, fullTrials).orShort(50).check(t, sim.cell(design)+", one size 10% slower that is missed",
			func() float64 { return oneIf(!sim.exits(3, design, oneSize(0.1))) })
		shares := []float64{1 - fails, hidden, 1 - missed}
		if wholeTables() {
			shares = append(shares, sim.shareOf(0, design, oneSize(0.05)))
		}
		logRow(t, s.name, "%.1f", shares)
	}
}

// The rows of a comparison share most of their noise, so together they count as one trial.
func TestSimulatedCoverage(t *testing.T) {
	t.Parallel()
	for i, s := range append(twoPercent[:5:5], twoModes(0.3, 0.5), twoModes(0.3, 0.15)) {
		missed := atMost(0.08, fullTrials).orShort(60) // the worst that is published
		if i == 0 {
			missed.share = 0.05 // under normal noise the interval is what it says
		}
		var shares []float64
		for j, design := range designs[:3] {
			sim := simulate(s, 3000+10*i+j)
			shares = append(shares, 1-missed.check(t, sim.cell(design)+", intervals that miss", func() (share float64) {
				for _, row := range sim.extend(Launches{}, design, everywhere(0.1)).Rows {
					share += oneIf(row.Interval.Low > 0.1 || row.Interval.High < 0.1)
				}
				return share / sweepSizes
			}))
		}
		logRow(t, s.name, "%.1f", shares)
	}
}

func TestSimulatedAdvice(t *testing.T) {
	needs.Time(t)
	t.Parallel()
	for i, c := range []struct {
		have     Launches
		slowdown float64
	}{{Launches{5, 5}, 0}, {Launches{5, 5}, 0.1}, {Launches{30, 3}, 0.1}} {
		sim := simulate(shape{"normal, 5%", normal(0.0433), normal(0.025)}, 4000+i)
		name := fmt.Sprintf("%d against %d, %.0f%% slower", c.have.Base, c.have.New, 100*c.slowdown)
		settles := func(more Launches) float64 {
			return oneIf(sim.extend(c.have, more, everywhere(c.slowdown)).Rows[0].Outcome != TooLittleEvidence)
		}
		var asked, byAQuarter float64
		unsettled := atMost(0.2, 500).check(t, name+", advice that is not enough", func() float64 {
			var more *Launches
			for more == nil || more.New > 100 {
				more = sim.extend(Launches{}, c.have, everywhere(c.slowdown)).Rows[0].MoreLaunches
			}
			byAll := settles(*more)
			asked, byAQuarter = asked+1, byAQuarter+settles(Launches{more.Base / 4, more.New / 4})
			return 1 - byAll
		})
		byAQuarter /= asked
		if byAQuarter > 0.6 {
			t.Errorf("%s: a quarter of the advice settles %.2f of the rows", name, byAQuarter)
		}
		logRow(t, name, "%.0f", []float64{1 - unsettled, byAQuarter})
	}
}

// TestSimulatedModesOfEachRow gives each row its own try at landing in one mode. No claim is made for five launches
// a side or fewer, which cannot withstand that.
func TestSimulatedModesOfEachRow(t *testing.T) {
	needs.Time(t)
	t.Parallel()
	s := shape{"modes 30% apart, 50% slow, drawn for each row", normal(0.003), bimodal(0.3, 0.5, normal(0.005))}
	var shares []float64
	for j, design := range designs {
		if sim := simulate(s, 5000+j); design.Base > 5 {
			shares = append(shares, sim.checkFalseAlarms(t, design, fewAlarms))
		} else if wholeTables() {
			shares = append(shares, sim.shareOf(3, design, everywhere(0)))
		}
	}
	logRow(t, s.name, "%.2f", shares)
	if shares[0] > 0.01 {
		t.Error("too many false alarms at 10 against 10")
	}
}

// TestSimulatedClosestCall takes enough trials to hold the worst cell of false alarms to 1%, with nothing allowed for chance.
func TestSimulatedClosestCall(t *testing.T) {
	t.Parallel()
	s := twoModes(3, 0.5)
	share := simulate(s, 6000).checkFalseAlarms(t, Launches{4, 3}, atMost(0.01, 40_000).orShort(fullTrials))
	if share > 0.01 {
		t.Errorf("%.2f%% false alarms", 100*share)
	}
	logRow(t, s.name, "%.2f", []float64{share})
}
