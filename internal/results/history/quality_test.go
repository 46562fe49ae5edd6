package history

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

// fullTrials is the number of simulated histories behind each published figure.
const fullTrials = 400

func trials() int {
	if testing.Short() {
		return 60
	}
	return fullTrials
}

type noise func(*rand.Rand) float64

func normal(r *rand.Rand) float64 { return 0.02 * r.NormFloat64() }

// heavy is Student's t with 2 degrees of freedom.
func heavy(r *rand.Rand) float64 { return min(max(normal(r)/math.Sqrt(r.ExpFloat64()), -9), 9) }

func bimodal(share, ratio float64) noise {
	return func(r *rand.Rand) float64 {
		if r.Float64() < share {
			return normal(r) + math.Log(ratio)
		}
		return normal(r)
	}
}

// blank makes nightly launches with sizes from 1 byte up.
func blank(launches, rows int, metric results.Metric) []*series.Launch {
	record := &results.Record{Status: results.OK}
	for row := range rows {
		record.Results = append(record.Results, results.Row{Test: "latency", Bytes: 1 << row, Metric: metric})
	}
	points, all := series.Digest(record, "").Points, make([]*series.Launch, launches)
	for i := range all {
		all[i] = &series.Launch{ID: fmt.Sprint(i), File: fmt.Sprintf("store/%d.json", i), Status: results.OK, Facts: map[string]string{},
			Time: time.Date(2026, 1, 1+i, 2, 0, 0, 0, time.UTC), Points: append([]series.Point(nil), points...)}
	}
	return all
}

// fill gives each launch's rows a trend, times noise that is either their own or mostly shared.
func fill(launches []*series.Launch, r *rand.Rand, n noise, shared bool, trend func(launch, row int) float64) []*series.Launch {
	for i, l := range launches {
		common := n(r)
		for row := range l.Points {
			deviation := common + normal(r)/4
			if !shared {
				deviation = n(r)
			}
			p := &l.Points[row]
			p.Median = trend(i, row) * math.Exp(deviation)
			p.Mean, p.BytesPerS = p.Median, 1e9/p.Median
		}
	}
	return launches
}

func flat(int, int) float64 { return 1 }

// stairs multiplies by each factor from its launch on.
func stairs(factors map[int]float64) func(int, int) float64 {
	return func(launch, _ int) float64 {
		value := 1.0
		for from, factor := range factors {
			if launch >= from {
				value *= factor
			}
		}
		return value
	}
}

func ramp(from, to int, factor float64) func(int, int) float64 {
	return func(launch, _ int) float64 {
		return math.Pow(factor, float64(min(max(launch, from), to)-from)/float64(to-from))
	}
}

// A case with more alarms than are claimed goes on to the full trials, and fails if a true claim would give so many
// less than once in 1,000 times. All cases together are allowed nothing for chance.
func TestUnchangedHistoriesRaiseFewAlarms(t *testing.T) {
	needs.Time(t)
	t.Parallel()
	const claimed = 0.01
	alarms, total := 0, 0
	for name, n := range map[string]noise{"normal": normal, "heavy": heavy, "spikes": bimodal(0.03, 10), "modes 50% 4x": bimodal(0.5, 4), "modes 25% 1.5x": bimodal(0.25, 1.5)} {
		r := rand.New(rand.NewPCG(1, 1))
		for _, length := range []int{25, 60, 200} {
			launches, raised, trial := blank(length, 21, results.HalfRoundTrip), 0, 0
			for ; trial < trials() || trial < fullTrials && float64(raised) > claimed*float64(trial); trial++ {
				if found := Analyze(fill(launches, r, n, trial%2 == 0, flat), Options{}); len(found.Findings()) > 0 {
					raised++
				}
			}
			report := t.Logf
			if (distuv.Binomial{N: float64(trial), P: claimed}).Survival(float64(raised-1)) < 0.001 {
				report = t.Errorf
			}
			report("%s, %d launches: %d alarms in %d", name, length, raised, trial)
			alarms, total = alarms+raised, total+trial
		}
	}
	t.Logf("%d alarms in %d", alarms, total)
	if float64(alarms) > claimed*float64(total) {
		t.Errorf("%d of %d unchanged histories have a finding", alarms, total)
	}
}

func TestChangesAreFoundForWhatTheyAre(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name     string
		launches int
		noise    noise
		trend    func(int, int) float64
		shifts   []int
		drifts   int
		least    float64
	}{
		{"step of 10% in 24", 24, normal, stairs(map[int]float64{12: 1.1}), []int{12}, 0, 0.93},
		{"step of 10% in 100", 100, normal, stairs(map[int]float64{37: 1.1}), []int{37}, 0, 0.95},
		{"step 5 launches ago", 100, normal, stairs(map[int]float64{95: 1.1}), []int{95}, 0, 0.93},
		{"step undone", 100, normal, stairs(map[int]float64{40: 1.1, 50: 1 / 1.1}), []int{40, 50}, 0, 0.93},
		{"three steps", 120, normal, stairs(map[int]float64{30: 1.1, 60: 1.1, 90: 1.1}), []int{30, 60, 90}, 0, 0.93},
		{"step in heavy tails", 100, heavy, stairs(map[int]float64{50: 1.1}), []int{50}, 0, 0.93},
		{"step among spikes", 100, bimodal(0.03, 10), stairs(map[int]float64{50: 1.1}), []int{50}, 0, 0.93},
		{"step in two modes", 200, bimodal(0.25, 4), stairs(map[int]float64{100: 1.1}), []int{100}, 0, 0.93},
		{"step in equal modes", 400, bimodal(0.5, 4), stairs(map[int]float64{200: 1.1}), []int{200}, 0, 0.8},
		{"step of 2%", 200, normal, stairs(map[int]float64{100: 1.02}), nil, 0, 0.95},
		{"ramp of 10%", 100, normal, ramp(0, 99, 1.1), nil, 1, 0.9},
		{"ramp of 100%", 100, normal, ramp(0, 99, 2), nil, 1, 0.95},
		{"ramp between levels", 150, normal, ramp(50, 100, 1.3), nil, 1, 0.9},
		{"ramp among spikes", 200, bimodal(0.03, 10), ramp(0, 199, 1.3), nil, 1, 0.93},
		{"step on a ramp", 150, normal, func(i, _ int) float64 { return ramp(0, 149, 1.3)(i, 0) * stairs(map[int]float64{70: 1.2})(i, 0) }, []int{70}, 2, 0.9},
	} {
		// One row at a time is judged, at the level of one in 21, so that the counts are of rows.
		r, right, runs := rand.New(rand.NewPCG(2, 2)), 0, 3*trials()
		for range runs {
			y := make([]float64, test.launches)
			for i := range y {
				y[i] = math.Log(test.trend(i, 0)) + test.noise(r)
			}
			c := statistics.Search{Sign: 1, Threshold: math.Log(1.05), Alpha: statistics.FamilyAlpha / 21}.Fit(y)
			steps := c.Steps()
			ok := len(steps) == len(test.shifts) && len(c.Ramps()) == test.drifts
			for i := 0; ok && i < len(steps); i++ {
				ok = max(steps[i].Cut-test.shifts[i], test.shifts[i]-steps[i].Cut) <= statistics.CutTolerance
			}
			if ok {
				right++
			}
		}
		share := float64(right) / float64(runs)
		t.Logf("%-22s %.1f%% right", test.name, 100*share)
		if share < test.least {
			t.Errorf("%s: only %.1f%% right", test.name, 100*share)
		}
	}
}

func BenchmarkAnalyze(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		for name, trend := range map[string]func(int, int) float64{"flat": flat, "ramp": ramp(0, n, 3),
			"step each 100": func(i, _ int) float64 { return 1 + 0.2*float64(i/100%2) }} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				launches := fill(blank(n, 21, results.HalfRoundTrip), rand.New(rand.NewPCG(3, 3)), normal, true, trend)
				for i, l := range launches { // a launch a day would reach into the future, and be left out
					l.Time = launches[0].Time.Add(time.Duration(i) * time.Minute)
				}
				for b.Loop() {
					Analyze(launches, Options{})
				}
			})
		}
	}
}
