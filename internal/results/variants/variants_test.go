package variants

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

// measured makes the eight variants of one size, with 16 turns each.
func measured(bytes int64, sizes int, roundUS func(*results.Row) float64) []results.Row {
	rows, turns := make([]results.Row, 8), Turns{}
	for i := range rows {
		row := &rows[i]
		row.Bytes, row.Options.Aggregate = bytes, i&4 != 0
		row.Variant = results.Variant{Signal: []string{"weak", "strong"}[i&1], Credit: []string{"check", "skip"}[i>>1&1]}
		for range 16 {
			turns[row] = append(turns[row], roundUS(row))
		}
		median, mean := stats.Median(turns[row]), 1000.0
		row.TimeUS = results.Times{Median: &median, Mean: &mean}
	}
	AddCosts(rows, turns, sizes)
	return rows
}

func TestTheCostOfEachOptionIsTheDifferenceOfTheRows(t *testing.T) {
	added := map[string]float64{"signal": 3, "credit": 0, "aggregate": -2}
	sets := Sets(measured(8, 1, func(row *results.Row) float64 {
		us := 10.0
		for _, o := range Options {
			if o.On(row) {
				us += added[o.Name]
			}
		}
		return us
	}))
	costs := sets[0].Costs()
	if len(costs) != 3 {
		t.Fatalf("got %d costs", len(costs))
	}
	for _, c := range costs {
		if c.US != added[c.Option] {
			t.Errorf("%s costs %v", c.Option, c.US)
		}
	}
	winner := Winners(sets)[0]
	var settings []string
	for _, o := range winner.Options {
		settings = append(settings, o.Setting(winner.Row))
	}
	if !slices.Equal(settings, []string{"weak signals", "doorbell held"}) {
		t.Errorf("the winner is %q", settings)
	}
	if math.Abs(winner.Gain-5.0/13) > 1e-9 {
		t.Errorf("it gains %v", winner.Gain)
	}
}

func TestALongSweepOfEqualVariantsSeldomHasAWinner(t *testing.T) {
	const launches, sizes = 200, 25
	random, claims := rand.New(rand.NewPCG(1, 2)), 0
	for range launches {
		var rows []results.Row
		for size := range int64(sizes) {
			rows = append(rows, measured(size, sizes, func(*results.Row) float64 { return 10 + random.ExpFloat64() })...)
		}
		sets := Sets(rows)
		if Winners(sets) != nil {
			claims++
		}
		for _, c := range sets[0].Costs() {
			if c.US < *c.LowUS || c.US > *c.HighUS {
				t.Fatalf("%v is outside its interval, %v to %v", c.US, *c.LowUS, *c.HighUS)
			}
		}
	}
	if claims > launches*7/100 {
		t.Errorf("%d of %d launches have a winner", claims, launches)
	}
}

// named makes one size of variants that take so long, give or take, with 20 turns each.
func named(bytes int64, sizes int, random *rand.Rand, us ...float64) []results.Row {
	rows, turns := make([]results.Row, len(us)), Turns{}
	for i := range rows {
		row := &rows[i]
		row.Bytes, row.Algorithm = bytes, string(rune('a'+i))
		for range 20 {
			turns[row] = append(turns[row], us[i]+random.Float64())
		}
		median := stats.Median(turns[row])
		row.TimeUS.Median = &median
	}
	AddCosts(rows, turns, sizes)
	return rows
}

func TestALeadIsOnlyOverThoseThatAreClearlySlower(t *testing.T) {
	lead := Leads(NamedSets(named(8, 1, rand.New(rand.NewPCG(1, 2)), 400, 100, 200, 100)))[0]
	if len(lead.Close) != 1 || len(lead.Slower) != 2 {
		t.Fatalf("%d are close and %d slower", len(lead.Close), len(lead.Slower))
	}
	if math.Abs(lead.Gain()-0.5) > 0.01 {
		t.Errorf("it gains %v", lead.Gain())
	}
}

func TestALongSweepOfEqualAlgorithmsSeldomHasALead(t *testing.T) {
	const launches, sizes = 200, 10
	random, claims := rand.New(rand.NewPCG(1, 2)), 0
	for range launches {
		var rows []results.Row
		for size := range int64(sizes) {
			rows = append(rows, named(size, sizes, random, 1, 1, 1, 1, 1, 1)...)
		}
		if Leads(NamedSets(rows)) != nil {
			claims++
		}
	}
	if claims > launches*7/100 {
		t.Errorf("%d of %d launches have a lead", claims, launches)
	}
}

func TestAStreamIsComparedByItsMean(t *testing.T) {
	median, mean := 1.0, 2.0
	if got := timeOf(&results.Row{Metric: results.StreamIteration, TimeUS: results.Times{Median: &median, Mean: &mean}}); got != mean {
		t.Errorf("got %v", got)
	}
}
