package history

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

func sixty(rows int, metric results.Metric, trend func(int, int) float64) []*series.Launch {
	return fill(blank(60, rows, metric), rand.New(rand.NewPCG(5, 5)), normal, true, trend)
}

var stepAt30 = stairs(map[int]float64{30: 1.3})

func written(t *testing.T, r *Result, format page.Format) string {
	t.Helper()
	var out strings.Builder
	if err := page.Write(&out, format, r); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAdjacentSizesAreOneFinding(t *testing.T) {
	launches := sixty(21, results.HalfRoundTrip, func(i, row int) float64 {
		if row >= 3 && row <= 5 || row == 10 {
			return stepAt30(i, row)
		}
		return 1
	})
	for _, dated := range []bool{true, false} {
		r := Analyze(launches, Options{})
		if len(r.Shifts) != 2 || len(r.Drifts) != 0 {
			t.Fatalf("dated %v:\n%s", dated, written(t, r, "table"))
		}
		type shape struct {
			sizes                  int
			smallest               int64
			direction              Direction
			lastBefore, firstAfter string
			before, after          int
		}
		s := r.Shifts[0]
		got := shape{len(s.Sizes), s.Sizes[0].Bytes, s.Direction, s.LastBefore.ID, s.FirstAfter.ID, s.LaunchesBefore, s.LaunchesAfter}
		if want := (shape{3, 8, Worse, "29", "30", 30, 30}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		if math.Abs(s.Change-0.3) > 0.02 {
			t.Errorf("the change is %v", s.Change)
		}
		for _, l := range launches {
			l.Time = time.Time{}
		}
	}
	if r := Analyze(launches, Options{Threshold: 0.4}); len(r.Shifts) != 0 {
		t.Errorf("a shift under the threshold: %+v", r.Shifts)
	}
}

func TestHigherIsBetterForARate(t *testing.T) {
	r := Analyze(sixty(1, results.StreamIteration, stepAt30), Options{})
	if len(r.Shifts) != 1 || r.Shifts[0].Direction != Worse || r.Shifts[0].Change > 0 || r.Shifts[0].Sizes[0].Unit != "GB/s" {
		t.Errorf("got %+v", r.Shifts)
	}
}

func TestDriftHasARateAndATotal(t *testing.T) {
	r := Analyze(sixty(5, results.HalfRoundTrip, ramp(0, 59, 0.7)), Options{})
	if len(r.Shifts) != 0 || len(r.Drifts) != 1 {
		t.Fatal(written(t, r, "table"))
	}
	if d := r.Drifts[0]; d.Direction != Better || len(d.Sizes) != 5 || math.Abs(d.Change+0.3) > 0.02 || math.Abs(*d.PerDay+0.006) > 0.0005 {
		t.Errorf("got %+v", d)
	}
}

func TestWhatChanged(t *testing.T) {
	launches := sixty(1, results.HalfRoundTrip, stepAt30)
	for i, l := range launches {
		l.Facts = map[string]string{"go": "1.25", "label commit": fmt.Sprint("c", i), "label job": fmt.Sprint(i), "affinity: cpus": fmt.Sprint(i % 3),
			"gpu driver": fmt.Sprint(570 + i/30), "hosts": fmt.Sprint("n", i/30, i%2), "kernel": fmt.Sprint(i >= 29), "governor": fmt.Sprint(i >= 36)}
		if i >= 30 {
			l.Facts["UCX_TLS"] = "tcp"
		}
	}
	want := []FactChange{{"UCX_TLS", "", "tcp", 0, false}, {"gpu driver", "570", "571", 0, false}, {"hosts", "n0 1", "n1 0", 0, false},
		{"kernel", "false", "true", -1, false}, {"label commit", "c29", "c30", 0, true}}
	if got := Analyze(launches, Options{}).Shifts[0].Changed; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestWhatIsNotEvidenceIsNamed(t *testing.T) {
	launches := sixty(2, results.HalfRoundTrip, stepAt30)
	for _, l := range launches[30:] {
		l.Status, l.Error = results.Failed, "\x1b[2J\n"+strings.Repeat("é", 300)
	}
	launches[59].Status, launches[59].Flagged = results.OK, "one rank"
	launches[0].Points[0].Median = math.NaN()
	for _, l := range launches {
		l.Points[1].Median = math.NaN()
	}
	r := Analyze(launches, Options{})
	if r.Launches != 30 || len(r.LeftOut) != 30 || r.Rows[0].Missing != 1 || r.Rows[0].Statistic != series.Median || r.Rows[1].Statistic != series.Mean {
		t.Errorf("got %+v", r)
	}
	table := written(t, r, "table")
	for _, want := range []string{"No shift or drift", "30 launches are left out", "10 earlier", "59.json: one rank", "The mean is used", "without the figure are left out"} {
		if !strings.Contains(table, want) {
			t.Errorf("no %q in\n%s", want, table)
		}
	}
	for line := range strings.SplitSeq(table, "\n") {
		if utf8.RuneCountInString(line) > text.Width || strings.Contains(line, "\x1b") {
			t.Errorf("the line %q", line)
		}
	}
}

func TestTooFewLaunches(t *testing.T) {
	needed := Analyze(blank(1, 21, results.HalfRoundTrip), Options{}).LaunchesNeeded
	if needed != 18 { // as docs/history.md says
		t.Errorf("21 rows need %d launches", needed)
	}
	for n := range needed + 1 {
		exact := func(*rand.Rand) float64 { return 0 }
		r := Analyze(fill(blank(n, 21, results.HalfRoundTrip), rand.New(rand.NewPCG(1, 1)), exact, false, stairs(map[int]float64{n / 2: 2})), Options{})
		if tooFew := strings.HasPrefix(written(t, r, "table"), "Too few"); tooFew != (n < needed) || tooFew != (len(r.Shifts) == 0) {
			t.Errorf("%d launches of %d: %s", n, needed, r.Summary())
		}
	}
}

func TestJSONKeepsItsNames(t *testing.T) {
	launches := sixty(2, results.HalfRoundTrip, func(i, row int) float64 { return [2]float64{stepAt30(i, 0), ramp(0, 59, 2)(i, 0)}[row] })
	launches[0].Status, launches[30].Facts["version"] = results.Failed, "2"
	r := Analyze(launches, Options{})
	var whole map[string]json.RawMessage
	if err := json.Unmarshal([]byte(written(t, r, "json")), &whole); err != nil {
		t.Fatal(err)
	}
	expect := func(object map[string]json.RawMessage, names string) {
		t.Helper()
		if got := slices.Sorted(maps.Keys(object)); !slices.Equal(got, slices.Sorted(strings.FieldsSeq(names))) {
			t.Errorf("got %v, not %s", got, names)
		}
	}
	first := func(array json.RawMessage) map[string]json.RawMessage {
		var objects []map[string]json.RawMessage
		if err := json.Unmarshal(array, &objects); err != nil || len(objects) == 0 {
			t.Fatalf("%s: %v", array, err)
		}
		return objects[0]
	}
	const curve = "test op transport type ranks metric variant "
	expect(whole, "format_version threshold statistic launches launches_needed first last shifts drifts slow_periods burn_ins left_out rows")
	shift := first(whole["shifts"])
	expect(shift, curve+"direction change sizes last_before first_after launches_before launches_after changed")
	expect(first(shift["sizes"]), "bytes unit statistic before after change")
	expect(first(shift["changed"]), "name before after offset_launches routine")
	expect(first(whole["drifts"]), curve+"direction change sizes first last launches change_per_launch change_per_day")
	expect(first(whole["left_out"]), "id file time status reason")
	expect(first(whole["rows"]), curve+"bytes unit statistic launches launches_without_figure too_few_launches")
}

func TestVerdicts(t *testing.T) {
	for _, metric := range []results.Metric{results.HalfRoundTrip, results.StreamIteration} {
		for name, c := range map[string]struct {
			steps map[int]float64
			want  results.Verdict
		}{
			"steady":             {nil, results.Accepted},
			"faster":             {map[int]float64{30: 0.7}, results.Accepted},
			"slower":             {map[int]float64{30: 1.3}, results.Rejected},
			"slower, and back":   {map[int]float64{20: 1.3, 40: 1 / 1.3}, results.CannotTell},
			"only half way back": {map[int]float64{20: 1.5, 40: 1 / 1.2}, results.Rejected},
		} {
			if got := Analyze(sixty(1, metric, stairs(c.steps)), Options{}).Verdict(); got != c.want {
				t.Errorf("%s, %s: got %s, want %s", metric, name, got, c.want)
			}
		}
	}
	if got := Analyze(nil, Options{}).Verdict(); got != results.CannotTell {
		t.Errorf("without launches: %s", got)
	}
}

// Rows of NCCL's collectives had medians in earlier releases.
func TestLatestLaunchesWithOnlyAMeanAreNotPassedOver(t *testing.T) {
	launches := sixty(1, results.HalfRoundTrip, stairs(map[int]float64{45: 2}))
	for _, l := range launches[45:] {
		l.Points[0].Mean, l.Points[0].Median = l.Points[0].Median, math.NaN()
	}
	for _, l := range launches[:45] {
		l.Points[0].Mean = l.Points[0].Median
	}
	if r := Analyze(launches, Options{}); len(r.Shifts) != 1 {
		t.Errorf("want one shift:\n%s", written(t, r, "table"))
	}
}

func TestAMeanThatShiftsAloneIsFound(t *testing.T) {
	for _, metric := range []results.Metric{results.HalfRoundTrip, results.StreamIteration} {
		launches := sixty(3, metric, flat)
		for _, l := range launches[40:] {
			for i := range l.Points {
				l.Points[i].Mean *= 10
				l.Points[i].BytesPerS /= 10
				l.Points[i].Counters = []results.Counter{{Name: "RetransSegs", Change: 2}}
			}
		}
		r := Analyze(launches, Options{})
		if len(r.Shifts) != 1 {
			t.Fatalf("%s:\n%s", metric, written(t, r, "table"))
		}
		if s := r.Shifts[0]; s.Typical.Statistic != series.Mean || s.FirstAfter.ID != "40" {
			t.Errorf("%s: %+v", metric, s)
		}
		if moved := r.Shifts[0].Counters; len(moved) != 1 || moved[0].Change != 40 {
			t.Errorf("%s: the counters are %+v", metric, moved)
		}
		if r.Verdict() != results.Rejected {
			t.Errorf("%s: the verdict is %s", metric, r.Verdict())
		}
	}
}

func TestFasterHostsUnderAFlatRowAreInconclusive(t *testing.T) {
	for ns, want := range map[float32]bool{100: false, 50: true} {
		launches := sixty(1, results.HalfRoundTrip, flat)
		for i, l := range launches {
			probe := []float32{100, ns}[i/30]
			l.Points[0].Probes = series.Probes{probe, probe, probe, 1}
		}
		if r := Analyze(launches, Options{}); r.Inconclusive() != want {
			t.Errorf("probes from 100 to %v ns: %s", ns, r.Summary())
		}
	}
}
