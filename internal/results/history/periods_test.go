package history

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

func TestAShortSlowPeriodIsReported(t *testing.T) {
	for _, metric := range []results.Metric{results.HalfRoundTrip, results.StreamIteration} {
		for seed := range uint64(8) {
			slow := stairs(map[int]float64{55: 1.5, 60: 1 / 1.5})
			r := Analyze(fill(blank(61, 21, metric), rand.New(rand.NewPCG(seed, 1)), normal, true, slow), Options{})
			if len(r.Findings()) != 1 || len(r.SlowPeriods) != 1 {
				t.Fatalf("%s, seed %d:\n%s", metric, seed, written(t, r, "table"))
			}
			p := r.SlowPeriods[0]
			type shape struct {
				first, last  string
				since, sizes int
				direction    Direction
				verdict      results.Verdict
			}
			got := shape{p.First.ID, p.Last.ID, p.LaunchesAfter, len(p.Sizes), p.Direction, p.Verdict()}
			if want := (shape{"55", "59", 1, 21, Worse, results.CannotTell}); got != want {
				t.Errorf("%s, seed %d: got %+v, want %+v", metric, seed, got, want)
			}
			if math.Abs(math.Abs(math.Log1p(p.Change))-math.Log(1.5)) > 0.05 {
				t.Errorf("%s, seed %d: the change is %v", metric, seed, p.Change)
			}
		}
	}
}

func TestFutureLaunchesAreLeftOutAndNamed(t *testing.T) {
	launches := sixty(1, results.HalfRoundTrip, stairs(map[int]float64{50: 2, 55: 0.5}))
	for _, l := range launches[55:] {
		l.Time = time.Now().AddDate(10, 0, 0)
	}
	r := Analyze(launches, Options{})
	if len(r.LeftOut) != 5 {
		t.Errorf("%d launches are left out, want 5", len(r.LeftOut))
	}
	if r.Verdict() != results.Rejected {
		t.Errorf("the verdict is %s, as if the shift had been undone", r.Verdict())
	}
	if table := written(t, r, "table"); !strings.Contains(table, text.Date(launches[55].Time)) {
		t.Error(table)
	}
}

func TestAShiftSaysWhetherTheHostsShiftedToo(t *testing.T) {
	for _, metric := range []results.Metric{results.HalfRoundTrip, results.StreamIteration} {
		for want, hosts := range map[string]func(int, int) float64{"the hosts were slower too: a system call +30.0%": stepAt30, "the hosts do not explain": flat} {
			launches := sixty(1, metric, stepAt30)
			for i, l := range launches {
				l.Points[0].Probes = series.Probes{50, float32(100 * hosts(i, 0)), 70, 1}
			}
			if table := written(t, Analyze(launches, Options{}), "table"); !strings.Contains(table, want) {
				t.Errorf("want %q in:\n%s", want, table)
			}
		}
	}
}

var burnInStart = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// burnIn has ten sizes that take 0.5 s each. spoil may change a row, and is told its second.
func burnIn(cycles int, status results.Status, spoil func(second float64, row *results.Row)) []*series.Launch {
	record, r := &results.Record{Status: status, Started: burnInStart}, rand.New(rand.NewPCG(7, 7))
	for i := range 10 * cycles {
		began, us := burnInStart.Add(time.Duration(i)*time.Second/2), float64(1+i%10)*math.Exp(normal(r))
		ended := began.Add(time.Second / 2)
		row := results.Row{Test: "latency", Bytes: 1 << (i % 10), Cycle: i / 10, TimeUS: results.Times{Mean: &us},
			Period: &results.Period{Cycles: 1, Started: began, Finished: ended, MeanUS: &us, LongestRoundS: 0.004 + 0.04*r.Float64(), LongestRoundEnded: ended}}
		spoil(float64(i)/2, &row)
		record.Results = append(record.Results, row)
	}
	return []*series.Launch{series.Digest(record, "run.json")}
}

func TestABurnInShowsItsStallsAndSlowPeriods(t *testing.T) {
	r := Analyze(burnIn(200, results.Interrupted, func(second float64, row *results.Row) {
		switch {
		case second == 20:
			row.Period.LongestRoundS, *row.Period.MeanUS = 2, 20**row.Period.MeanUS
		case second >= 100 && second < 104: // within one cycle
			*row.Period.MeanUS *= 2
		case second >= 400 && row.Bytes == 512: // for most of the run, at one size
			*row.Period.MeanUS *= 1.5
		}
	}), Options{})
	if r.Launches != 1 || len(r.BurnIns) != 1 {
		t.Fatal(written(t, r, "table"))
	}
	b := r.BurnIns[0]
	if b.Status != results.Interrupted || b.Cycles != 200 || len(b.Timeline) != intervals || len(b.Stalls) != 1 || len(b.SlowPeriods) != 2 {
		t.Fatal(written(t, r, "table"))
	}
	for _, want := range []string{"A burn-in of 0:16:40 (200 cycles of 10 rows, interrupted): 1 stall and 2 slow periods", "at 0:00:19: 2 s in latency, 1 bytes",
		"from 0:01:40: time +", "for 4s in 8 rows", "from 0:06:45: time +", "for 9m56s in latency, 512 bytes"} {
		if table := written(t, r, "table"); !strings.Contains(table, want) {
			t.Errorf("want %q in:\n%s", want, table)
		}
	}
	if short, long := b.SlowPeriods[0].Change, b.SlowPeriods[1].Change; math.Abs(short-1) > 0.1 || math.Abs(long-0.5) > 0.05 {
		t.Errorf("changes of %v and %v", short, long)
	}
}

func TestAQuietBurnInAndAShortOneSaySo(t *testing.T) {
	for cycles, want := range map[int]string{1000: "0 stalls and 0 slow periods", 3: "too few cycles to show a slow period", 1: "too few cycles to show a stall"} {
		r := Analyze(burnIn(cycles, results.OK, func(float64, *results.Row) {}), Options{})
		written(t, r, "json")
		if !strings.Contains(r.Summary(), want) {
			t.Errorf("%d cycles: %s", cycles, r.Summary())
		}
	}
}

func TestNoiseIsNotTakenForCalm(t *testing.T) {
	r := Analyze(burnIn(100, results.OK, func(_ float64, row *results.Row) { *row.Period.MeanUS *= float64(1 + row.Cycle%2) }), Options{})
	if !strings.Contains(r.Summary(), "too much noise to show a slow period") {
		t.Error(r.Summary())
	}
}

func TestTwoLaunchesAtAnEndDoNotDateAShift(t *testing.T) {
	for seed := range uint64(8) {
		for _, factor := range []float64{1.5, 1 / 1.5} {
			for _, bounds := range [][2]int{{40, 46}, {26, 46}, {2, 22}} {
				period := stairs(map[int]float64{bounds[0]: factor, bounds[1]: 1 / factor})
				r := Analyze(fill(blank(48, 3, results.HalfRoundTrip), rand.New(rand.NewPCG(seed, 1)), normal, true, period), Options{})
				wrong := func(s Shift) bool {
					return s.FirstAfter.ID != strconv.Itoa(bounds[0]) && s.FirstAfter.ID != strconv.Itoa(bounds[1])
				}
				if slices.ContainsFunc(r.Shifts, wrong) || factor > 1 && len(r.Findings()) == 0 {
					t.Errorf("seed %d, times %.2f over %v:\n%s", seed, factor, bounds, written(t, r, "table"))
				}
			}
		}
	}
}
