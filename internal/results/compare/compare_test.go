package compare

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// launchOf makes a sweep from 4 bytes, doubling, with these times in microseconds.
func launchOf(metric results.Metric, times ...float64) *series.Launch {
	record := &results.Record{Status: results.OK, Ranks: make([]results.Rank, 2)}
	for i, us := range times {
		row := results.Row{Test: "ping", Op: "put", Transport: "tcp", Metric: metric, Bytes: 4 << i}
		row.TimeUS.Mean, row.TimeUS.Median = &us, &us
		rate := float64(row.Bytes) / us * 1e6
		row.BytesPerS = &rate
		record.Results = append(record.Results, row)
	}
	l := series.Digest(record, fmt.Sprint(times[0], ".json"))
	l.ID = ""
	return l
}

// sweeps makes a launch for each time, which it has at every size.
func sweeps(metric results.Metric, sizes int, times ...float64) (launches []*series.Launch) {
	for _, us := range times {
		launches = append(launches, launchOf(metric, slices.Repeat([]float64{us}, sizes)...))
	}
	return launches
}

func latencies(times ...float64) []*series.Launch { return sweeps(results.HalfRoundTrip, 3, times...) }

func against(base, fresh []*series.Launch) *Result {
	return Compare([]Baseline{{"base", base}}, fresh, Options{})
}

var near25 = []float64{25, 26, 24, 25, 26}

// expect also writes the result in every format.
func expect(t *testing.T, r *Result, exit int, phrases ...string) {
	t.Helper()
	var table strings.Builder
	if err := page.Write(&table, page.Text, r); err != nil {
		t.Fatal(err)
	}
	if r.ExitCode() != exit {
		t.Errorf("exit %d, want %d:\n%s", r.ExitCode(), exit, &table)
	}
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(table.String()), " "), phrase) {
			t.Errorf("%q is not in:\n%s", phrase, &table)
		}
	}
	for line := range strings.Lines(table.String()) {
		if len([]rune(line)) > text.Width+1 {
			t.Errorf("too wide: %s", line)
		}
	}
	for _, format := range []page.Format{page.Markdown, page.JSON, page.JUnit} {
		if err := page.Write(io.Discard, format, r); err != nil {
			t.Errorf("%s: %v", format, err)
		}
	}
}

func TestVerdicts(t *testing.T) {
	history := slices.Repeat(near25, 20)
	for name, c := range map[string]struct {
		base, fresh []float64
		exit        int
		phrase      string
	}{
		"a spike":               {near25, []float64{250, 25, 26}, 4, "a spike in new launch 250.json"},
		"a shift":               {near25, []float64{32, 33, 32}, 3, "regression: ping put on tcp"},
		"3 against 4":           {near25[:4], []float64{32, 33, 32}, 3, "regression"},
		"3 against 3":           {near25[:3], []float64{50, 51, 50}, 4, "would settle it"},
		"3 faster against 3":    {near25[:3], []float64{10, 11, 10}, 4, "would settle it"},
		"1 against 1":           {[]float64{100}, []float64{113}, 4, "about 4 more launches a side"},
		"1 against a history":   {history, []float64{33}, 3, "regression"},
		"2 against a history":   {history, []float64{33, 32}, 3, "regression"},
		"faster":                {near25, []float64{15, 16, 15}, 0, "improvement"},
		"identical":             {[]float64{25, 25, 25}, []float64{25, 25, 25}, 0, "no change"},
		"below the threshold":   {history, slices.Repeat([]float64{25.5, 26.5, 24.5, 25.5, 26.5}, 20), 0, "no change"},
		"one step of rounding":  {slices.Repeat([]float64{0.02}, 5), slices.Repeat([]float64{0.03}, 5), 4, "last digit"},
		"figures without a log": {near25, []float64{25, 25, 25, 0, -1, math.NaN(), math.Inf(1)}, 4, "unknown in 4 of 7 new"},
		"absurd figures":        {[]float64{1e-300, 1e300}, []float64{1e300}, 4, "too little"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, sizes := range []int{1, sweepSizes} {
				expect(t, against(sweeps(results.HalfRoundTrip, sizes, c.base...), sweeps(results.HalfRoundTrip, sizes, c.fresh...)), c.exit, c.phrase)
			}
		})
	}
}

func TestALowerRateIsARegression(t *testing.T) {
	base := sweeps(results.StreamIteration, 3, near25...)
	expect(t, against(base, sweeps(results.StreamIteration, 3, 50, 51, 50)), 3, "4 to 16 bytes: rate -50.0%", "GB/s")
	expect(t, against(base, sweeps(results.StreamIteration, 3, 12, 12, 12)), 0, "improvement")
}

func TestAdjacentSizesAreOneFinding(t *testing.T) {
	fresh := slices.Repeat([]*series.Launch{launchOf(results.HalfRoundTrip, 40, 40, 25, 40)}, 5)
	r := against(sweeps(results.HalfRoundTrip, 4, near25...), fresh)
	if len(r.Findings) != 2 || r.Findings[0].MaxBytes != 8 || r.Findings[1].MinBytes != 32 {
		t.Errorf("findings: %+v", r.Findings)
	}
}

func TestStatistics(t *testing.T) {
	fresh := latencies(near25...)
	for _, l := range fresh {
		l.Points[0].Median = math.NaN()
	}
	expect(t, against(latencies(near25...), fresh), 0, "4 mean us", "8 median us", "means are compared")
	expect(t, Compare([]Baseline{{"base", fresh}}, fresh, Options{Statistic: series.P99}), 4, "no p99 in 5 of 5 new launches")
}

func TestNothingPassesQuietly(t *testing.T) {
	good, failed, flagged := latencies(near25...), latencies(99), latencies(98)
	failed[0].Status, failed[0].Error, flagged[0].Flagged = results.Failed, "lost rank 1", "one rank"
	longer := sweeps(results.HalfRoundTrip, 4, near25...)
	expect(t, against(good, slices.Concat(good, failed)), 1, "lost rank 1", "5, 5")
	expect(t, against(slices.Concat(good, failed, flagged), good), 0, "left out of base: 99.json", "98.json: one rank", "5, 5")
	expect(t, against(longer, good), 1, "lacks rows of base", "32 bytes")
	expect(t, against(good, longer), 4, "not in base")
	expect(t, against(good, sweeps(results.CallTime, 3, near25...)), 1, "no row is in common")
	expect(t, against(failed, good), 1, "no row is in common")
	expect(t, against(good, nil), 1, "no launch")
	expect(t, Compare(nil, good, Options{}), 1, "neither")
	expect(t, Compare([]Baseline{{"base", good}}, good, Options{Unreadable: []string{"x.json is cut off"}}), 1, "x.json")
	expect(t, Compare([]Baseline{{"rolling", good}, {"pinned", latencies(15, 15, 15, 15)}}, good, Options{}), 3, "against pinned")
}

func TestEmptyCollectivesOfNCCLTestsAreNotJudged(t *testing.T) {
	imported := func(us float64) []*series.Launch {
		record := &results.Record{Status: results.OK, Source: &results.Source{Tool: "nccl-tests"},
			Results: []results.Row{{Test: "all_gather", Metric: results.MeanOfRanks}, {Test: "all_gather", Metric: results.MeanOfRanks, Bytes: 64}}}
		steady := 25.0
		record.Results[0].TimeUS.Mean, record.Results[1].TimeUS.Mean = &us, &steady
		return slices.Repeat([]*series.Launch{series.Digest(record, "log")}, 5)
	}
	expect(t, against(imported(0.15), imported(0.93)), 0, "of 1 row", "times nothing")
}

func TestALongHistoryHasShortDifferences(t *testing.T) {
	sim := simulate(twoPercent[0], 1)
	all := sim.draw(&sim.base, 0, 10_010, everywhere(0))
	for i, l := range all {
		l.Facts = map[string]string{"label commit": fmt.Sprint(i), "kernel": "6.1"}
	}
	all[10_009].Facts["library ucx"] = "1.19"
	for _, cut := range []int{10_000, 5000} {
		r := against(all[:cut], all[cut:])
		expect(t, r, 0, fmt.Sprintf("and %d more", cut-maxValues), "library ucx: was (none), now", "1.19 (1 launch)")
		if len(r.Differences) != 2 {
			t.Errorf("differences: %+v", r.Differences)
		}
	}
}

func TestASlowPeriodThatTheBaselineHasSeenIsNoRegression(t *testing.T) {
	usual, slow := slices.Repeat(near25, 4), []float64{40, 41, 39, 40, 41}
	fresh := latencies(slices.Repeat(slow, 2)...)
	expect(t, against(latencies(slices.Concat(usual, slow, usual)...), fresh), 4, "a slow period like this, of 5 launches")
	expect(t, against(latencies(slices.Concat(usual, usual, slow)...), fresh), 3)
	expect(t, against(latencies(slices.Concat(usual, slow, usual)...), latencies(slices.Repeat([]float64{60, 61}, 5)...)), 3)
}

func TestOneTickOfTheClockNeedsTheMeansToAgree(t *testing.T) {
	side := func(median, mean float64) []*series.Launch {
		record := &results.Record{Status: results.OK, Ranks: []results.Rank{{Clock: results.Clock{ResolutionNs: 10.2}}},
			Results: []results.Row{{Test: "pingpong", Metric: results.HalfRoundTrip, TimeUS: results.Times{Median: &median, Mean: &mean}}}}
		return slices.Repeat([]*series.Launch{series.Digest(record, "")}, 10)
	}
	expect(t, against(side(0.0401, 0.0461), side(0.0452, 0.0472)), 4, "one tick")
	expect(t, against(side(0.0401, 0.0461), side(0.0452, 0.0513)), 3)
}

// Rows of NCCL's collectives had medians in earlier releases, so a side can have both kinds.
func TestNewLaunchesWithOnlyAMeanAreNotPassedOver(t *testing.T) {
	slow := latencies(2, 2.01, 2.02, 2.01, 2)
	for _, l := range slow {
		for i := range l.Points {
			l.Points[i].Median = math.NaN()
		}
	}
	usual := func() []*series.Launch { return latencies(1, 1.01, 1.02, 1.01, 1, 1.02) }
	if r := against(usual(), append(usual(), slow...)); r.ExitCode() == 0 {
		t.Errorf("it passed: %s", r.Summary)
	}
}

func TestANewLaunchWithASuspectIsNoPass(t *testing.T) {
	fresh := latencies(near25...)
	expect(t, against(latencies(near25...), fresh), 0)
	fresh[0].Suspects = []results.Suspect{{Reason: "host n2 is slow"}}
	expect(t, against(latencies(near25...), fresh), 4, "host n2 is slow")
}
