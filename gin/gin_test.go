package gin_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// selfMapped lets the direct engine run on the fake, in a job of one rank.
type (
	selfMapped       struct{ fabric.Domain }
	selfMappedRegion struct{ fabric.Region }
)

func (d selfMapped) Allocate(id fabric.WindowID, size int) (fabric.Region, error) {
	region, err := d.Domain.Allocate(id, size)
	return selfMappedRegion{region}, err
}

func (d selfMapped) Traits() fabric.Traits { return fabric.Traits{Mapped: true} }

func (r selfMappedRegion) Mapped(int) []byte { return r.Bytes() }

func onFake(ranks int, timeout time.Duration) transporttest.Subject {
	return transporttest.Subject{Open: new(transporttest.Fake).Open, Ranks: ranks, Timeout: timeout}
}

func onBothEngines(t *testing.T, config gin.Config, body func(*transporttest.Rank) error) {
	for _, engine := range []gin.Engine{gin.Direct, gin.Queue} {
		subject := transporttest.Subject{Engine: engine, Ranks: 1, Timeout: 100 * time.Millisecond,
			Open: func(job fabric.Job) (fabric.Domain, error) {
				domain, err := new(transporttest.Fake).Open(job)
				return selfMapped{domain}, err
			}}
		if err := subject.Run(config, body); err != nil {
			t.Errorf("%s engine: %v", engine, err)
		}
	}
}

func TestAccessOutsideAWindowIsRefusedAndChangesNothing(t *testing.T) {
	onBothEngines(t, gin.Config{Signals: 1}, func(r *transporttest.Rank) error {
		window, err := r.Comm.Allocate(64)
		freed, err2 := r.Comm.Allocate(64)
		other, err3 := gin.Open(r.Domain, gin.Config{})
		if err := errors.Join(err, err2, err3); err != nil {
			return err
		}
		foreign, err := other.Allocate(64)
		if err := errors.Join(err, freed.Free()); err != nil {
			return err
		}
		copy(window.Bytes(), "source!!")
		before := slices.Clone(window.Bytes())
		for name, spoil := range map[string]func(*gin.Op){
			"past the end":       func(op *gin.Op) { op.Remote = window.At(57) },
			"local past the end": func(op *gin.Op) { op.Local = window.At(57) },
			"negative offset":    func(op *gin.Op) { op.Remote = window.At(-1) },
			"negative length":    func(op *gin.Op) { op.Bytes = -8 },
			"offset that wraps":  func(op *gin.Op) { op.Remote = window.At(math.MaxInt) },
			"length that wraps":  func(op *gin.Op) { op.Bytes = math.MaxInt },
			"no window":          func(op *gin.Op) { op.Remote = gin.Address{} },
			"freed window":       func(op *gin.Op) { op.Local = freed.At(0) },
			"foreign window":     func(op *gin.Op) { op.Remote = foreign.At(0) },
			"no such peer":       func(op *gin.Op) { op.Peer = 1 },
			"negative peer":      func(op *gin.Op) { op.Peer = -1 },
		} {
			op := gin.Op{Remote: window.At(32), Local: window.At(0), Bytes: 8}
			spoil(&op)
			if put, get := r.Put(&op), r.Get(&op); !errors.Is(put, gin.ErrOutOfBounds) || !errors.Is(get, gin.ErrOutOfBounds) {
				t.Errorf("%s: put gave %v, and get %v", name, put, get)
			}
		}
		for _, at := range []gin.Address{window.At(4), window.At(64), window.At(-8), freed.At(0), r.SignalAt(1), r.SignalAt(-1)} {
			op := gin.Op{Remote: window.At(32), Local: window.At(0), Bytes: 8, Signal: gin.Inc(at)}
			_, read := r.ReadSignal(at)
			for _, err := range []error{r.Put(&op), r.PutValue(&op), r.Signal(&op), r.WaitSignal(at, 0), r.WaitValue(at, 0), r.ResetSignal(at), read} {
				if !errors.Is(err, gin.ErrOutOfBounds) {
					t.Errorf("a signal at %+v gave %v", at, err)
				}
			}
		}
		if r.PutValue(&gin.Op{Remote: window.At(8), Bytes: 9}) == nil || freed.Free() == nil {
			t.Error("a 9-byte value or a second free was accepted")
		}
		if err := errors.Join(r.Barrier(), other.Close()); err != nil || !slices.Equal(before, window.Bytes()) {
			return errors.Join(err, fmt.Errorf("the window became %q", window.Bytes()))
		}
		return nil
	})
}

func TestAWaitEndsWithWhatItExpectedAndSaw(t *testing.T) {
	onBothEngines(t, gin.Config{Signals: 2, Counters: 1}, func(r *transporttest.Rank) error {
		if err := r.Signal(&gin.Op{Signal: gin.Add(r.SignalAt(1), 6), Counter: r.Counter(0)}); err != nil {
			return err
		}
		for wanted, err := range map[string]error{
			"signal 1 of context 0: expected 7, saw 6": r.WaitSignal(r.SignalAt(1), 7),
			"counter of context 0: expected 2, saw 1":  r.Counter(0).Wait(2),
		} {
			if !errors.Is(err, gin.ErrTimeout) || !strings.Contains(err.Error(), wanted) {
				t.Errorf("got %v, want %q", err, wanted)
			}
		}
		return nil
	})
}

func TestCountersCompareOver56Bits(t *testing.T) {
	onBothEngines(t, gin.Config{Counters: 1}, func(r *transporttest.Rank) error {
		counter := r.Counter(0)
		if err := counter.Wait(1<<55 - 1); !errors.Is(err, gin.ErrTimeout) {
			t.Errorf("0 has reached 2^55-1: %v", err)
		}
		// To a count of 0, the top of the range is the recent past, and bit 56 does not exist.
		return errors.Join(counter.Wait(1<<56-1), counter.Wait(1<<56))
	})
}

func TestSkippingCreditsInAFullQueueIsAnErrorAndLosesNothing(t *testing.T) {
	err := onFake(2, 10*time.Second).Run(gin.Config{Signals: 1, QueueDepth: 5}, func(r *transporttest.Rank) error {
		op := gin.Op{Peer: r.Next, Signal: gin.Inc(r.SignalAt(0)), Flags: gin.SkipCredit}
		for range 5 {
			if err := r.Signal(&op); err != nil {
				return err
			}
		}
		if err := r.Signal(&op); !errors.Is(err, gin.ErrOverrun) {
			t.Errorf("the sixth post in a queue of five gave %v", err)
		}
		if err := errors.Join(r.Flush(), r.Signal(&op), r.Barrier()); err != nil {
			return err
		}
		arrived, err := r.ReadSignal(r.SignalAt(0))
		if arrived != 6 {
			t.Errorf("%d of 6 accepted signals arrived", arrived)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestRanksMustAgree(t *testing.T) {
	err := onFake(3, 10*time.Second).Run(gin.Config{}, func(r *transporttest.Rank) error {
		if _, err := r.Comm.Allocate(64 + r.Comm.Rank()/2); err == nil || !strings.Contains(err.Error(), "65 on rank 2") {
			t.Errorf("unequal windows gave %v", err)
		}
		for _, config := range []gin.Config{{Signals: r.Comm.Rank()}, {Contexts: -1}, {Engine: "warp"}, {Engine: gin.Direct}} {
			if _, err := gin.Open(r.Domain, config); err == nil {
				t.Errorf("%+v was accepted", config)
			}
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestAFailedJobEndsEveryWait(t *testing.T) {
	lost := errors.New("lost")
	err := transporttest.RunRanks(2, 0, func(job *transporttest.Job) error {
		domain, _ := new(transporttest.Fake).Open(job)
		comm, err := gin.Open((*transport.Domain)(fabric.NewHandle(job, domain)), gin.Config{Signals: 1})
		if err != nil || job.Rank() == 1 {
			return errors.Join(err, lost)
		}
		return comm.Context(0).WaitSignal(comm.Context(0).SignalAt(0), 1)
	})
	if !errors.Is(err, lost) {
		t.Error(err)
	}
}
