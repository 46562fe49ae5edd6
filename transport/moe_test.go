package transport_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/moe"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
)

func TestMoEIsCorrectAndAllocatesNothing(t *testing.T) {
	onEveryPath(t, func(t *testing.T, p path) {
		const tokens = 4
		config := gin.Config{Contexts: 1, QueueDepth: 16}
		b := moe.Benchmark{Engine: moe.Host{Config: config}, Shape: moe.Shape{Ranks: 2, Hidden: 256, TopK: 2, Experts: 4}, Routing: moe.NewSeeded(0, 0, 4), Phase: moe.Both}
		err := transporttest.Subject{Open: p.open, Engine: p.engine, Ranks: 2, Timeout: 20 * time.Second}.Run(config, func(r *transporttest.Rank) error {
			window, err := r.Comm.Allocate(b.Needs(tokens).WindowBytes)
			if err != nil {
				return err
			}
			for _, usual := range []bool{true, false} {
				b := b
				b.Variant, b.Shape.FP8 = moe.Variant{Strong: usual, Aggregate: usual, SkipCredit: !usual}, !usual
				k := b.Kernel(kernel.Lane{Rank: r.Comm.Rank(), Comm: r.Comm, Context: r.Context, Window: window, Yield: true}, tokens)
				if least, err := minAllocations(r, k, 5); err != nil || least != 0 {
					return fmt.Errorf("%+v: %d allocations, error %w", b.Variant, least, err)
				}
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	})
}
