package bench

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/results/variants"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

var fourVariants = []results.Variant{{Signal: "weak", Credit: "check"}, {Signal: "weak", Credit: "skip"},
	{Signal: "strong", Credit: "check"}, {Signal: "strong", Credit: "skip"}}

func variantOf(v results.Variant, effect bool) kernel.Description {
	return kernel.Description{Legs: 2, Sampling: kernel.Exchanges, Messages: 1,
		Row: results.Row{Variant: v, TookEffect: map[string]bool{"signal": true, "credit": effect}}}
}

func extra(v results.Variant, strong, check float64) float64 {
	return map[string]float64{"strong": strong}[v.Signal] + map[string]float64{"check": check}[v.Credit]
}

func TestCostsFollowFromKnownTimes(t *testing.T) {
	for _, creditsMatter := range []bool{true, false} {
		plan := Plan{Sizes: []int{0}, Iterations: 100, Warmup: 2, Config: oneContext}
		for _, v := range fourVariants {
			plan.Benchmarks = append(plan.Benchmarks, metronome{Description: variantOf(v, creditsMatter), ticks: [2]int64{1000 + int64(extra(v, 300, -40))}})
		}
		rows, err := measure(new(transporttest.Fake).Open, plan)
		if err != nil {
			t.Fatal(err)
		}
		wanted := [][2]float64{{300, 980}, {-40, 1150}}
		if !creditsMatter {
			wanted = wanted[:1]
		}
		costs, us := rows[2].Costs, clock.NsPerTick/2e3
		if len(costs) != len(wanted) || rows[0].Costs != nil || rows[1].Costs != nil || rows[3].Costs != nil || rows[2].Iters != 100 {
			t.Fatalf("got %+v", rows)
		}
		for i, c := range costs {
			if math.Abs(c.US/us-wanted[i][0]) > 0.01 || math.Abs(c.WithoutUS/us-wanted[i][1]) > 0.01 || c.LowUS == nil || c.Turns < minTurns {
				t.Errorf("got %+v, want %v ticks", c, wanted[i])
			}
		}
	}
}

func TestAlgorithmsHaveTheirCostOverTheFastest(t *testing.T) {
	plan := Plan{Sizes: []int{0}, Iterations: 100, Warmup: 2, Config: oneContext}
	for i, name := range []string{"slow", "fast"} {
		d := variantOf(results.Variant{}, true)
		d.Row.Algorithm = name
		plan.Benchmarks = append(plan.Benchmarks, metronome{Description: d, ticks: [2]int64{2000 - 1000*int64(i)}})
	}
	rows, err := measure(new(transporttest.Fake).Open, plan)
	if err != nil {
		t.Fatal(err)
	}
	leads := variants.Leads(variants.NamedSets(rows))
	if len(leads) != 1 || leads[0].Row.Algorithm != "fast" {
		t.Fatalf("got %+v", rows)
	}
	if math.Abs(leads[0].Gain()-0.5) > 0.001 {
		t.Errorf("it gains %v", leads[0].Gain())
	}
}

// The real pacing and order of rounds run on a simulated host, whose time for a round depends on those before it.
func TestTheIntervalOfACostCovers(t *testing.T) {
	needs.Time(t)
	const launches, strong, check = 600, 700.0, 0.0
	type host struct{ wander, shift, stall, afterStrong, drift float64 }
	for name, h := range map[string]host{"quiet": {}, "wandering": {wander: 0.05}, "two modes": {shift: 0.05}, "stalls": {stall: 0.15},
		"drifting": {drift: 0.01}, "all of those": {0.05, 0.05, 0.15, 0, 0.01}, "slow after a strong round": {afterStrong: 0.05}} {
		random := rand.New(rand.NewPCG(1, 2))
		for _, iterationNs := range []float64{1e4, 5e6} { // dozens of turns, and the fewest
			covered := map[string]int{}
			for range launches {
				var all []*series
				for _, v := range fourVariants {
					all = append(all, &series{Description: variantOf(v, true), pace: pace{wanted: Automatic, wantedWarmup: Automatic, sampling: kernel.Exchanges, capacity: 1 << 15}})
				}
				pairVariants(all)
				level, mode, drift, carried := 0.0, 1.0, 1.0, 1.0
				for o := nextRound(all, 0); o.iterations > 0; o = nextRound(all, 0) {
					v := all[o.series].Row.Variant
					level, drift = 0.9*level+h.wander*random.NormFloat64(), drift+h.drift
					if random.Float64() < h.shift {
						mode = 3 - mode
					}
					ns := iterationNs*mode*drift*carried*math.Exp(level+0.01*random.NormFloat64()) + 2*extra(v, strong, check)
					carried = 1 + extra(v, h.afterStrong, 0)
					if random.Float64() < h.stall {
						ns *= 1 + 3*random.ExpFloat64()
					}
					all[o.series].pace.observe(o.iterations, ns*float64(o.iterations), 0, o.timed)
				}
				rows := make([]results.Row, len(all))
				turns := variants.Turns{}
				for i, s := range all {
					rows[i], turns[&rows[i]] = s.Row, s.slowestByTurn([]rankSummary{{TurnNs: s.pace.turnNs}})
					rows[i].TimeUS.Median = known(stats.Median(turns[&rows[i]]))
				}
				variants.AddCosts(rows, turns, 1)
				for _, c := range rows[2].Costs {
					if truth := map[string]float64{"signal": strong, "credit": check}[c.Option] / 1e3; c.LowUS != nil && *c.LowUS <= truth && truth <= *c.HighUS {
						covered[c.Option]++
					}
				}
			}
			t.Logf("%s, %v ns: %v of %d", name, iterationNs, covered, launches)
			// No pairing of rounds can tell a variant's own cost from what it does to the next round, but the other option's is safe.
			if covered["credit"] < 0.92*launches || covered["signal"] < 0.92*launches && h.afterStrong == 0 {
				t.Errorf("%s, %v ns: covered %v of %d", name, iterationNs, covered, launches)
			}
		}
	}
}

func severalPuts(strong, skip bool) p2p.Spec {
	spec := p2p.Spec{Test: p2p.PingPong, Op: p2p.PutSignal, Posts: 5, Strong: strong, SkipCredit: skip, Config: oneContext}
	spec.Config.QueueDepth = spec.MinDepth()
	return spec
}

func TestASignalBehindSeveralPutsIsCorrectOnAReorderingNetwork(t *testing.T) {
	for variant := range 4 {
		sizes := []int{0, 1, 8, 9, 1000}
		rows, err := measure((&transporttest.Fake{Seed: uint64(variant)}).Open, planOf(severalPuts(variant&1 != 0, variant&2 != 0), 20, sizes...))
		if err != nil || len(rows) != len(sizes) || rows[0].Options.Posts != 5 {
			t.Errorf("variant %d: %d rows, error %v", variant, len(rows), err)
		}
	}
}

func TestAWeakenedSignalBehindSeveralPutsIsCaught(t *testing.T) {
	for _, strong := range []bool{false, true} {
		spec := severalPuts(strong, false)
		spec.Config, spec.Posts = oneContext, 3
		var window fabric.WindowID
		_, err := measure(tamper(0, tampered{onPost: func(ops []fabric.Op) {
			for i, op := range ops {
				if op.Bytes == 100 {
					window = op.Window
				} else if op.Kind == fabric.Add && op.Window == window && ops[max(i-1, 0)].Bytes != specBytes && (strong == (op.Order == fabric.AfterAll)) && window != 0 {
					ops[i].Order = map[bool]fabric.Order{true: fabric.AfterPrevious, false: fabric.Unordered}[strong]
				}
			}
		}}), planOf(spec, 2000, 100))
		if !errors.Is(err, fabric.ErrEarlySignal) {
			t.Errorf("strong %v: got %v", strong, err)
		}
	}
}

func TestEveryOneOfSeveralPutsIsCheckedWhole(t *testing.T) {
	for spoilt := range 5 {
		var offsets []int
		_, err := measure(tamper(0, tampered{onPost: func(ops []fabric.Op) {
			if op := &ops[0]; op.Bytes == 100 {
				if !slices.Contains(offsets, op.Offset) {
					offsets = append(offsets, op.Offset)
				}
				if slices.Index(offsets, op.Offset) == spoilt {
					op.Offset, op.LocalOffset, op.Bytes = op.Offset+1, op.LocalOffset+1, 99
				}
			}
		}}), planOf(severalPuts(false, false), 5, 100))
		if err == nil || !strings.Contains(err.Error(), "wrong data at offset") {
			t.Errorf("put %d: got %v", spoilt, err)
		}
	}
}
