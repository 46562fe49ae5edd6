package transport_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/own"
	"github.com/ginbench/ginbench/internal/kv"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
)

func TestKVIsCorrectAndAllocatesNothing(t *testing.T) {
	onEveryPath(t, func(t *testing.T, p path) {
		config := gin.Config{Contexts: 1, QueueDepth: 16, Signals: own.Signals, Counters: own.Signals}
		err := transporttest.Subject{Open: p.open, Engine: p.engine, Ranks: 2, Timeout: 20 * time.Second}.Run(config, func(r *transporttest.Rank) error {
			window, err := r.Comm.Allocate(256 << 10)
			if err != nil {
				return err
			}
			for _, op := range []string{"put", "get"} {
				b := kv.Benchmark()
				if err := b.Flags.Parse([]string{"-layers=2", "-kv_heads=1", "-tokens=64", "-in_flight=2", "-gin_op=" + op}); err != nil {
					return err
				}
				suite, err := own.NewSuite(own.ProgramOf(b), 2, nil, 0)
				if err != nil {
					return err
				}
				variants, _ := suite.Benchmarks(config.QueueDepth)
				k := variants[0].Kernel(kernel.Lane{Rank: r.Comm.Rank(), Comm: r.Comm, Context: r.Context, Window: window}, 0)
				if least, err := minAllocations(r, k, 3); err != nil || least != 0 {
					return fmt.Errorf("%s: %d allocations, error %w", op, least, err)
				}
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	})
}
