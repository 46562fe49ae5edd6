package fabric_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

func TestValuesAreExchanged(t *testing.T) {
	err := transporttest.RunRanks(3, time.Minute, func(job *transporttest.Job) error {
		var lack error
		if job.Rank() > 0 {
			lack = fmt.Errorf("lack%d", job.Rank())
		}
		gathered, err1 := fabric.Gather(job, 10+job.Rank())
		root, err2 := fabric.Broadcast(job, 20+job.Rank())
		last, err3 := fabric.AllReduce(job, 30+job.Rank(), func(all []int) int { return all[2] })
		absent, err4 := fabric.AbsentAnywhere(job, lack)
		present, err5 := fabric.AbsentAnywhere(job, nil)
		want := []string{"[10 11 12]", "[]", "[]"}[job.Rank()] + " 20 32 lack1 <nil>"
		if got := fmt.Sprint(gathered, root, last, absent, present); got != want {
			t.Errorf("rank %d has %s, want %s", job.Rank(), got, want)
		}
		return errors.Join(err1, err2, err3, err4, err5)
	})
	if err != nil {
		t.Error(err)
	}
}

func TestAFailedExchangeIsNoAbsence(t *testing.T) {
	_ = transporttest.RunRanks(2, time.Minute, func(job *transporttest.Job) error {
		if job.Rank() == 1 {
			return errors.New("died")
		}
		if absent, err := fabric.AbsentAnywhere(job, errors.New("lack")); absent != nil || err == nil {
			t.Errorf("got %v and %v", absent, err)
		}
		return nil
	})
}

func TestAFailureKeepsItsKindOnEveryRank(t *testing.T) {
	err := transporttest.RunRanks(3, time.Minute, func(job *transporttest.Job) error {
		var own error
		if job.Rank() == 1 {
			own = failure.WrongDataf("a byte differs")
		}
		_, err := fabric.Agree(job.AllGather, nil, own)
		if kind := failure.Of(err).Kind; kind != results.FailureWrongData {
			t.Errorf("rank %d has %v, of the kind %s", job.Rank(), err, kind)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
