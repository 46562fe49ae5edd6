package gpu

import (
	"errors"
	"fmt"
	"time"

	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// ErrOverdue says that the stream is still busy.
var ErrOverdue = errors.New("the kernel has not ended")

// Await waits for the stream, for as long as watch finds nothing wrong. Our own kernels give up by
// themselves. NCCL's code does not, so with it there is a limit, unless that is 0.
func Await(context *cuda.Context, limit time.Duration, watch func() error, rest func()) error {
	for began := time.Now(); ; rest() {
		idle, err := context.Idle()
		if err = errors.Join(err, watch()); err != nil || idle {
			return err
		}
		if limit > 0 && time.Since(began) > limit {
			return fmt.Errorf("%w after %v", ErrOverdue, limit)
		}
	}
}

// AwaitKernel is Await for one of our kernels, which may be on NCCL's GIN.
func (s *Session) AwaitKernel(progress func() error) error {
	job, limit, rest := s.Job, time.Duration(0), sys.Yield
	if s.GIN != nil {
		rest = func() { time.Sleep(500 * time.Microsecond) } // NCCL's proxy thread may have only this CPU
		if job.Timeout() > 0 {
			limit = job.Timeout() + 5*time.Second
		}
	}
	err := Await(s.Context, limit, func() error { return errors.Join(job.Err(), s.GIN.backgroundError(), progress()) }, rest)
	if errors.Is(err, ErrOverdue) {
		err = fmt.Errorf("%w; it may be in NCCL's flush", err)
	}
	return err
}

// ErrStuck leaves a thread inside a library, so that nothing more can be tried or freed.
var ErrStuck = errors.New("NCCL did not return")

// Within puts a deadline, unless that is 0, on a call that waits for other ranks, since NCCL has none.
func Within(timeout time.Duration, context *cuda.Context, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- context.Do(call) }()
	var deadline <-chan time.Time
	if timeout > 0 {
		deadline = time.After(timeout)
	}
	select {
	case err := <-done:
		return err
	case <-deadline:
		return fmt.Errorf("%w within %v; NCCL_DEBUG=INFO shows where it is", ErrStuck, timeout)
	}
}

// Together makes such a call on every rank, and has all agree on how it went.
func Together(job fabric.Job, context *cuda.Context, call func() error) error {
	err := Within(job.Timeout(), context, call)
	if errors.Is(err, ErrStuck) {
		return err
	}
	return Agree(job, err)
}
