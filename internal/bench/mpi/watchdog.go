package mpi

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ginbench/ginbench/internal/launch"
)

// watchdog ends the job when MPI, whose calls have no timeout and cannot be cancelled, is stuck.
type watchdog struct {
	inside  atomic.Pointer[string] // a new pointer for each call of the binding; nil between them
	stopped chan struct{}
}

// watch takes a count that grows while a call of the binding makes progress.
func watch(job *launch.Job, progress func() uint64) *watchdog {
	w := &watchdog{stopped: make(chan struct{})}
	if job.Timeout() > 0 {
		go w.monitor(job, progress)
	}
	return w
}

func (w *watchdog) enter(what string) { w.inside.Store(&what) }
func (w *watchdog) leave()            { w.inside.Store(nil) }
func (w *watchdog) stop()             { close(w.stopped) }

func (w *watchdog) monitor(job *launch.Job, progress func() uint64) {
	// Polls are counted, not timed, so that a job that is suspended and resumed does not seem stuck.
	const pollsPerTimeout = 10
	type position struct {
		inside *string
		calls  uint64
	}
	var last position
	for unchanged := 0; unchanged < pollsPerTimeout; {
		select {
		case <-w.stopped:
			return
		case <-time.After(job.Timeout() / pollsPerTimeout):
		}
		now := position{w.inside.Load(), progress()}
		unchanged++
		if now != last || now.inside == nil {
			last, unchanged = now, 0
		}
	}
	_ = job.Abort(fmt.Errorf("%s made no progress for %v (see -T)", *last.inside, job.Timeout())) // the rank reports the job's error
}
