package transport_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// endlessJob has no timeout, and never fails.
type endlessJob struct{ fabric.Job }

func (endlessJob) Err() error             { return nil }
func (endlessJob) Timeout() time.Duration { return 0 }

func TestSeveralPutsAndManySendersAllocateNothing(t *testing.T) {
	needs.Time(t)
	const size = 100000
	config := gin.Config{Contexts: 1, Counters: 2, QueueDepth: 16}
	several := p2p.Spec{Test: p2p.PingPong, Op: p2p.PutSignal, Strong: true, Posts: 2, Config: config}
	ring := p2p.ManySenders{Flows: p2p.Flows{Spec: p2p.Spec{Test: p2p.Bandwidth, Op: p2p.PutSignal, Posts: 2, Config: config}, Pattern: p2p.Ring, Ranks: 2}}
	onEveryPath(t, func(t *testing.T, p path) {
		err := transporttest.Subject{Open: p.open, Engine: p.engine, Ranks: 2, Timeout: 20 * time.Second}.Run(config, func(r *transporttest.Rank) error {
			window, err := r.Comm.Allocate(1 << 19)
			if err != nil {
				return err
			}
			lane := kernel.Lane{Rank: r.Comm.Rank(), Job: endlessJob{}, Context: r.Context, Window: window, Bytes: 1 << 19, Yield: true}
			for _, benchmark := range []kernel.Benchmark{several, ring} {
				if least, err := minAllocations(r, benchmark.Kernel(lane, size), 8); err != nil || least != 0 {
					return fmt.Errorf("%T: %d allocations, error %w", benchmark, least, err)
				}
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	})
}
