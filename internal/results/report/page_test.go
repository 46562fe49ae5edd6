package report

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
)

func expectInOrder(t *testing.T, page string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		_, rest, found := strings.Cut(page, text)
		if !found {
			t.Fatalf("%q is missing, or out of order", text)
		}
		page = rest
	}
}

func TestVerdictsComeFirst(t *testing.T) {
	c := nightly()
	expectVerdicts(t, c, judged{"comparison", results.Rejected}, judged{"changes", results.Rejected}, judged{"left-out", results.CannotTell})
	page := render(t, c)
	if file := os.Getenv("GINBENCH_TEST_PAGE"); file != "" { // to look at it
		if err := os.WriteFile(file, []byte(page), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	expectInOrder(t, page, "Content-Security-Policy", `href="#comparison"`, "latency put on ucx",
		"<code>ginbench pingpong --label &#39;night=no 119&#39;</code>", "time, new over baseline", "baseline, 1.", "new launch",
		"Shift from 2026-06-19 02:00 in latency put on ucx", "library ucx: 1.17.0 -&gt; 1.18.1", `class="cut"`, "Drift from", "now over", "no answer within 30s",
		`id="sizes"`, "<svg", "p99.9", `id="variants"`, "D: weak, credits skipped", `id="distributions"`, "time of an iteration", `id="history"`)
	if hash := regexp.MustCompile(`[0-9a-f]{24}`).FindString(page); hash != "" {
		t.Error("the page shows the hash", hash)
	}
	for _, section := range strings.Split(page, `<div class="figures">`)[1:] {
		if strings.Count(section, "<code>") < strings.Count(section, "<figure>") {
			t.Errorf("a figure has no command in %.40s", section)
		}
	}
}

// compared is a store of some nights, of which the last five are new.
func compared(nights int, rows func(night int) []results.Row) (c Content) {
	for night := range nights {
		c.Launches = append(c.Launches, launchOf(recordOf(night, rows(night)...)))
	}
	return c.comparing("base", c.Launches[:nights-5], c.Launches[nights-5:])
}

func steady(night int) (rows []results.Row) {
	for _, bytes := range []int64{8, 64} {
		row := timedRow("all_reduce", bytes, 1+0.002*float64(night%3))
		row.Engine, row.Options.Touch, row.BusBytesPerS = "direct", true, ptr(3e9*float64(bytes))
		rows = append(rows, row)
	}
	return rows
}

func TestAQuietPage(t *testing.T) {
	c := compared(40, steady)
	for _, l := range c.New {
		l.Warnings = []string{"a shared CPU"}
	}
	page := render(t, c)
	expectVerdicts(t, c, judged{"comparison", results.Accepted}, judged{"changes", results.Accepted})
	expectInOrder(t, page, "all rows: direct, touched", "Warning in 5 new launches: a shared CPU", "bus bandwidth, GB/s", ">192.0</td>")
	for unwanted, allowed := range map[string]int{"touched": 1, "a shared CPU": 1, `"variants"`: 0} {
		if n := strings.Count(page, unwanted); n > allowed {
			t.Errorf("%s is there %d times", unwanted, n)
		}
	}
}

func TestABrokenLimitIsDrawn(t *testing.T) {
	c := compared(10, steady)
	c.Comparison = compare.Compare(nil, c.New, compare.Options{Threshold: 0.05, Statistic: series.Median, Limits: []compare.Limit{{MinBusGBPerS: ptr(100)}}})
	expectInOrder(t, render(t, c), "limit broken", "<code>ginbench", "mean, GB/s", "limit, 100.0", "new launch", "</section>")
}

func TestNothingUnjudgedIsGreen(t *testing.T) {
	checked := func(outcomes ...results.Outcome) (c Content) {
		record := recordOf(0)
		for _, outcome := range outcomes {
			record.Checks = append(record.Checks, results.Check{Name: "gin/put", Claim: "a put lands", Transport: "shm", Outcome: outcome, Reason: "it did " + string(outcome)})
		}
		return Content{Launches: []*series.Launch{launchOf(record)}}
	}
	for want, c := range map[string]Content{
		"1 new row has no baseline": compared(40, func(night int) []results.Row {
			if night < 35 {
				return steady(night)
			}
			return append(steady(night), timedRow("added", 8, 1))
		}),
		"too little evidence": compared(6, func(night int) []results.Row { return []results.Row{timedRow("noisy", 8, float64(1+night%2))} }),
		"it did skip":         checked(results.Pass, results.Skip),
		"it did fail":         checked(results.Pass, results.Fail),
	} {
		page := render(t, c)
		expectInOrder(t, page, want)
		if green := regexp.MustCompile(`<li [^>]*class="accepted".*`).FindString(page); green != "" {
			t.Errorf("%s: %s", want, green)
		}
	}
	expectVerdicts(t, checked(results.Pass), judged{"checks", results.Accepted})
	expectInOrder(t, render(t, checked(results.Pass)), "1 passed, 0 failed", "a put lands")
}

func TestSparseLaunches(t *testing.T) {
	mean := func(bytes int64, us float64) results.Row {
		return results.Row{Test: "osu", Bytes: bytes, TimeUS: results.Times{Mean: &us}}
	}
	rate := func(bytes int64, metric results.Metric) results.Row {
		return results.Row{Test: "osu", Bytes: bytes, Metric: metric, BytesPerS: ptr(1e7 * float64(bytes))}
	}
	for name, test := range map[string]struct {
		rows []results.Row
		want string
	}{
		"no rows":         {nil, "</main>"},
		"no figures":      {[]results.Row{{Test: "osu"}, mean(8, 0), mean(16, -1)}, "</main>"},
		"size 0 alone":    {[]results.Row{timedRow("latency", 0, 1)}, "p99.9</text>"},
		"equal means":     {[]results.Row{mean(0, 2), mean(1, 2)}, "No percentiles were recorded"},
		"odd sizes":       {[]results.Row{mean(1000, 2), mean(1001, 3)}, ">1001</text>"},
		"absurd figures":  {[]results.Row{mean(1, 1e-300), mean(2, 1e-11), mean(4, 1e14), mean(1<<62, 1e300)}, "<svg"},
		"rates":           {[]results.Row{rate(0, results.StreamIteration), rate(8, results.StreamIteration), rate(64, results.StreamIteration)}, "GB/s (higher"},
		"rates for times": {[]results.Row{rate(8, results.SlowestRank), rate(64, results.SlowestRank)}, "GB/s (higher"},
	} {
		t.Run(name, func(t *testing.T) {
			var c Content
			for night := range 2 {
				c.Launches = append(c.Launches, launchOf(recordOf(night, test.rows...)))
				expectInOrder(t, render(t, c), "Too few launches", test.want)
			}
		})
	}
	expectInOrder(t, render(t, Content{}), "No launches")
	failed := recordOf(0, mean(1, 1), mean(2, 2))
	failed.Status = results.Interrupted
	var c Content
	c.Launches = append(c.Launches, launchOf(failed))
	expectInOrder(t, render(t, c), "interrupted", "failed or unusable, but there is no other")
}

func TestALargeStoreMakesASmallPage(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var c Content
	for night := range 10000 {
		record := recordOf(night - 10000)
		for curve := 0; curve < 2 || night >= 9997 && curve < 400; curve++ {
			for _, bytes := range []int64{8, 64} {
				row := timedRow(fmt.Sprint("test", curve/2), bytes, 1+0.05*random.Float64())
				row.InPlace = curve%2 == 1
				record.Results = append(record.Results, row)
			}
		}
		if night%10 == 0 {
			record.Status, record.Error = results.Failed, strings.Repeat("long ", 2000)
		}
		c.Launches = append(c.Launches, launchOf(record))
	}
	page := render(t, c)
	if len(page) > 1<<20 {
		t.Errorf("the page has %d bytes", len(page))
	}
	expectInOrder(t, page, "960 more left out", "376 more figures are left out", "Thinned to 600 dots")
}

func TestThinningKeepsTheExtremes(t *testing.T) {
	points := make([]xy, 10000)
	for i := range points {
		points[i] = xy{float64(i), 1}
	}
	points[1234].y, points[1235].y = 9, 0.1
	if kept := thin(points); len(kept) > maxPoints+1 || !slices.Contains(kept, points[1234]) || !slices.Contains(kept, points[1235]) {
		t.Errorf("kept %v", kept)
	}
}
