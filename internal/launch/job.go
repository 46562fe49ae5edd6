// Package launch finds the launcher that started a process, and connects the ranks. The public package of the same name
// documents the part that other programs can use. The rest, such as [Nodes], serves ginbench's flags and changes with them.
package launch

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ginbench/ginbench/internal/launch/control"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/handshake"
)

// The public package explains these.
var (
	ErrNoLauncher        = errors.New("not started by a launcher")
	ErrInterrupted       = control.ErrInterrupted
	ErrReportedByPeer    = control.ErrReportedByPeer
	ErrMaybeOneOfSeveral = errors.New("this may be one of several hosts")
)

var errNotJoined = errors.New("the job has not been joined")

// Job is one rank's view of a job. Join, AllGather, Gather and Close are collective: every rank
// calls them, in the same order, from one goroutine at a time.
type Job struct {
	origin
	timeout   time.Duration
	secret    []byte
	bootstrap bootstrap
	hub       *control.Hub
	client    *control.Client
	rest      *supervisor // of this task's other ranks

	joinFailure atomic.Pointer[control.Failure]
	stopWatch   func() bool
}

// Rank is this process's number, from 0.
func (j *Job) Rank() int { return j.rank }

// Size is the number of ranks. Until Join returns, it is 0 under some PMIx launchers, and counts [Nodes] as one rank each.
func (j *Job) Size() int { return j.size }

// Launcher is the name of its entry in launchers.
func (j *Job) Launcher() string { return j.launcher.name }

// IsNode reports whether this process is one of [Nodes].
func (j *Job) IsNode() bool {
	return j.launcher.name == launcherNodes || j.launcher.name == launcherSSH
}

// Timeout is the longest that the job waits without progress, as given to Join.
func (j *Job) Timeout() time.Duration { return j.timeout }

// Host names the host of a rank of a joined job.
func (j *Job) Host(rank int) string { return j.client.Host(rank) }

// Key returns 32 bytes that are the same on every rank of a joined job, and unknown outside it.
func (j *Job) Key(purpose string) []byte { return handshake.Derive(j.secret, "user "+purpose) }

// AllGather returns each rank's part, by rank.
func (j *Job) AllGather(part []byte) ([][]byte, error) {
	if j.client == nil {
		return nil, errNotJoined
	}
	return j.client.AllGather(part)
}

// Gather is AllGather with a result on rank 0 alone.
func (j *Job) Gather(part []byte) ([][]byte, error) {
	if j.client == nil {
		return nil, errNotJoined
	}
	return j.client.Gather(part)
}

// Abort ends the job on every rank and returns the job's error. That names a rank that has died or
// stopped, if there is one, and otherwise gives the first cause that any rank reported.
func (j *Job) Abort(cause error) error {
	if j.client != nil {
		return j.client.Abort(cause)
	}
	var failure *control.Failure
	if !errors.As(cause, &failure) {
		failure = control.FailureOf(cause)
		failure.Stuck = true
	}
	j.joinFailure.CompareAndSwap(nil, failure)
	return j.Err()
}

// Err is nil until the job fails. It is cheap enough to call in a polling loop.
func (j *Job) Err() error {
	if j.client != nil {
		return j.client.Err()
	}
	if failure := j.joinFailure.Load(); failure != nil {
		return failure
	}
	return nil
}

// Failed returns a channel that is closed when a joined job fails.
func (j *Job) Failed() <-chan struct{} { return j.client.Failed() }

// Leave waits until every rank has finished, and returns the job's error. After it returns nil the
// job can no longer fail. Close calls it if the caller has not.
func (j *Job) Leave() error {
	if j.client == nil || j.stopWatch == nil {
		return j.Err()
	}
	err := j.client.Leave(j.resumeIfStopped)
	j.stopWatch()
	j.stopWatch = nil
	return err
}

// resumeIfStopped covers the moments in which the ranks no longer watch each other. Our own supervisor
// ends a rank that is stopped then, but other launchers would wait for it for ever. It returns
// how long such a stop can last.
func (j *Job) resumeIfStopped() time.Duration {
	if j.launcher.name == launcherLocal || j.timeout == 0 {
		return 0
	}
	const longest = 2 * control.GracePeriod // by when Close has given up on the launcher
	sys.ContinueAfter(longest)
	return longest
}

// Close leaves the job and finalizes with the launcher. If a rank is stuck, it has the launcher
// kill the job, this process included, so report the job's error and save results first.
func (j *Job) Close() error {
	err := j.Leave()
	var failure *control.Failure
	stuck := errors.As(err, &failure) && failure.Stuck
	if j.client != nil {
		j.client.Close()
	} else if stuck && failure.Quiet {
		time.Sleep(control.GracePeriod) // or the launcher would kill or silence the rank that reports
	}
	if j.hub != nil {
		j.hub.Close()
	}
	j.awaitRestOfTask()
	if j.bootstrap != nil {
		ctx, cancel := context.WithTimeout(context.Background(), control.GracePeriod)
		defer cancel()
		if stuck {
			time.Sleep(250 * time.Millisecond) // an abort can overtake the launcher's forwarding of our error message
			j.bootstrap.Abort(ctx)
		} else {
			j.bootstrap.Finalize(ctx)
		}
	}
	j.hub, j.bootstrap = nil, nil
	return err
}
