//go:build cgo

package nic_test

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

func severalPuts(strong bool, depth int) p2p.Spec {
	spec := p2p.Spec{Test: p2p.PingPong, Op: p2p.PutSignal, Strong: strong, SkipCredit: strong, Posts: 3}
	spec.Config = gin.Config{Contexts: 1, Counters: 1, QueueDepth: max(depth, spec.MinDepth())}
	return spec
}

func TestTheLoopInCSendsSeveralPutsOnEveryOrdering(t *testing.T) {
	needs.Time(t)
	for ordering := range nic.Confirmed + 1 {
		for _, strong := range []bool{false, true} {
			done, err := runRound(severalPuts(strong, 1), ordering, []int{0, 5, 1001}[ordering%3], true)
			if posts := map[bool]uint64{false: 3, true: 4}[strong]; err != nil || done.traffic.Operations != 13*posts || done.marks != 12 {
				t.Errorf("%s, strong %v: %+v in %d marks, error %v", ordering, strong, done.traffic, done.marks, err)
			}
		}
	}
}

func TestTheLoopInCCatchesASignalThatOvertakesAPut(t *testing.T) {
	needs.Time(t)
	for _, strong := range []bool{false, true} {
		spec := severalPuts(strong, deep)
		n := &network{rules: nic.Rules{Ordering: nic.InOrder, MaxBytes: 1 << 20}, keeps: nic.Confirmed, random: rand.New(rand.NewPCG(1, 2))}
		err := transporttest.RunRanks(2, 20*time.Second, func(job *transporttest.Job) error {
			handle := fabric.NewHandle(job, nic.NewDomain(job, simulatedDriver{n}))
			comm, err := gin.Open((*transport.Domain)(handle), spec.Config)
			if err != nil {
				return err
			}
			window, err := comm.Allocate(1 << 16)
			if err != nil {
				return err
			}
			lane := kernel.Lane{Rank: job.Rank(), Context: comm.Context(0), Replayer: handle.Replayer(0), Window: window, Bytes: 1 << 16}
			k, round := spec.Kernel(lane, 100), kernel.Round{Number: 1, Iterations: 2000, Batch: 1}
			if err := errors.Join(k.Prepare(round), lane.Context.Barrier()); err != nil {
				return err
			}
			return k.Run(round, kernel.NewLaps(round.Iterations))
		})
		if !errors.Is(err, fabric.ErrEarlySignal) {
			t.Errorf("strong %v: got %v", strong, err)
		}
	}
}
