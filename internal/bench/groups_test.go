package bench

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// lockstep counts the ranks that have prepared and run a round, and fails on one that is out of step.
type lockstep struct {
	collective.Benchmark
	ranks         uint64
	prepared, ran *atomic.Uint64
}

type lockstepKernel struct {
	kernel.Kernel
	lockstep
}

func (l lockstep) Kernel(lane kernel.Lane, size int) kernel.Kernel {
	return lockstepKernel{l.Benchmark.Kernel(lane, size), l}
}

func (k lockstepKernel) Prepare(round kernel.Round) error {
	defer k.prepared.Add(1)
	return k.Kernel.Prepare(round)
}

func (k lockstepKernel) Run(round kernel.Round, laps *kernel.Laps) error {
	defer k.ran.Add(1)
	if prepared := k.prepared.Load(); prepared != round.Number*k.ranks {
		return fmt.Errorf("round %d is timed after %d preparations", round.Number, prepared)
	}
	return k.Kernel.Run(round, laps)
}

func (k lockstepKernel) Verify(round kernel.Round) error {
	if ran := k.ran.Load(); ran != round.Number*k.ranks {
		return fmt.Errorf("round %d is checked after %d runs", round.Number, ran)
	}
	return k.Kernel.(kernel.Verifier).Verify(round)
}

func TestGroupsAreTimedTogetherAndHaveTheirOwnRows(t *testing.T) {
	var observer collector
	var prepared, ran atomic.Uint64
	whole, parts := &transporttest.Fake{Seed: 1}, [3]*transporttest.Fake{{Seed: 2}, {Seed: 3}, {Seed: 4}}
	err := transporttest.RunRanks(6, time.Minute, func(job *transporttest.Job) error {
		all, err := whole.Open(job)
		if err != nil {
			return err
		}
		group := fabric.Split(job, func(rank int) int { return []int{2, 0, 2, 1, 0, 2}[rank] })
		own, err := parts[group.Colour()].Open(group)
		if err != nil {
			return err
		}
		config := gin.Config{Contexts: 1, QueueDepth: 64}
		b := collective.Benchmark{Engine: collective.Host{Config: config}, Spec: plan.Spec{Kind: plan.AllGather, Ranks: group.Size()},
			Timing: collective.Timing{Calls: 1}, Checks: 1}
		site := Site{Job: job, Clock: clock, Yield: true, World: (*transport.Domain)(fabric.NewHandle(job, all)),
			Domain: (*transport.Domain)(fabric.NewHandle(group, own))}
		return Run(site, Plan{Benchmarks: []kernel.Benchmark{lockstep{b, 6, &prepared, &ran}}, Sizes: []int{112}, Iterations: 5, Config: config}, &observer)
	})
	var got string
	for _, row := range observer.rows {
		got += fmt.Sprintf("group %d: %d ranks, %d bytes, %d calls; ", *row.Group, len(row.RankMeanUS), row.Bytes, row.Iters)
	}
	if want := "group 0: 2 ranks, 96 bytes, 5 calls; group 2: 3 ranks, 96 bytes, 5 calls; "; err != nil || got != want {
		t.Errorf("got %s error %v", got, err)
	}
}

// A rank's rail is its place on its host.
func TestGroupsByRailSendNothingAcrossRails(t *testing.T) {
	var observer collector
	var crossings atomic.Int64
	whole, rails := &transporttest.Fake{Seed: 1}, [3]*transporttest.Fake{{Seed: 2}, {Seed: 3}, {Seed: 4}}
	var prepared, ran atomic.Uint64
	err := transporttest.RunRanks(6, time.Minute, func(inner *transporttest.Job) error {
		job, rank := transporttest.OnHosts{Job: inner, Hosts: "aaabbb"}, inner.Rank()
		group := fabric.Split(job, func(rank int) int { return rank % 3 })
		all, err := whole.Open(job)
		own, ownErr := rails[rank%3].Open(group)
		if err := errors.Join(err, ownErr); err != nil {
			return err
		}
		all = &tampered{Domain: all, onPost: func(ops []fabric.Op) {
			for _, op := range ops {
				if peer := int(op.Peer); peer/3 != rank/3 && peer%3 != rank%3 {
					crossings.Add(1)
				}
			}
		}}
		config := gin.Config{Contexts: 1, QueueDepth: 64}
		b := collective.Benchmark{Engine: collective.Host{Config: config}, Spec: plan.Spec{Kind: plan.AllGather, Ranks: 2},
			Timing: collective.Timing{Calls: 1}, Checks: 1}
		site := Site{Job: job, Clock: clock, Yield: true, World: (*transport.Domain)(fabric.NewHandle(job, all)),
			Domain: (*transport.Domain)(fabric.NewHandle(group, own))}
		return Run(site, Plan{Benchmarks: []kernel.Benchmark{lockstep{b, 6, &prepared, &ran}}, Sizes: []int{64}, Iterations: 5, Config: config}, &observer)
	})
	if err != nil || len(observer.rows) != 3 || crossings.Load() != 0 {
		t.Errorf("%d rows, %d operations across rails, error %v", len(observer.rows), crossings.Load(), err)
	}
}
