package check

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// attempt is the job as one check sees it. It can fail while the real job goes on to the next check.
//
// A rank that has ended takes part in one more all-gather, and says so there. Any rank that is still going
// learns of it in that same all-gather, whatever it meant it for, so that all stay in step.
type attempt struct {
	fabric.Job
	timeout time.Duration
	failure atomic.Pointer[error]
	over    bool // all ranks know
}

var errAbandoned = errors.New("another rank has given up")

const going, ended = 0, 1

func (a *attempt) Timeout() time.Duration { return a.timeout }

func (a *attempt) fail(cause error) { a.failure.CompareAndSwap(nil, &cause) }

func (a *attempt) Err() error {
	if failure := a.failure.Load(); failure != nil {
		return *failure
	}
	return a.Job.Err()
}

func (a *attempt) AllGather(part []byte) ([][]byte, error) {
	if err := a.Err(); err != nil {
		return nil, err
	}
	parts, err := a.Job.AllGather(append([]byte{going}, part...))
	for rank, theirs := range parts {
		a.over, parts[rank] = a.over || theirs[0] == ended, theirs[1:]
	}
	if a.over {
		a.fail(errAbandoned)
	}
	if err = cmp.Or(err, a.Err()); err != nil {
		return nil, err
	}
	return parts, nil
}

func (a *attempt) end() (err error) {
	if !a.over {
		_, err = a.Job.AllGather([]byte{ended})
	}
	return err
}
