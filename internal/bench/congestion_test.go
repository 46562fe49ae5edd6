package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/internal/transport/portstats"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport"
)

func measureFlows(open transporttest.Opener, flows p2p.Flows, sizes ...int) ([]results.Row, error) {
	var observer collector
	plan := Plan{Benchmarks: []kernel.Benchmark{p2p.ManySenders{Flows: flows}}, Sizes: sizes, Iterations: 1, Config: flows.Config}
	err := transporttest.RunRanks(flows.Ranks, time.Minute, func(job *transporttest.Job) error {
		domain, err := open(job)
		if err != nil {
			return err
		}
		return Run(Site{Job: job, Domain: (*transport.Domain)(fabric.NewHandle(job, domain)), Clock: clock, Yield: true}, plan, &observer)
	})
	return observer.rows, err
}

// withoutMixedAdds puts two ranks on each host, and fails the test if a word is added to both from its own host and from
// another. Through shared memory and a NIC, one of those adds could be lost.
func withoutMixedAdds(t *testing.T) transporttest.Opener {
	var fake transporttest.Fake
	var words sync.Map
	return func(job fabric.Job) (fabric.Domain, error) {
		domain, err := fake.Open(job)
		return &tampered{Domain: domain, onPost: func(ops []fabric.Op) {
			for _, op := range ops {
				if op.Kind != fabric.Add {
					continue
				}
				local := job.Rank()/2 == int(op.Peer)/2
				if earlier, known := words.Swap(fabric.Op{Peer: op.Peer, Window: op.Window, Offset: op.Offset}, local); known && earlier != local {
					t.Errorf("offset %d of rank %d has local and remote adds", op.Offset, op.Peer)
				}
			}
		}}, err
	}
}

func TestNoSignalOfAPatternHasLocalAndRemoteSenders(t *testing.T) {
	needs.Time(t)
	spec := p2p.Spec{Test: p2p.Bandwidth, Op: p2p.PutSignal, Posts: 1, Config: oneContext}
	for _, pattern := range []p2p.Pattern{p2p.Ring, p2p.Incast} {
		if _, err := measureFlows(withoutMixedAdds(t), p2p.NewManySenders(spec, pattern, []string{"a", "a", "b", "b"}).Flows, 1<<17); err != nil {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func TestEveryPatternIsCorrectOnAReorderingNetwork(t *testing.T) {
	needs.Time(t)
	for seed, c := range []struct {
		p2p.Flows
		senders string
	}{
		{p2p.Flows{Pattern: p2p.Pairs, Ranks: 5, Spec: p2p.Spec{Op: p2p.Put}}, "[0 1]"},
		{p2p.Flows{Pattern: p2p.Pairs, Ranks: 5, Spec: p2p.Spec{Op: p2p.PutCounter, Bidirectional: true}}, "[0 1 2 3]"},
		{p2p.Flows{Pattern: p2p.Ring, Ranks: 2, Spec: p2p.Spec{Op: p2p.Signal, Strong: true}}, "[0 1]"},
		{p2p.Flows{Pattern: p2p.Ring, Ranks: 3, Spec: p2p.Spec{Op: p2p.Put, SkipCredit: true, Aggregate: true}}, "[0 1 2]"},
		{p2p.Flows{Pattern: p2p.Incast, Ranks: 4, Spec: p2p.Spec{Op: p2p.PutSignal, SkipCredit: true}}, "[1 2 3]"},
	} {
		c.Test, c.Posts = p2p.Bandwidth, 3
		c.Config = gin.Config{Contexts: 1 + seed%2, QueueDepth: c.MinDepth() + 20*(seed%2)}
		rows, err := measureFlows((&transporttest.Fake{Seed: uint64(seed)}).Open, c.Flows, 50001)
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		row, ranks, total := rows[0], []int{}, 0.0
		for _, s := range row.Senders {
			ranks, total = append(ranks, s.Rank), total+s.Share
		}
		perIteration := *row.MsgsPerS * *row.TimeUS.Mean / 1e6
		if fmt.Sprint(ranks) != c.senders || math.Abs(total-1) > 1e-9 || math.Abs(perIteration-float64(3*len(ranks)*c.Config.Contexts)) > 1e-6 {
			t.Errorf("%+v: senders %+v, %v messages an iteration", c, row.Senders, perIteration)
		}
	}
}

func shortening(bytes int) tampered {
	return tampered{onPost: func(ops []fabric.Op) {
		for i := range ops {
			if ops[i].Bytes == bytes {
				ops[i].Bytes--
			}
		}
	}}
}

var incastOfPuts = p2p.Flows{Pattern: p2p.Incast, Ranks: 3, Spec: p2p.Spec{Test: p2p.Bandwidth, Op: p2p.Put, Posts: 1, Config: oneContext}}

func TestEverySenderOfAnIncastIsChecked(t *testing.T) {
	needs.Time(t)
	const size = 130000
	for sender := 1; sender < incastOfPuts.Ranks; sender++ {
		_, err := measureFlows(tamper(sender, shortening(size)), incastOfPuts, size)
		if text := fmt.Sprint(err); !strings.Contains(text, "rank 0: wrong data") || !strings.HasSuffix(text, fmt.Sprint("from rank ", sender)) {
			t.Errorf("sender %d: got %v", sender, err)
		}
	}
}

// loadCounter is a NIC counter that moves with each put of the load.
type loadCounter struct{ puts atomic.Int64 }

func (c *loadCounter) Start() { c.puts.Store(0) }

func (c *loadCounter) Stop() portstats.Reading {
	return portstats.Reading{Moved: []results.Counter{{Name: "puts", Change: c.puts.Load()}}}
}

func (c *loadCounter) count(ops []fabric.Op) {
	if slices.ContainsFunc(ops, func(op fabric.Op) bool { return op.Bytes == loadBytes }) {
		c.puts.Add(1)
	}
}

func TestALoadGivesASecondRowAndItsDataIsChecked(t *testing.T) {
	needs.Time(t)
	for _, pattern := range []p2p.Pattern{p2p.Incast, p2p.AllToAll} {
		for _, spoils := range []bool{false, true} {
			var observer collector
			m := metronome{Description: kernel.Description{Legs: 1, Messages: 1}, ticks: [2]int64{1e5, 0}}
			plan := Plan{Benchmarks: []kernel.Benchmark{m}, Sizes: []int{0}, Iterations: 300, Load: pattern, Config: oneContext}
			var counter loadCounter
			sender := map[bool]tampered{false: {onPost: counter.count}, true: shortening(loadBytes)}[spoils]
			whole, ofGroups := withoutMixedAdds(t), []transporttest.Opener{new(transporttest.Fake).Open, tamper(1, sender)}
			err := transporttest.RunRanks(5, time.Minute, func(job *transporttest.Job) error {
				group := fabric.Split(job, func(rank int) int { return min(rank%4, Loading) })
				world, _ := whole(job) // a fake opens without fail
				own, _ := ofGroups[group.Colour()](group)
				return Run(Site{Job: group, Domain: (*transport.Domain)(fabric.NewHandle(group, own)), World: (*transport.Domain)(fabric.NewHandle(job, world)),
					Clock: clock, Yield: true, Counters: map[int]Counters{2: &counter}[job.Rank()]}, plan, &observer)
			})
			if spoils {
				if !strings.Contains(fmt.Sprint(err), "of group 1: wrong data") {
					t.Errorf("%s: got %v", pattern, err)
				}
				continue
			}
			rows := observer.rows
			if err != nil || len(rows) != 2 || rows[0].Load != "" || rows[0].Impact != nil || rows[0].Options.MeasuredRanks != 2 || rows[1].Load != string(pattern) {
				t.Fatalf("%s: rows %+v, error %v", pattern, rows, err)
			}
			if alone, loaded := rows[0].Counters, rows[1].Counters; len(alone) != 1 || alone[0].Change != 0 || len(loaded) != 1 || loaded[0].Change == 0 {
				t.Errorf("%s: a loading rank's counter moved by %v alone, and by %v under the load", pattern, alone, loaded)
			}
			if i := rows[1].Impact; *i.Median != 1 || *i.P99 != 1 {
				t.Errorf("%s: the same times have an impact of %v and %v", pattern, *i.Median, *i.P99)
			}
		}
	}
}
