package transport_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// fillQueue has rank 0 send signals to a rank that does not poll, until its queue is full. Then rank 0 does last.
func fillQueue(t *testing.T, last func() error) error {
	p := overUCX("ucx tcp", "tcp", alone)
	p.prepare(t)
	t.Setenv("UCX_TCP_SNDBUF", "16k")
	t.Setenv("UCX_TCP_RCVBUF", "16k")
	const most = 100000 // far more than the sockets hold
	subject := transporttest.Subject{Open: p.open, Ranks: 2, Timeout: time.Minute}
	return subject.Run(gin.Config{Signals: 1, QueueDepth: 16}, func(r *transporttest.Rank) (err error) {
		if err = r.Barrier(); err == nil {
			_, err = r.Comm.AllGather(nil)
		}
		if err == nil && r.Comm.Rank() == 0 {
			for sent := 0; sent < most && err == nil; sent++ {
				if err = r.Signal(&gin.Op{Peer: 1, Signal: gin.Inc(r.SignalAt(0)), Flags: gin.SkipCredit}); err == nil {
					_, err = r.ReadSignal(r.SignalAt(0)) // which reaps completions
				}
			}
			if !errors.Is(err, gin.ErrOverrun) {
				return errors.Join(err, fmt.Errorf("%d signals to a rank that takes none did not fill the queue", most))
			}
			err = last()
		}
		if err == nil {
			_, err = r.Job.AllGather(nil) // in which rank 1 waits without polling
		}
		return err
	})
}

// UCX calls an add complete even if it has only queued it, and its queue has no limit.
func TestSignalsThatUCXCannotSendKeepTheirCredits(t *testing.T) {
	if err := fillQueue(t, func() error { return nil }); err != nil {
		t.Error(err)
	}
}

// UCX crashes if it is made to cancel them.
func TestAFailedJobClosesWithSignalsThatUCXHasNotSent(t *testing.T) {
	cause := errors.New("the cause")
	if err := fillQueue(t, func() error { return cause }); !fabric.Only(err, func(e error) bool { return errors.Is(e, cause) }) {
		t.Errorf("got %v", err)
	}
}
