package moe_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/moe"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport"
)

var clock = sys.MeasureClock()

type collector struct{ rows []results.Row }

func (c *collector) Begin(results.Row) {}
func (c *collector) Progress(float64)  {}
func (c *collector) Warn(string)       {}

func (c *collector) Rows(rows []results.Row) error {
	c.rows = append(c.rows, rows...)
	return nil
}

// job is a benchmark at its shape's number of tokens, with all that it needs to run.
type job struct {
	moe.Benchmark
	depth      int
	iterations int64
	phases     []moe.Phase
}

func smallJob() job {
	return job{moe.Benchmark{Shape: moe.Shape{Ranks: 3, Tokens: 6, Hidden: 128, TopK: 3, Experts: 7}, Routing: moe.NewSeeded(1, 0, 7),
		Variant: moe.Variant{Strong: true}}, 64, 12, []moe.Phase{moe.Both}}
}

func (j job) run(open transporttest.Opener) ([]results.Row, error) {
	plan := bench.Plan{Sizes: []int{j.Shape.Tokens}, Iterations: j.iterations, Config: gin.Config{Contexts: 1, QueueDepth: j.depth}}
	if j.Engine == nil {
		j.Engine = moe.Host{Config: plan.Config}
	}
	if j.Hosts == nil {
		j.Hosts = make([]string, j.Shape.Ranks)
	}
	for _, j.Phase = range j.phases {
		plan.Benchmarks = append(plan.Benchmarks, j.Benchmark)
	}
	var observer collector
	err := transporttest.RunRanks(j.Shape.Ranks, 20*time.Second, func(rank *transporttest.Job) error {
		domain, err := open(rank)
		if err != nil {
			return err
		}
		return bench.Run(bench.Site{Job: rank, Domain: (*transport.Domain)(fabric.NewHandle(rank, domain)), Clock: clock, Yield: true}, plan, &observer)
	})
	return observer.rows, err
}

// ragged is routing with dropped picks, and ranks with fewer tokens or none.
func ragged(random *rand.Rand, s moe.Shape) (steps moe.Recorded) {
	for range 1 + random.IntN(4) {
		step := map[int][]int32{}
		for rank := range s.Ranks {
			for range random.IntN(s.Tokens + 1) {
				for _, expert := range random.Perm(s.Experts)[:s.TopK] {
					if random.IntN(3) == 0 {
						expert = moe.Dropped
					}
					step[rank] = append(step[rank], int32(expert))
				}
			}
		}
		steps = append(steps, step)
	}
	return steps
}

func randomJob(seed uint64) job {
	random := rand.New(rand.NewPCG(seed, 0))
	s := moe.Shape{Ranks: 1 + random.IntN(5), Tokens: 1 + random.IntN(9), Hidden: 8 * (1 + random.IntN(20)), FP8: random.IntN(3) == 0}
	s.Experts = s.Ranks + random.IntN(20)
	s.TopK = 1 + random.IntN(s.Experts)
	if s.FP8 {
		s.Hidden = moe.ScaleBlock * (1 + random.IntN(2))
	}
	j := job{moe.Benchmark{Shape: s, Routing: moe.NewSeeded(seed, float64(random.IntN(3)), s.Experts),
		Variant: moe.Variant{Strong: seed&1 != 0, SkipCredit: seed&2 != 0, Aggregate: seed&4 != 0}},
		[]int{moe.MinDepth, 3, 9, 256}[random.IntN(4)], 9, []moe.Phase{moe.Phase(random.IntN(3))}}
	if random.IntN(2) == 0 {
		j.Routing = ragged(random, s)
	}
	if random.IntN(2) == 0 {
		j.Delay = moe.Delay{Rank: random.IntN(s.Ranks), By: 200 * time.Microsecond}
	}
	return j
}

func holdsOnAReorderingNetwork(t *testing.T, first, end uint64) {
	for seed := first; seed < end; seed++ {
		j := randomJob(seed)
		rows, err := j.run((&transporttest.Fake{Seed: seed, Mapped: seed%5 == 0}).Open)
		if err != nil || len(rows) != 1 || rows[0].Iters != j.iterations || rows[0].Wrong == nil {
			t.Errorf("seed %d, %+v: rows %+v, error %v", seed, j, rows, err)
		}
	}
}

func TestEveryVariantHoldsOnAReorderingNetwork(t *testing.T) { holdsOnAReorderingNetwork(t, 0, 8) }

func TestManyShapesHoldOnAReorderingNetwork(t *testing.T) {
	needs.Time(t)
	holdsOnAReorderingNetwork(t, 8, 88)
}

// tampered lets a test change what one rank posts.
type tampered struct {
	fabric.Domain
	change func(*fabric.Op)
}

type tamperedEndpoint struct {
	fabric.Endpoint
	change func(*fabric.Op)
}

func (d tampered) Endpoint(depth int) (fabric.Endpoint, error) {
	endpoint, err := d.Domain.Endpoint(depth)
	return tamperedEndpoint{endpoint, d.change}, err
}

// Post accepts every operation, so that each is changed once.
func (e tamperedEndpoint) Post(ops []fabric.Op) (_ int, err error) {
	for _, op := range ops {
		e.change(&op)
		for accepted := 0; accepted == 0 && err == nil; {
			accepted, err = e.Endpoint.Post([]fabric.Op{op})
		}
	}
	return len(ops), err
}

func tamper(fake *transporttest.Fake, change func(*fabric.Op)) transporttest.Opener {
	return func(rank fabric.Job) (fabric.Domain, error) {
		domain, err := fake.Open(rank)
		if rank.Rank() == 1 {
			domain = tampered{domain, change}
		}
		return domain, err
	}
}

func wantError(t *testing.T, what string, err error, pattern string) {
	t.Helper()
	if err == nil || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		t.Errorf("%s: the error is %v; want %s", what, err, pattern)
	}
}

// Only one rank's signals of one phase are weakened, so that neither the other phase nor a barrier can be what fails.
func TestAWeakenedSignalIsCaught(t *testing.T) {
	for _, strong := range []bool{true, false} {
		for _, phase := range []moe.Phase{moe.Dispatch, moe.Combine} {
			for seed := range uint64(3) {
				j := smallJob()
				j.Variant.Strong, j.iterations = strong, 500
				l, latest := j.Shape.Lay(), moe.Both
				_, err := j.run(tamper(&transporttest.Fake{Seed: seed}, func(op *fabric.Op) {
					switch {
					case op.Kind == fabric.Put && op.Bytes == l.MessageBytes:
						latest = moe.Dispatch
					case op.Kind == fabric.Put && op.Bytes == l.RowBytes():
						latest = moe.Combine
					case op.Kind == fabric.Add && latest == phase && (op.Value > 1 || op.Order == fabric.AfterPrevious):
						op.Order = fabric.Unordered
					}
				}))
				wantError(t, fmt.Sprintf("%s, strong %v, seed %d", phase, strong, seed), err, "wrong data")
			}
		}
	}
}

func TestAFlawedNetworkIsCaught(t *testing.T) {
	for flaw, strong := range map[transporttest.Flaw]bool{transporttest.IgnoresAfterAll: true, transporttest.IgnoresAfterPrevious: false} {
		j := smallJob()
		j.Variant.Strong, j.iterations = strong, 500
		_, err := j.run((&transporttest.Fake{Flaw: flaw}).Open)
		wantError(t, string(flaw), err, "wrong data")
	}
}

// The first iteration is never the last of its round, so only its own output can show what went wrong in it.
func TestOneShortPutInAnEarlyIterationIsCaught(t *testing.T) {
	j := smallJob()
	for _, bytes := range []int{j.Shape.Lay().MessageBytes, j.Shape.RowBytes()} {
		spoilt := false
		_, err := j.run(tamper(&transporttest.Fake{}, func(op *fabric.Op) {
			if op.Kind == fabric.Put && op.Bytes == bytes && !spoilt {
				spoilt, op.Bytes = true, bytes-2
			}
		}))
		wantError(t, fmt.Sprint("a put of ", bytes), err, `the sum of token \d in iteration 0: 1 of 128 elements differ; element 127 is`)
	}
}

// spoiler changes rank 1's memory after a round.
type spoiler struct {
	moe.Host
	moe.Call
	spoil func(memory []byte)
	lane  kernel.Lane
}

func (s spoiler) Bind(lane kernel.Lane, task moe.Task) (_ moe.Call, err error) {
	s.Call, err = s.Host.Bind(lane, task)
	s.lane = lane
	return s, err
}

func (s spoiler) Time(r kernel.Round, laps *kernel.Laps) error {
	err := s.Call.Time(r, laps)
	if s.lane.Rank == 1 {
		s.spoil(s.lane.Window.Bytes())
	}
	return err
}

func TestEachResultIsChecked(t *testing.T) {
	j := smallJob()
	j.Shape, j.Routing = moe.Shape{Ranks: 2, Tokens: 2, Hidden: 8, TopK: 2, Experts: 4}, moe.Recorded{{0: {2, 3, 2, 0}, 1: {0, 3}}}
	l := j.Shape.Lay()
	flip := func(offset int) func([]byte) { return func(memory []byte) { memory[offset] ^= 1 } }
	for want, spoil := range map[string]func([]byte){
		`expert 3 has 3 tokens, and should have 2`:                       flip(l.Counts + 4),
		`expert 2 has token 0 of rank 0, but is not that token's pick 1`: flip(l.Origins + 4),
		`expert 2 has token 0 of rank 0 twice`:                           func(memory []byte) { copy(memory[l.Origins+8:][:8], memory[l.Origins:]) },
		`token 1 of rank 0 at expert 2: 1 of 8 .* element 7`:             flip(l.Rows + 2*l.RowBytes() - 2),
		`token 0 as expert 0 on rank 0 returned it: 1 of 8`:              flip(l.ReturnedAt(0)),
		`the sum of token 0 in iteration 1: 1 of 8 .* element 3`:         flip(l.OutputAt(1, 0) + 6),
		`wrong signals from the combine of rank 0`:                       flip(l.ArrivedAt(moe.Combine, 0)),
	} {
		j.Engine = spoiler{Host: moe.Host{}, spoil: spoil}
		_, err := j.run((&transporttest.Fake{Mapped: true}).Open)
		wantError(t, "a changed result", err, want)
	}
}

func TestBytesAreThoseOfTheTimedSteps(t *testing.T) {
	j := smallJob()
	j.Shape, j.Hosts = moe.Shape{Ranks: 3, Tokens: 1, Hidden: 128, TopK: 4, Experts: 6, FP8: true}, []string{"a", "a", "b"}
	// Step 0 comes twice in three iterations. It has 4 rows in 3 messages, of which 2 rows in 1 leave the host.
	// Step 1 has 1 row, which leaves the rank and stays on the host.
	j.Routing, j.iterations = moe.Recorded{{0: {0, 2, 4, 5}}, {1: {1, -1, -1, -1}}}, 3
	j.phases = []moe.Phase{moe.Dispatch, moe.Combine, moe.Both}
	rows, err := j.run((&transporttest.Fake{}).Open)
	if err != nil {
		t.Fatal(err)
	}
	const token, row = 132, 256
	dispatch, combine := [4]float64{9 * (token + 16), 7 * token, 5 * token, 2 * token}, [4]float64{9 * row, 9 * row, 7 * row, 4 * row}
	for i, r := range rows {
		for figure, rate := range []*float64{r.MoE.PerExpertBytesPerS, r.MoE.PerRankBytesPerS, r.BusBytesPerS, r.MoE.OffHostBytesPerS} {
			want := []float64{dispatch[figure], combine[figure], dispatch[figure] + combine[figure]}[i]
			if got := *rate * *r.TimeUS.Mean / 1e6 * 3 * 3; math.Abs(got-want) > 1e-6 {
				t.Errorf("%s, figure %d: %v bytes over all ranks and iterations; want %v", r.Op, figure, got, want)
			}
		}
		if *r.MoE.BusiestRank != 2 || math.Abs(*r.MoE.BusiestRatio-4.0/3) > 1e-9 || *r.BytesPerS != *r.MoE.PerRankBytesPerS {
			t.Errorf("%s: the busiest is rank %d, at %v", r.Op, *r.MoE.BusiestRank, *r.MoE.BusiestRatio)
		}
	}
}

func TestADelayIsOnTheSlowRanksClockAsWork(t *testing.T) {
	j := smallJob()
	j.Delay, j.iterations, j.phases = moe.Delay{Rank: 2, By: 5 * time.Millisecond}, 2, []moe.Phase{moe.Dispatch, moe.Both}
	rows, err := j.run((&transporttest.Fake{}).Open)
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows {
		if busy := row.RankMeanUS[2] - row.RankWaitingUS[2]; busy < 4500 {
			t.Errorf("%s: rank 2 was busy for %v us", row.Op, busy)
		}
	}
}
