package gin_test

import (
	"errors"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// buffering completes an add at once, and sends it only after many more polls, as a library does that is
// still connecting.
type buffering struct {
	fabric.Endpoint
	waiting           []fabric.Op
	polls, unreported int
}

type bufferingDomain struct{ fabric.Domain }

func (d bufferingDomain) Endpoint(int) (fabric.Endpoint, error) {
	endpoint, err := d.Domain.Endpoint(64)
	return &buffering{Endpoint: endpoint}, err
}

func (b *buffering) Post(ops []fabric.Op) (int, error) {
	b.waiting, b.unreported, b.polls = append(b.waiting, ops...), b.unreported+len(ops), 0
	return len(ops), nil
}

func (b *buffering) Poll() (progress fabric.Progress, err error) {
	b.polls++
	if b.polls > 50 && len(b.waiting) > 0 {
		var accepted int
		accepted, err = b.Endpoint.Post(b.waiting)
		b.waiting = b.waiting[accepted:]
	}
	_, failure := b.Endpoint.Poll()
	progress.Completed, b.unreported = b.unreported, 0
	return progress, errors.Join(err, failure)
}

func TestAWaitOnOneContextDoesNotStarveAnother(t *testing.T) {
	for _, sharing := range []gin.Sharing{gin.ShareThread, gin.ShareGPU} {
		fake := &transporttest.Fake{}
		open := func(job fabric.Job) (fabric.Domain, error) {
			domain, err := fake.Open(job)
			return bufferingDomain{domain}, err
		}
		subject := transporttest.Subject{Open: open, Ranks: 2, Timeout: 10 * time.Second}
		err := subject.Run(gin.Config{Contexts: 2, Sharing: sharing}, func(r *transporttest.Rank) error {
			// The rank that comes late finds its peer's signal there, and moves on with its own still unsent.
			time.Sleep(time.Duration(r.Comm.Rank()) * 20 * time.Millisecond)
			if sharing == gin.ShareThread { // then only closing may drive both
				return nil
			}
			if err := r.Barrier(); err != nil {
				return err
			}
			return r.Comm.Context(1).Barrier()
		})
		if err != nil {
			t.Errorf("sharing %s: %v", sharing, err)
		}
	}
}

func TestALoopOfFlushesKeepsTheTransportMoving(t *testing.T) {
	open := func(job fabric.Job) (fabric.Domain, error) {
		domain, err := new(transporttest.Fake).Open(job)
		return bufferingDomain{domain}, err
	}
	err := transporttest.Subject{Open: open, Ranks: 1, Timeout: 10 * time.Second}.Run(gin.Config{Signals: 1}, func(r *transporttest.Rank) error {
		err := r.Signal(&gin.Op{Signal: gin.Inc(r.SignalAt(0))})
		for range 1000 {
			err = errors.Join(err, r.Flush())
		}
		// This polls once, which is far too little for the signal to be sent.
		if come, _ := r.TestSignal(r.SignalAt(0), 1); !come {
			t.Error("the signal is still in the library")
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}
