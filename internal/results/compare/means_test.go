package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
)

// withMeans multiplies each launch's means by the next factor, going round them, and leaves its medians.
func withMeans(launches []*series.Launch, factors ...float64) []*series.Launch {
	for i, l := range launches {
		for j := range l.Points {
			l.Points[j].Mean *= factors[i%len(factors)]
			l.Points[j].BytesPerS /= factors[i%len(factors)]
		}
	}
	return launches
}

func TestTheMeanCountsAgainstARow(t *testing.T) {
	ten := slices.Repeat(near25, 2)
	for name, c := range map[string]struct {
		median    float64
		means     []float64
		want      Outcome
		statistic series.Statistic
	}{
		"20 times the mean":        {1, []float64{20}, Regression, series.Mean},
		"a fifth more":             {1, []float64{1.2}, Regression, series.Mean},
		"and a faster median":      {0.8, []float64{9, 14, 20}, Regression, series.Mean},
		"and a slower median":      {1.3, []float64{20}, Regression, series.Mean},
		"as slow as the median":    {1.3, []float64{1}, Regression, series.Median},
		"in 4 of 10 launches":      {1, []float64{20, 1, 20, 1, 1}, TooLittleEvidence, series.Mean},
		"in 2 of 10 launches":      {1, []float64{20, 1, 1, 1, 1}, NoChange, series.Median},
		"a better mean is no news": {1, []float64{0.5}, NoChange, series.Median},
	} {
		for _, metric := range []results.Metric{results.HalfRoundTrip, results.StreamIteration} {
			r := against(sweeps(metric, 3, ten...), withMeans(sweeps(metric, 3, scaled(c.median, ten...)...), c.means...))
			if r.Outcome != c.want {
				t.Errorf("%s, %s: %s", name, metric, r.Summary)
			}
			if got := r.Rows[0].Statistic; got != c.statistic {
				t.Errorf("%s, %s: judged by the %s", name, metric, got)
			}
		}
	}
	expect(t, against(latencies(slices.Repeat(ten, 10)...), withMeans(latencies(25), 20)), 4)
	expect(t, against(latencies(ten...), withMeans(latencies(ten...), 20)), 3, "mean time +1900% (median 0.0%)")
}

func TestOnlyStolenTimeExcusesAWorseMean(t *testing.T) {
	lost := results.Counter{Host: "n2", Device: "tcp", Name: "RetransSegs", Change: 7}
	side := func(first int, mean, stolen, hosts float64, moved ...results.Counter) []*series.Launch {
		return withMeans(recorded(first, slices.Repeat(near25, 2), func(us float64) []results.Row {
			row, ns := pingRow("tcp", us), 100*hosts
			row.Probes, row.Counters = &results.Probes{SyscallNs: &ns, Stolen: &stolen}, moved
			return []results.Row{row}
		}), mean)
	}
	base := side(0, 1, 0, 1)
	expect(t, against(base, side(20, 4, 0.5, 1)), 4, "stolen time from 0% to 50%")
	expect(t, against(base, side(20, 13, 0.1, 1)), 3)
	expect(t, against(base, side(20, 13, 0, 0.5)), 3)
	if r := against(base, side(20, 13, 0, 1, lost)); len(r.Findings[0].Counters) != 1 {
		t.Errorf("want the counter beside the regression: %+v", r.Findings)
	}
}

func TestUncheckedDataIsPointedOut(t *testing.T) {
	side := func(first int, wrong *int64) []*series.Launch {
		return recorded(first, slices.Repeat(near25, 2), func(us float64) []results.Row {
			row := pingRow("tcp", us)
			row.Wrong = wrong
			return []results.Row{row}
		})
	}
	expect(t, against(side(0, new(int64)), side(20, nil)), 0, "some new launches did not check their data, and base did")
	expect(t, against(side(0, nil), side(20, new(int64))), 0, "some of base did not")
	if notes := against(side(0, nil), side(20, nil)).Notes; len(notes) > 0 {
		t.Error(notes)
	}
}

func TestLaunchesAreNotComparedWithThemselves(t *testing.T) {
	ping := func(us float64) []results.Row { return []results.Row{pingRow("tcp", us)} }
	earlier, fresh := recorded(0, slices.Repeat(near25, 2), ping), recorded(20, slices.Repeat(near25, 2), ping)
	expect(t, against(fresh, fresh), 4, "nothing was compared")
	expect(t, Compare([]Baseline{{"base", earlier}, {"pinned", fresh}}, fresh, Options{}), 4, "pinned has only the new launches")
	expect(t, against(slices.Concat(earlier, fresh), fresh), 0, "10 new launches against 10")
}

// On a busy host many means are far out, on both sides alike.
func TestSimulatedMeans(t *testing.T) {
	t.Parallel()
	trials := 400
	if wholeTables() {
		trials = fullTrials
	}
	for i, share := range []float64{0.02, 0.2, 0.5} {
		sim := simulate(twoPercent[0], 10_000+i)
		sim.tail = interrupted(share)
		exit := func(design Launches, factor float64) int {
			return against(sim.draw(&sim.base, 0, design.Base, everywhere(0)), withMeans(sim.draw(&sim.fresh, 0, design.New, everywhere(0)), factor)).ExitCode()
		}
		var shares []float64
		for _, design := range designs[:3] {
			shares = append(shares, atMost(0.01, trials).orShort(20).check(t, sim.cell(design)+", false alarms", func() float64 { return oneIf(exit(design, 1) == 3) }))
		}
		shares = append(shares, 1-atMost(0.05, trials).orShort(20).check(t, "ten times the mean is missed", func() float64 { return oneIf(exit(designs[0], 10) != 3) }))
		if wholeTables() {
			shares = append(shares, sim.shareOf(0, designs[0], everywhere(0)))
		}
		logRow(t, fmt.Sprintf("%g%% of rows interrupted", 100*share), "%.2f", shares)
	}
}

// interrupted is the logarithm of a mean over its median: a few percent, and in a share of the rows 2 to 10 times.
func interrupted(share float64) noise {
	return spiky(share, func(r *rand.Rand) float64 { return math.Abs(normal(0.03)(r)) })
}
