package gin_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

func TestEveryPutLandsBeforeABarrierAcrossHostsEnds(t *testing.T) {
	for seed, hosts := range []string{"aaaab", "abcab", "aabb"} {
		fake := &transporttest.Fake{Seed: uint64(seed)}
		err := transporttest.RunRanks(len(hosts), time.Minute, func(inner *transporttest.Job) error {
			job := transporttest.OnHosts{Job: inner, Hosts: hosts}
			domain, err := fake.Open(job)
			if err != nil {
				return err
			}
			comm, err := gin.Open((*transport.Domain)(fabric.NewHandle(job, domain)), gin.Config{Yield: true})
			if err != nil {
				return err
			}
			window, err := comm.Allocate(8 * len(hosts))
			for round := byte(1); round <= 20 && err == nil; round++ {
				err = exchange(comm, window, round)
			}
			if err != nil {
				return err
			}
			return comm.Close()
		})
		if err != nil {
			t.Errorf("on hosts %s: %v", hosts, err)
		}
	}
}

func exchange(comm *gin.Comm, window *gin.Window, value byte) (err error) {
	context := comm.Context(0)
	for peer := range comm.Size() {
		err = errors.Join(err, context.PutValue(&gin.Op{Peer: peer, Remote: window.At(8 * comm.Rank()), Bytes: 1, Value: uint64(value)}))
	}
	if err = errors.Join(err, context.Barrier()); err != nil {
		return err
	}
	for peer := range comm.Size() {
		if got := window.Bytes()[8*peer]; got != value {
			return fmt.Errorf("after barrier %d, rank %d's put is still %d", value, peer, got)
		}
	}
	return context.Barrier()
}

func TestABarrierThatTimesOutNamesTheRankThatItWaitsFor(t *testing.T) {
	err := onFake(2, 100*time.Millisecond).Run(gin.Config{}, func(r *transporttest.Rank) error {
		if r.Comm.Rank() == 0 {
			_, err := r.Job.AllGather(nil) // which lasts until rank 1 has given up
			return err
		}
		return r.Barrier()
	})
	if err == nil || !strings.Contains(err.Error(), "waiting for rank 0 at a barrier") {
		t.Errorf("got %v", err)
	}
}

// Ranks 1 and 2 are the group's 0 and 1, so by the group's numbers rank 1 would seem to wait for itself.
func TestABarrierOfAGroupNamesTheLateRankByItsNumberInTheJob(t *testing.T) {
	var waited error
	fake, gaveUp := &transporttest.Fake{}, make(chan struct{})
	err := transporttest.RunRanks(3, time.Minute, func(job *transporttest.Job) error {
		group := fabric.Split(impatient{job}, func(rank int) int { return min(rank, 1) })
		if job.Rank() == 0 {
			return group.Rejoin()
		}
		domain, err := fake.Open(group)
		if err != nil {
			return err
		}
		comm, err := gin.Open((*transport.Domain)(fabric.NewHandle(group, domain)), gin.Config{Yield: true})
		if err != nil {
			return err
		}
		if job.Rank() == 1 {
			waited = comm.Context(0).Barrier()
			close(gaveUp)
		}
		<-gaveUp
		return group.Rejoin()
	})
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(fmt.Sprint(waited), "waiting for rank 2 of the job at a barrier") {
		t.Errorf("got %v", waited)
	}
}

// impatient shortens only gin's waits, and not those of the job's own channel.
type impatient struct{ fabric.Job }

func (impatient) Timeout() time.Duration { return 20 * time.Millisecond }
