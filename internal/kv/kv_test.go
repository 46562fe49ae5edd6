package kv

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/bench"
	"github.com/ginbench/ginbench/gin"
	harness "github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/own"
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

var clock = sys.MeasureClock()

func onFake(flaw transporttest.Flaw, ranks int, b bench.Benchmark) ([]results.Row, error) {
	network, seen := &transporttest.Fake{Seed: 1, Flaw: flaw}, &collector{}
	err := transporttest.RunRanks(ranks, time.Minute, func(job *transporttest.Job) error {
		suite, err := own.NewSuite(own.ProgramOf(b), ranks, nil, 0)
		if err != nil {
			return err
		}
		domain, err := network.Open(job)
		if err != nil {
			return err
		}
		plan := harness.Plan{Iterations: 3, Repeats: true, Config: gin.Config{Contexts: 1, Signals: own.Signals, QueueDepth: 8}}
		plan.Benchmarks, plan.Sizes = suite.Benchmarks(8)
		return harness.Run(harness.Site{Job: job, Domain: (*transport.Domain)(fabric.NewHandle(job, domain)), Clock: clock, Yield: true}, plan, seen)
	})
	return seen.rows, err
}

func withFlags(t *testing.T, flags string) bench.Benchmark {
	b := Benchmark()
	if err := b.Flags.Parse(strings.Fields(flags)); err != nil {
		t.Fatal(err)
	}
	return b
}

func TestRowsCountWhatAllPairsMove(t *testing.T) {
	const shape = "-layers 2 -kv_heads 1 -head_dim 3 -datatype f8e4m3 -page_tokens 5 -tokens 38 " // 8 pages of 4 pieces of 15 bytes
	for _, c := range []struct {
		flags                string
		ranks, bytes, pieces int
	}{
		{"", 2, 480, 32}, {"-gin_op get", 4, 480, 32}, {"-in_flight 3 -merge=false", 4, 1440, 96}, {"-layout page -merge=false", 2, 480, 8},
		{"-adjacent 8", 2, 480, 4}, {"-adjacent 8 -merge=false", 2, 480, 32},
	} {
		rows, err := onFake(transporttest.Sound, c.ranks, withFlags(t, shape+c.flags))
		if err != nil || len(rows) != 2 {
			t.Fatalf("%s: %d rows, error %v", c.flags, len(rows), err)
		}
		paged := rows[0]
		perIteration := func(rate *float64) int { return int(*rate**paged.TimeUS.Mean/1e6 + 0.5) }
		if paged.Bytes != int64(c.bytes) || rows[1].Bytes != paged.Bytes {
			t.Errorf("%s: %d bytes paged and %d contiguous", c.flags, paged.Bytes, rows[1].Bytes)
		}
		if got := perIteration(paged.BytesPerS); got != c.bytes*c.ranks/2 {
			t.Errorf("%s: the rate is of %d bytes", c.flags, got)
		}
		if got := perIteration(paged.MsgsPerS); got != c.pieces*c.ranks/2 {
			t.Errorf("%s: the rate is of %d pieces", c.flags, got)
		}
		if paged.Wrong == nil {
			t.Errorf("%s: not checked", c.flags)
		}
	}
}

var small = cache{planes: 2, pieceBytes: 101, requests: 2, pages: 2}

func benchmarkOf(run, check func(*bench.B) error) bench.Benchmark {
	return bench.Benchmark{Name: "kv", Cases: func(bench.Job) ([]bench.Case, error) {
		return []bench.Case{{WindowBytes: small.bytes(), Run: run, Check: check}}, nil
	}}
}

func eachTransfer(t *testing.T, test func(*testing.T, transfer)) {
	for _, good := range []transfer{small.paged(1, false, 0), small.contiguous()} {
		for op, pull := range map[string]bool{"put": false, "get": true} {
			good.pull = pull
			t.Run(good.name+"/"+op, func(t *testing.T) { test(t, good) })
		}
	}
}

func wantWrongData(t *testing.T, flaw transporttest.Flaw, b bench.Benchmark) {
	t.Helper()
	if _, err := onFake(flaw, 2, b); err == nil || failure.Of(err).Kind != results.FailureWrongData {
		t.Errorf("want wrong data, got %v", err)
	}
}

func TestEveryCorruptedByteIsCaught(t *testing.T) {
	eachTransfer(t, func(t *testing.T, good transfer) {
		_, err := onFake(transporttest.Sound, 2, benchmarkOf(good.run, func(b *bench.B) error {
			for offset := range small.bytes() {
				b.Window.Bytes()[offset] ^= 1
				if good.check(b) == nil {
					t.Errorf("rank %d misses a wrong bit at offset %d", b.Comm.Rank(), offset)
				}
				b.Window.Bytes()[offset] ^= 1
			}
			return good.check(b)
		}))
		if err != nil {
			t.Error(err)
		}
	})
}

func TestAMissingPieceIsCaught(t *testing.T) {
	eachTransfer(t, func(t *testing.T, good transfer) {
		bad := good
		bad.requests = [][]span{good.requests[0], good.requests[1][1:]}
		wantWrongData(t, transporttest.Sound, benchmarkOf(bad.run, good.check))
	})
}

func TestAStrayWriteIsCaught(t *testing.T) {
	eachTransfer(t, func(t *testing.T, good transfer) {
		fewer := good
		fewer.requests = [][]span{good.requests[0], good.requests[1][1:]}
		wantWrongData(t, transporttest.Sound, benchmarkOf(good.run, fewer.check))
	})
	good := small.paged(1, false, 0)
	wantWrongData(t, transporttest.WritesPastTheEnd, benchmarkOf(good.run, good.check))
}

func TestPageTablesGiveEachPageOfThePoolOnce(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := cache{requests: 1 + random.IntN(4), pages: 1 + random.IntN(40)}
		table := slices.Sorted(slices.Values(c.pageTable(1+random.IntN(60), random)))
		if len(slices.Compact(table)) != c.requests*c.pages || table[len(table)-1] >= c.poolPages() {
			t.Fatalf("seed %d: %+v has the pages %v", seed, c, table)
		}
	}
}

func TestTheLargeModelHasItsKnownPieces(t *testing.T) {
	cases, err := withFlags(t, "-layers 80 -tokens 8192 -merge=false").Cases(bench.Job{Ranks: 2})
	if err != nil || cases[0].Messages != 81920 || cases[0].Bytes != 5<<29 {
		t.Errorf("got %+v, error %v", cases, err)
	}
}

func TestImpossibleShapesAreRefused(t *testing.T) {
	for _, flags := range []string{"-layers 65536 -kv_heads 65536 -head_dim 65536 -page_tokens 65536", "-tokens 16777216 -page_tokens 1", "-tokens 65536 -in_flight 1024"} {
		if _, err := withFlags(t, flags).Cases(bench.Job{Ranks: 2}); err == nil {
			t.Errorf("%s is taken", flags)
		}
	}
}
