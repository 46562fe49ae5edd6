package collective_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport"
)

type collector struct{ rows []results.Row }

func (*collector) Begin(results.Row) {}
func (*collector) Progress(float64)  {}
func (*collector) Warn(string)       {}

func (c *collector) Rows(rows []results.Row) error {
	c.rows = append(c.rows, rows...)
	return nil
}

// corruptingEngine is the host's engine, with something done on rank 2 after the calls whose result is checked.
type corruptingEngine struct {
	collective.Host
	corrupt func(memory []byte, task collective.Task)
	pause   time.Duration // before each timed call
}

type corruptedCall struct {
	collective.Call
	after   func()
	inPlace bool
	pause   time.Duration
}

func (m corruptingEngine) Bind(lane kernel.Lane, task collective.Task) (collective.Call, error) {
	call, err := m.Host.Bind(lane, task)
	if lane.Rank != 2 {
		return call, err
	}
	return corruptedCall{call, func() { m.corrupt(lane.Window.Bytes(), task) }, task.InPlace, m.pause}, err
}

func (c corruptedCall) Once() error {
	if c.inPlace {
		defer c.after()
	}
	return c.Call.Once()
}

func (c corruptedCall) Time(round kernel.Round, laps *kernel.Laps) error {
	defer c.after()
	if c.pause == 0 {
		return c.Call.Time(round, laps)
	}
	laps.Mark()
	for range round.Iterations {
		time.Sleep(c.pause)
		if err := c.Call.Once(); err != nil {
			return err
		}
		laps.Mark()
	}
	return nil
}

var clock = sys.MeasureClock()

func measure(b collective.Benchmark, size int) ([]results.Row, error) {
	var observer collector
	fake := &transporttest.Fake{}
	b.Spec.Ranks, b.Spec.Type, b.Calls, b.Unbatched = 4, reduce.Float, 1, true
	err := transporttest.RunRanks(4, 30*time.Second, func(job *transporttest.Job) error {
		domain, _ := fake.Open(job)
		return bench.Run(bench.Site{Job: job, Domain: (*transport.Domain)(fabric.NewHandle(job, domain)), Clock: clock, Yield: true},
			bench.Plan{Benchmarks: []kernel.Benchmark{b}, Sizes: []int{size}, Iterations: 5, Config: gin.Config{Contexts: 1}}, &observer)
	})
	return observer.rows, err
}

func TestEachCheckCanFail(t *testing.T) {
	for want, c := range map[string]struct {
		inPlace bool
		where   func(collective.Task) int
	}{
		`rank 2: wrong data in the output at offset 40 \(element 10\): expected \S+, actual \S+ \(wrong elements: 1\)`: {false, func(t collective.Task) int { return t.Output(2).Offset + 43 }},
		`in the output at offset 1020`:        {true, func(t collective.Task) int { return t.Output(2).End() - 1 }},
		`in the input, which must not change`: {false, func(t collective.Task) int { return t.Input(2).Offset }},
		`just outside a buffer`:               {false, func(t collective.Task) int { return t.Output(2).End() }},
		`wrong count of signal 4`:             {false, func(t collective.Task) int { return t.Plan(2).SignalOffset(4) }},
	} {
		engine := corruptingEngine{corrupt: func(memory []byte, task collective.Task) { memory[c.where(task)] = 0x5b }}
		b := collective.Benchmark{Engine: engine, Spec: plan.Spec{Kind: plan.AllReduce, InPlace: c.inPlace}, Checks: 1}
		rows, err := measure(b, 1024)
		if rows != nil {
			t.Errorf("%s: got %d rows", want, len(rows))
		}
		if kind := failure.Of(err).Kind; kind != results.FailureWrongData {
			t.Fatalf("%s: the failure is %s: %v", want, kind, err)
		}
		if !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("want %s, got %v", want, err)
		}
		b.Checks = 0
		if c.inPlace {
			if rows, err := measure(b, 1024); err != nil || rows[0].Wrong != nil {
				t.Errorf("unchecked: %v, %+v", err, rows)
			}
		}
	}
}

// idler is an engine whose timed calls do nothing.
type idler struct{ collective.Host }

type idleCall struct{ collective.Call }

func (i idler) Bind(lane kernel.Lane, task collective.Task) (collective.Call, error) {
	call, err := i.Host.Bind(lane, task)
	return idleCall{call}, err
}

func (idleCall) Time(round kernel.Round, laps *kernel.Laps) error {
	for range round.Iterations + 1 {
		laps.Mark()
	}
	return nil
}

func TestTheWarmUpCannotPassForTheTimedCalls(t *testing.T) {
	for _, spec := range []plan.Spec{{Kind: plan.AllReduce}, {Kind: plan.AllGather, InPlace: true}, {Kind: plan.Broadcast, InPlace: true}} {
		if _, err := measure(collective.Benchmark{Engine: idler{}, Spec: spec, Checks: 1}, 1<<16); err == nil || !strings.Contains(err.Error(), "wrong data in the output") {
			t.Errorf("%+v gave %v", spec, err)
		}
	}
}

func TestTheStragglerIsTheRankThatOthersWaitFor(t *testing.T) {
	engine := corruptingEngine{corrupt: func([]byte, collective.Task) {}, pause: 30 * time.Millisecond}
	rows, err := measure(collective.Benchmark{Engine: engine, Spec: plan.Spec{Kind: plan.AllReduce}, Checks: 2}, 64)
	if err != nil {
		t.Fatal(err)
	}
	if row := rows[0]; row.Straggler.Rank != 2 || row.Straggler.ExcessUS < 15000 || len(row.RankMeanUS) != 4 || row.RankWaitingUS[0] < 15000 {
		t.Errorf("straggler %+v, means %v, waiting %v", row.Straggler, row.RankMeanUS, row.RankWaitingUS)
	}
}

func TestSizesAndBandwidthsAreThoseOfNCCLTests(t *testing.T) {
	for kind, want := range map[plan.Kind]struct {
		bytes, count int64
		alg, bus     float64
	}{
		plan.AllReduce: {1000, 250, 1000, 1500}, plan.AllGather: {960, 60, 960, 720}, plan.ReduceScatter: {960, 60, 960, 720},
		plan.Broadcast: {1000, 250, 1000, 1000}, plan.Reduce: {1000, 250, 1000, 1000}, plan.AllToAll: {960, 60, 960, 720},
		plan.AllToAllV: {960, 60, 960, 720}, plan.Gather: {960, 60, 960, 720}, plan.Scatter: {960, 60, 960, 720},
		plan.SendRecv: {1000, 250, 1000, 1000}, plan.Hypercube: {960, 60, 720, 720},
	} {
		rows, err := measure(collective.Benchmark{Engine: collective.Host{}, Spec: plan.Spec{Kind: kind}, Checks: 1}, 1003)
		if err != nil {
			t.Fatal(err)
		}
		row := rows[0]
		moved := func(rate *float64) float64 { return float64(int(*rate**row.TimeUS.Mean/1e6 + 0.5)) }
		if row.Bytes != want.bytes || *row.Count != want.count || moved(row.BytesPerS) != want.alg || moved(row.BusBytesPerS) != want.bus {
			t.Errorf("%s: %d bytes, count %d, algbw for %v, busbw for %v", kind, row.Bytes, *row.Count, moved(row.BytesPerS), moved(row.BusBytesPerS))
		}
	}
}
