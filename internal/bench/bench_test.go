package bench

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/failure"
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

func measure(open transporttest.Opener, plan Plan) ([]results.Row, error) {
	return measureWithin(20*time.Second, open, plan)
}

func measureWithin(timeout time.Duration, open transporttest.Opener, plan Plan) ([]results.Row, error) {
	var observer collector
	err := transporttest.RunRanks(2, timeout, func(job *transporttest.Job) error {
		domain, err := open(job)
		if err != nil {
			return err
		}
		return Run(Site{Job: job, Domain: (*transport.Domain)(fabric.NewHandle(job, domain)), Clock: clock, Yield: true}, plan, &observer)
	})
	return observer.rows, err
}

var oneContext = gin.Config{Contexts: 1, QueueDepth: 64}

func planOf(spec p2p.Spec, iterations int64, sizes ...int) Plan {
	spec.Posts = max(spec.Posts, 1)
	if spec.Config.Contexts == 0 {
		spec.Config = oneContext
	}
	return Plan{Benchmarks: []kernel.Benchmark{spec}, Sizes: sizes, Iterations: iterations, Warmup: 2, Config: spec.Config}
}

func TestEveryKernelIsCorrectOnAReorderingNetwork(t *testing.T) {
	for _, test := range []p2p.Test{p2p.PingPong, p2p.Ping, p2p.Bandwidth} {
		for _, op := range test.Ops() {
			for variant := range 4 {
				spec := p2p.Spec{Test: test, Op: op, Strong: variant&1 != 0, SkipCredit: variant&2 != 0, Posts: 1, Config: oneContext,
					StrictOrder: test == p2p.PingPong && op == p2p.Put && variant&1 != 0}
				if test == p2p.Bandwidth {
					spec.Posts, spec.Aggregate, spec.Bidirectional, spec.Config.Contexts = 3, variant > 1, variant%3 == 0, 1+variant%2
				}
				spec.Config.QueueDepth = spec.MinDepth()
				sizes := []int{0, 1, 7, 8, 9, 1000}
				plan := planOf(spec, 25, sizes...)
				plan.Warmup = 0
				rows, err := measure((&transporttest.Fake{Seed: uint64(variant)}).Open, plan)
				if err != nil || len(rows) != len(sizes) {
					t.Errorf("%+v: %d rows, error %v", spec, len(rows), err)
				}
			}
		}
	}
}

// tampered lets a test interfere with what one rank's endpoints do.
type tampered struct {
	fabric.Domain
	onPost func([]fabric.Op)
	onPoll func()
}

type tamperedEndpoint struct {
	fabric.Endpoint
	with *tampered
}

func (d *tampered) Endpoint(depth int) (fabric.Endpoint, error) {
	endpoint, err := d.Domain.Endpoint(depth)
	return tamperedEndpoint{endpoint, d}, err
}

func (e tamperedEndpoint) Post(ops []fabric.Op) (int, error) {
	if e.with.onPost != nil {
		e.with.onPost(ops)
	}
	return e.Endpoint.Post(ops)
}

func (e tamperedEndpoint) Poll() (fabric.Progress, error) {
	if e.with.onPoll != nil {
		e.with.onPoll()
	}
	return e.Endpoint.Poll()
}

func tamper(rank int, with tampered) transporttest.Opener {
	fake := &transporttest.Fake{}
	return func(job fabric.Job) (domain fabric.Domain, err error) {
		if domain, err = fake.Open(job); job.Rank() == rank {
			with.Domain, domain = domain, &with
		}
		return domain, err
	}
}

func TestBadTransfersAreCaughtAndEarlierRowsKept(t *testing.T) {
	for name, spoil := range map[string]func(*fabric.Op){
		"one byte short":        func(op *fabric.Op) { op.Bytes-- },
		"one byte long":         func(op *fabric.Op) { op.Bytes++ },
		"from the wrong offset": func(op *fabric.Op) { op.LocalOffset += 8 },
		"not at all":            func(op *fabric.Op) { op.Bytes = 0 },
	} {
		for _, spec := range []p2p.Spec{{Test: p2p.PingPong, Op: p2p.PutSignal}, {Test: p2p.Ping, Op: p2p.Put}, {Test: p2p.Bandwidth, Op: p2p.Get}} {
			rows, err := measure(tamper(0, tampered{onPost: func(ops []fabric.Op) {
				for i := range ops {
					if ops[i].Bytes == 400 && ops[i].Value == 0 {
						spoil(&ops[i])
						ops[i].Value = 1 // once only: the fake may be offered it again
					}
				}
			}}), planOf(spec, 5, 100, 200, 400, 800))
			if len(rows) != 2 {
				t.Errorf("%s %s %s: %d rows, want 2", spec.Test, spec.Op, name, len(rows))
			}
			if kind := failure.Of(err).Kind; kind != results.FailureWrongData {
				t.Errorf("%s %s %s: the kind of %v is %q", spec.Test, spec.Op, name, err, kind)
			}
		}
	}
}

func TestAWrongCountOfSignalsIsWrongData(t *testing.T) {
	_, err := measure(tamper(0, tampered{onPost: func(ops []fabric.Op) {
		for i := 1; i < len(ops); i++ {
			if ops[i].Kind == fabric.Add && ops[i-1].Bytes == 400 {
				ops[i].Value = 2
			}
		}
	}}), planOf(p2p.Spec{Test: p2p.Ping, Op: p2p.PutSignal}, 5, 400))
	if kind := failure.Of(err).Kind; kind != results.FailureWrongData {
		t.Errorf("the kind of %v is %q", err, kind)
	}
}

func TestPutPingPongSendsOnePutUnlessItsOrderIsStrict(t *testing.T) {
	for order, wanted := range map[string]string{"relaxed": "1000 ", "strict": "992 8 ordered "} {
		var sent strings.Builder
		rows, err := measure(tamper(0, tampered{onPost: func(ops []fabric.Op) {
			for _, op := range ops {
				if op.Kind == fabric.Put && op.Bytes != 32 { // which announces a round
					sent.WriteString(strconv.Itoa(op.Bytes) + map[fabric.Order]string{fabric.Unordered: " ", fabric.AfterAll: " ordered "}[op.Order])
				}
			}
		}}), planOf(p2p.Spec{Test: p2p.PingPong, Op: p2p.Put, StrictOrder: order == "strict"}, 10, 1000))
		if err != nil || rows[0].Options.PutOrder != order || strings.Count(sent.String(), wanted) < 10 ||
			order == "relaxed" && strings.Contains(sent.String(), "ordered") {
			t.Errorf("%s: sent %s, error %v", order, &sent, err)
		}
	}
}

// The last word alone ends an exchange, so only the check after the round can see the rest.
func TestPutPingPongChecksTheWholePayload(t *testing.T) {
	_, err := measure(tamper(0, tampered{onPost: func(ops []fabric.Op) {
		if op := &ops[0]; op.Bytes == 1000 {
			op.Offset, op.LocalOffset, op.Bytes = op.Offset+1, op.LocalOffset+1, 999
		}
	}}), planOf(p2p.Spec{Test: p2p.PingPong, Op: p2p.Put}, 10, 1000))
	if !strings.Contains(fmt.Sprint(err), "wrong data at offset 0 ") {
		t.Errorf("got %v", err)
	}
}

func TestASlowReceiverSlowsTheStream(t *testing.T) {
	const delay, iterations = 2 * time.Millisecond, 4 // few enough that the sender's queue hides nothing
	rows, err := measure(tamper(1, tampered{onPoll: func() { time.Sleep(delay) }}),
		planOf(p2p.Spec{Test: p2p.Bandwidth, Op: p2p.Put}, iterations, 64))
	if err != nil {
		t.Fatal(err)
	}
	if total := *rows[0].TimeUS.Mean * iterations; total < float64(delay.Microseconds()) {
		t.Errorf("the stream took %v µs, less than one poll of its receiver", total)
	}
}

func TestOneStallShowsAsTheMaximum(t *testing.T) {
	posts := 0
	plan := planOf(p2p.Spec{Test: p2p.Ping, Op: p2p.Put}, 10000, 72)
	rows, err := measure(tamper(0, tampered{onPost: func(ops []fabric.Op) {
		if ops[0].Bytes == 72 {
			posts++
			if posts == 9000 { // past any warm-up
				time.Sleep(5 * time.Millisecond)
			}
		}
	}}), plan)
	if err != nil {
		t.Fatal(err)
	}
	if row := rows[0]; row.Iters != 10000 || *row.TimeUS.Max < 5000 || *row.TimeUS.Median >= 5000 {
		t.Errorf("%d samples, median %v, max %v", row.Samples, *row.TimeUS.Median, *row.TimeUS.Max)
	}
}

// metronome is a benchmark whose every iteration takes a known number of ticks.
type metronome struct {
	kernel.Description
	ticks [2]int64 // by rank; 0 on a rank that does not time
	rank  int
	stall int64 // ticks added to the first iteration of each round
}

func (m metronome) Needs(int) kernel.Needs                       { return kernel.Needs{} }
func (m metronome) Prepare(kernel.Round) error                   { return nil }
func (m metronome) Describe(kernel.Lane, int) kernel.Description { return m.Description }

func (m metronome) Kernel(lane kernel.Lane, _ int) kernel.Kernel {
	m.rank = lane.Rank
	return m
}

func (m metronome) Run(round kernel.Round, laps *kernel.Laps) error {
	for done := 0; m.ticks[m.rank] > 0 && done < round.Iterations+round.Batch; done += round.Batch {
		laps.Mark()
		laps.Ticks()[done/round.Batch] = int64(min(done, round.Iterations))*m.ticks[m.rank] + int64(min(done, 1))*m.stall
	}
	return nil
}

func TestFiguresFollowFromKnownTimes(t *testing.T) {
	for name, c := range map[string]struct {
		metronome
		lanes               int
		iterations          int64
		meanTicks, perTicks float64 // expected mean, and messages per tick
		batched             bool
	}{
		"half a round trip": {metronome{Description: kernel.Description{Legs: 2, Messages: 1, Sampling: kernel.Exchanges}, ticks: [2]int64{10, 0}},
			1, 100001, 5, 0.2, false},
		"both directions count, in the slower one's time": {metronome{Description: kernel.Description{Legs: 1, Messages: 3 * 32}, ticks: [2]int64{1e5, 2e5}},
			3, 777, 2e5, 2 * 3 * 32 / 2e5, false},
		"batches that do not divide": {metronome{Description: kernel.Description{Legs: 1, Messages: 1}, ticks: [2]int64{1, 0}},
			1, 1000003, 1, 1, true},
		"automatic count": {metronome{Description: kernel.Description{Legs: 1, Messages: 1}, ticks: [2]int64{1e6, 0}},
			1, Automatic, 1e6, 1e-6, false},
	} {
		c.Row.Bytes = 8
		rows, err := measure(new(transporttest.Fake).Open, Plan{Benchmarks: []kernel.Benchmark{c.metronome}, Sizes: []int{8},
			Iterations: c.iterations, Warmup: Automatic, Config: gin.Config{Contexts: c.lanes}})
		if err != nil {
			t.Fatal(err)
		}
		row, us := rows[0], c.meanTicks*clock.NsPerTick/1e3
		for figure, pair := range map[string][2]float64{
			"mean": {*row.TimeUS.Mean, us}, "min": {*row.TimeUS.Min, us}, "median": {*row.TimeUS.Median, us}, "max": {*row.TimeUS.Max, us},
			"messages": {*row.MsgsPerS, c.perTicks / clock.NsPerTick * 1e9}, "bytes": {*row.BytesPerS, 8 * *row.MsgsPerS},
		} {
			if math.Abs(pair[0]/pair[1]-1) > 1e-9 {
				t.Errorf("%s: %s is %v, want %v", name, figure, pair[0], pair[1])
			}
		}
		if c.iterations != Automatic && row.Iters != c.iterations || row.Iters < minIterations || (row.Batch > 1) != c.batched ||
			row.Samples != (row.Iters+row.Batch-1)/row.Batch {
			t.Errorf("%s: %d iterations in %d samples of %d", name, row.Iters, row.Samples, row.Batch)
		}
	}
}

func TestABatchDoesNotDiluteAStall(t *testing.T) {
	m := metronome{Description: kernel.Description{Legs: 1, Messages: 1}, ticks: [2]int64{1, 0}, stall: 1000}
	rows, err := measure(new(transporttest.Fake).Open, Plan{Benchmarks: []kernel.Benchmark{m}, Sizes: []int{0},
		Iterations: 1e6, Warmup: 1, Config: oneContext})
	if err != nil {
		t.Fatal(err)
	}
	if row := rows[0]; row.Batch < 2 || math.Abs(*row.TimeUS.Max*1e3/clock.NsPerTick-1001) > 2 {
		t.Errorf("batch %d, max %v ticks, want 1001", row.Batch, *row.TimeUS.Max*1e3/clock.NsPerTick)
	}
}

func TestAStreamThatRunsAheadIsDescribedByItsRounds(t *testing.T) {
	m := metronome{Description: kernel.Description{Legs: 1, Messages: 1}, ticks: [2]int64{1000, 0}, stall: 1e7}
	m.Row.Metric, m.Row.Engine = results.StreamIteration, "queue"
	rows, err := measure(new(transporttest.Fake).Open, Plan{Benchmarks: []kernel.Benchmark{m}, Sizes: []int{0},
		Iterations: 5000, Warmup: 100, Config: oneContext})
	if err != nil {
		t.Fatal(err)
	}
	if row := rows[0]; *row.TimeUS.Median < *row.TimeUS.Mean/3 || row.Samples*row.Batch > row.Iters || row.Batch < 2 {
		t.Errorf("median %v for a mean of %v, from %d samples of %d", *row.TimeUS.Median, *row.TimeUS.Mean, row.Samples, row.Batch)
	}
}

func TestASignalThatNeverArrivesEndsTheRun(t *testing.T) {
	plan := planOf(p2p.Spec{Test: p2p.PingPong, Op: p2p.Signal}, 1e6, 0)
	_, err := measureWithin(200*time.Millisecond, (&transporttest.Fake{Flaw: transporttest.LosesAdds}).Open, plan)
	if !errors.Is(err, gin.ErrTimeout) || !regexp.MustCompile(`expected \d+, saw \d+`).MatchString(err.Error()) {
		t.Errorf("got %v", err)
	}
}
