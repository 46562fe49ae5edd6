// Package transporttest holds a fake transport that takes every liberty that the contract allows, and
// jobs whose ranks are goroutines.
package transporttest

import (
	"context"
	"crypto/rand"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/ginbench/ginbench/internal/sys/handshake"
)

// Job is one rank of a job inside this process. It is a fabric.Job.
type Job struct {
	*world
	rank int
}

type world struct {
	size    int
	timeout time.Duration
	secret  []byte
	life    context.Context
	fail    context.CancelCauseFunc

	mu       sync.Mutex
	exchange *exchange
}

type exchange struct {
	parts    [][]byte
	arrivals int
	done     chan struct{}
}

// RunRanks runs body as every rank of a job, and returns the first error that any of them had.
func RunRanks(size int, timeout time.Duration, body func(*Job) error) error {
	// Each spinning rank needs a thread, or it would hold up the others for a whole time slice.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4*size + 4))
	w := &world{size: size, timeout: timeout, secret: []byte(rand.Text())}
	w.life, w.fail = context.WithCancelCause(context.Background())
	defer w.fail(nil)
	var ranks sync.WaitGroup
	for rank := range size {
		ranks.Go(func() {
			job := &Job{w, rank}
			if err := body(job); err != nil {
				_ = job.Abort(err)
			}
		})
	}
	ranks.Wait()
	return context.Cause(w.life)
}

// Rank implements fabric.Job.
func (j *Job) Rank() int { return j.rank }

// Size implements fabric.Job.
func (j *Job) Size() int { return j.size }

// Host implements fabric.Job.
func (j *Job) Host(int) string { return "localhost" }

// Timeout implements fabric.Job.
func (j *Job) Timeout() time.Duration { return j.timeout }

// Key implements fabric.Job.
func (j *Job) Key(purpose string) []byte { return handshake.Derive(j.secret, purpose) }

// Err implements fabric.Job.
func (j *Job) Err() error { return context.Cause(j.life) }

// Abort fails the job, and returns its first error.
func (j *Job) Abort(cause error) error {
	j.fail(fmt.Errorf("rank %d: %w", j.rank, cause))
	return j.Err()
}

// AllGather implements fabric.Job.
func (j *Job) AllGather(part []byte) ([][]byte, error) {
	j.mu.Lock()
	if j.exchange == nil {
		j.exchange = &exchange{parts: make([][]byte, j.size), done: make(chan struct{})}
	}
	e := j.exchange
	e.parts[j.rank] = slices.Clone(part)
	e.arrivals++
	if e.arrivals == j.size {
		j.exchange = nil
		close(e.done)
	}
	j.mu.Unlock()
	select {
	case <-e.done:
		return slices.Clone(e.parts), nil
	case <-j.life.Done():
		return nil, j.Err()
	case <-time.After(j.timeout + time.Minute):
		return nil, fmt.Errorf("rank %d waited too long for the others", j.rank)
	}
}

// OnHosts is a Job whose ranks are on several hosts.
type OnHosts struct {
	*Job
	Hosts string // a letter for each rank
}

// Host implements fabric.Job.
func (j OnHosts) Host(rank int) string { return j.Hosts[rank : rank+1] }
