package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/moe"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	keys "github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport"
)

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*max(a, b) }

// requireAgreement takes how many messages all the ranks send in an iteration.
func requireAgreement(t *testing.T, row results.Row, messages int) {
	t.Helper()
	us := row.TimeUS
	var ascending []float64
	for _, figure := range []*float64{us.Min, us.Median, us.P90, us.P99, us.P999, us.Max} {
		if figure != nil {
			ascending = append(ascending, *figure)
		}
	}
	if !slices.IsSorted(ascending) {
		t.Errorf("the quantiles are %v", ascending)
	}
	if *us.Mean < *us.Min || *us.Mean > *us.Max {
		t.Errorf("the mean is %v, and the quantiles are %v", *us.Mean, ascending)
	}
	if got := *row.MsgsPerS * *us.Mean / 1e6; !near(got, float64(messages)) {
		t.Errorf("the rate gives %v messages in the mean time, want %d", got, messages)
	}
	if row.BusBytesPerS == nil && !near(*row.BytesPerS, *row.MsgsPerS*float64(row.Bytes)) {
		t.Errorf("%v bytes a second are not %v messages of %d", *row.BytesPerS, *row.MsgsPerS, row.Bytes)
	}
	if row.Samples*row.Batch >= row.Iters+row.Batch {
		t.Errorf("%d samples of %d cover more than %d iterations", row.Samples, row.Batch, row.Iters)
	}
	point := keys.Digest(&results.Record{Results: []results.Row{row}}, "").Points[0]
	if got := point.RateAt(keys.Median, point.MsgsPerS) * *us.Median / 1e6; !near(got, float64(messages)) {
		t.Errorf("the stored row's median rate gives %v messages in the median time, want %d", got, messages)
	}
}

type seededRun struct {
	kernel.Benchmark
	config                gin.Config
	ranks, size, messages int
}

// seededRuns has every benchmark of the host that a fake can carry, with settings from a seed.
func seededRuns(random *rand.Rand) (all []seededRun) {
	for _, test := range []p2p.Test{p2p.PingPong, p2p.Ping, p2p.Bandwidth} {
		for _, op := range test.Ops() {
			spec, directions := p2p.Spec{Test: test, Op: op, Posts: 1, Config: oneContext}, 1
			if test == p2p.Bandwidth {
				directions += random.IntN(2)
				spec.Posts, spec.Bidirectional, spec.Config.Contexts = 1+random.IntN(3), directions == 2, 1+random.IntN(6)
			}
			spec.Config.QueueDepth = spec.MinDepth() + random.IntN(3)*20
			all = append(all, seededRun{spec, spec.Config, 2, random.IntN(300), directions * spec.Posts * spec.Config.Contexts})
		}
	}
	for pattern, senders := range map[p2p.Pattern]int{p2p.Pairs: 1, p2p.Ring: 3, p2p.Incast: 2} {
		spec := p2p.Spec{Test: p2p.Bandwidth, Op: p2p.Put, Posts: 1, Config: gin.Config{Contexts: 2, QueueDepth: 64}}
		all = append(all, seededRun{p2p.ManySenders{Flows: p2p.Flows{Spec: spec, Pattern: pattern, Ranks: 3}}, spec.Config, 3, 1 << 17, 2 * senders})
	}
	for _, kind := range plan.Kinds {
		ranks, size := 2+random.IntN(3), 0
		if kind.HasData() {
			size = random.IntN(2000)
		}
		all = append(all, seededRun{collective.Benchmark{Engine: collective.Host{Config: oneContext}, Checks: 1,
			Spec:   plan.Spec{Kind: kind, Ranks: ranks, Type: reduce.Float, InPlace: kind.HasData() && random.IntN(2) == 0},
			Timing: collective.Timing{Calls: 1 + random.IntN(3), Blocking: collective.Blocking(random.IntN(4)), Touch: true}}, oneContext, ranks, size, 1})
	}
	layer := moe.Benchmark{Engine: moe.Host{Config: oneContext}, Shape: moe.Shape{Ranks: 2, Hidden: 8, TopK: 2, Experts: 4},
		Routing: moe.NewSeeded(random.Uint64(), 0, 4), Phase: moe.Phase(random.IntN(3)), Hosts: []string{"a", "b"}}
	return append(all, seededRun{layer, oneContext, 2, 1 + random.IntN(4), 1})
}

func TestTheFiguresOfEveryBenchmarkAgree(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			if seed > 0 {
				needs.Time(t)
			}
			random := rand.New(rand.NewPCG(seed, 0))
			for _, run := range seededRuns(random) {
				var observer collector
				fake := &transporttest.Fake{Seed: seed}
				p := Plan{Benchmarks: []kernel.Benchmark{run.Benchmark}, Sizes: []int{run.size}, Iterations: 1 + random.Int64N(1<<random.IntN(8)),
					Warmup: random.Int64N(2), Config: run.config}
				err := transporttest.RunRanks(run.ranks, time.Minute, func(job *transporttest.Job) error {
					domain, err := fake.Open(job)
					if err != nil {
						return err
					}
					return Run(Site{Job: job, Domain: (*transport.Domain)(fabric.NewHandle(job, domain)), Clock: clock, Yield: true}, p, &observer)
				})
				if err != nil {
					t.Fatalf("%+v: %v", run, err)
				}
				t.Run(observer.rows[0].Test, func(t *testing.T) { requireAgreement(t, observer.rows[0], run.messages) })
			}
		})
	}
}

// relay is a stream whose lanes take a known time for an iteration, and of which only so many run at once.
type relay struct {
	kernel.Idle
	lanes, atOnce int
	lane          kernel.Lane
	gap           int64 // ticks between one turn and the next
}

const relayTicks = 100000

func (relay) Needs(int) kernel.Needs { return kernel.Needs{} }

func (r relay) Describe(kernel.Lane, int) kernel.Description {
	return kernel.Description{Messages: r.lanes, Row: results.Row{Metric: results.StreamIteration, Engine: string(gin.Direct), Bytes: 8,
		Options: results.Options{Contexts: r.lanes}}}
}

func (r relay) Kernel(lane kernel.Lane, _ int) kernel.Kernel {
	r.lane = lane
	return r
}

func (r relay) Run(round kernel.Round, laps *kernel.Laps) error {
	start := int64(r.lane.Offset/r.lane.Bytes/r.atOnce) * (int64(round.Iterations)*relayTicks + r.gap)
	for done := 0; r.lane.Rank == 0 && done < round.Iterations+round.Batch; done += round.Batch {
		laps.MarkAt(start + int64(min(done, round.Iterations))*relayTicks)
	}
	return nil
}

func measureRelay(t *testing.T, r relay) results.Row {
	rows, err := measure(new(transporttest.Fake).Open, Plan{Benchmarks: []kernel.Benchmark{r}, Sizes: []int{8}, Iterations: 24, Config: gin.Config{Contexts: r.lanes}})
	if err != nil {
		t.Fatal(err)
	}
	requireAgreement(t, rows[0], r.lanes)
	return rows[0]
}

func TestContextsThatTakeTurnsAreNoFasterThanTheCoresThatRunThem(t *testing.T) {
	for _, r := range []relay{{lanes: 4, atOnce: 4}, {lanes: 6, atOnce: 2}, {lanes: 3, atOnce: 1}} {
		want := relayTicks * clock.NsPerTick / 1e3 * float64(r.lanes/r.atOnce)
		if median := *measureRelay(t, r).TimeUS.Median; !near(median, want) {
			t.Errorf("%d contexts on %d cores: the median is %v, want %v", r.lanes, r.atOnce, median, want)
		}
	}
}

func TestContextsThatStartFarApartAreDescribedByTheirRounds(t *testing.T) {
	us := measureRelay(t, relay{lanes: 3, atOnce: 1, gap: 1000 * relayTicks}).TimeUS
	if *us.Median < *us.Mean/2 {
		t.Errorf("the median is %v, and the mean %v", *us.Median, *us.Mean)
	}
}
