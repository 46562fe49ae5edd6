package own

import (
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/results"
)

// This file keeps a user's function from ending a rank without a word, or from never ending.

const (
	inHarness = iota
	inPrepare
	inRun
	inCheck
	places
)

var stepNames = [places]string{inPrepare: "Prepare", inRun: "Run", inCheck: "Check"}

// calls is the number of the latest call times places, plus the place that the rank is in.
type calls struct{ atomic.Uint64 }

func (r *Round) call(place uint64, step Step) (err error) {
	defer catch(stepNames[place], &err)
	r.suite.calls.Add(places + place)
	err = step(r)
	r.suite.calls.Add(-place)
	return err
}

// catch turns a panic into an error that says where it was.
func catch(name string, err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	frame, more := frames.Next()
	for more && (strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/")) {
		frame, more = frames.Next()
	}
	*err = failure.Mark(results.FailureOther, fmt.Errorf("the benchmark's %s panicked at %s:%d: %v", name, frame.File, frame.Line, cause))
}

func errStuck(name string, patience time.Duration) error {
	return failure.Mark(results.FailureUnresponsive, fmt.Errorf("the benchmark's %s has not returned after %v; if it needs longer, raise --timeout", name, patience))
}

// Watch reports a call that lasts longer than patience, until stop is called.
func (s *Suite) Watch(patience time.Duration, report func(error)) (stop func()) {
	if patience == 0 {
		return func() {}
	}
	done := make(chan struct{})
	go func() {
		seen, since := uint64(0), time.Now()
		for ticks := time.Tick(patience / 4); ; {
			select {
			case <-done:
				return
			case <-ticks:
			}
			if now := s.calls.Load(); now != seen || now%places == inHarness {
				seen, since = now, time.Now()
			} else if time.Since(since) >= patience {
				report(errStuck(stepNames[now%places], patience))
				return
			}
		}
	}()
	return func() { close(done) }
}

func within(patience time.Duration, name string, call func() error) error {
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() { done <- err }()
		defer catch(name, &err)
		err = call()
	}()
	var expired <-chan time.Time
	if patience > 0 {
		expired = time.After(patience)
	}
	select {
	case err := <-done:
		return err
	case <-expired:
		return errStuck(name, patience)
	}
}
