package gpu

import (
	"errors"
	"fmt"
	"time"

	"github.com/ginbench/ginbench/internal/sys"
)

// Copy puts a copy between device addresses on the stream.
func (s *Session) Copy(to, from Address, bytes int) error { return s.context.Copy(to, from, bytes) }

// Idle reports whether the stream is empty, and gives the error of a kernel that faulted.
func (s *Session) Idle() (bool, error) { return s.context.Idle() }

// Drain waits for the stream, for at most limit unless that is 0.
func (s *Session) Drain(limit time.Duration) error { return s.await(limit, s.Job.Err, sys.Yield) }

var errOverdue = errors.New("the kernel has not ended")

// await gives up as soon as watch finds something wrong, and calls rest between two looks.
func (s *Session) await(limit time.Duration, watch func() error, rest func()) error {
	for began := time.Now(); ; rest() {
		idle, err := s.Idle()
		if err = errors.Join(err, watch()); err != nil || idle {
			return err
		}
		if limit > 0 && time.Since(began) > limit {
			return fmt.Errorf("%w after %v", errOverdue, limit)
		}
	}
}

// ErrStuck leaves a thread inside a library, so that nothing more can be tried or freed.
var ErrStuck = errors.New("NCCL did not return")

func stuck(timeout time.Duration) error {
	return fmt.Errorf("%w within %v; NCCL_DEBUG=INFO shows where it is", ErrStuck, timeout)
}

// within puts a deadline, unless that is 0, on a call that waits for other ranks, since NCCL has none.
func (s *Session) within(timeout time.Duration, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- s.Do(call) }()
	var deadline <-chan time.Time
	if timeout > 0 {
		deadline = time.After(timeout)
	}
	select {
	case err := <-done:
		return err
	case <-deadline:
		return stuck(timeout)
	}
}

// together makes such a call on every rank, and has all agree on how it went.
func (s *Session) together(call func() error) error {
	err := s.within(s.Job.Timeout(), call)
	if errors.Is(err, ErrStuck) {
		return err
	}
	return Agree(s.Job, err)
}

// FreeMemory is that of the GPU, in bytes.
func (s *Session) FreeMemory() (int, error) { return s.context.FreeMemory() }

// Release ends a session that has shared nothing with other ranks. Unlike Close, it is not collective.
func (s *Session) Release() error { return s.free() }
