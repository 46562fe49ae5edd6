// Package launch tells a process which rank of a job it is and connects it to the other ranks,
// under mpirun, srun or torchrun, as one process on each of several hosts, or with no launcher at all.
//
// A program calls [Find]. If there is no launcher it calls [Spawn], which runs it again as several
// ranks. Each rank then calls [Job.Join], does its work, and calls [Job.Close].
package launch

import (
	"context"
	"time"

	"github.com/ginbench/ginbench/internal/launch"
)

var (
	// ErrNoLauncher is Find's answer in a process that no launcher started.
	ErrNoLauncher = launch.ErrNoLauncher
	// ErrInterrupted matches the error of a job that was ended from outside: by the context given
	// to Join, or by the death of its launcher.
	ErrInterrupted = launch.ErrInterrupted
	// ErrReportedByPeer matches a job's error on all ranks but one. That one should print it.
	ErrReportedByPeer = launch.ErrReportedByPeer
	// ErrMaybeOneOfSeveral matches Find's error where the environment hints at other hosts, as in a batch script that has
	// forgotten srun. A program that has been told to use this host alone can take it for ErrNoLauncher.
	ErrMaybeOneOfSeveral = launch.ErrMaybeOneOfSeveral
)

// Find reads from the environment which launcher started this process. It returns ErrNoLauncher if
// none did, and another error if one did but offers no way to the other ranks.
func Find() (*Job, error) {
	job, err := launch.Find()
	return (*Job)(job), err
}

// Spawn runs this program again, with the same arguments, as a job of several ranks on this host,
// and returns the status to exit with. It passes on signals, and leaves no rank behind.
//
// The error tells of what the ranks could not report themselves, such as one being killed.
func Spawn(ranks int) (status int, err error) { return launch.Spawn(ranks) }

// Job is one rank's view of a job. Join, AllGather, Gather and Close are collective: every rank
// calls them, in the same order, from one goroutine at a time.
type Job launch.Job

func (j *Job) inner() *launch.Job { return (*launch.Job)(j) }

// Join connects this rank to the others. The timeout bounds this and every later wait of the job;
// 0 means no bound. If ctx ends, now or later, the job is interrupted.
//
// Call Close afterwards even if Join fails.
func (j *Job) Join(ctx context.Context, timeout time.Duration) error {
	return j.inner().Join(ctx, timeout)
}

// Rank is this process's number, from 0.
func (j *Job) Rank() int { return j.inner().Rank() }

// Size is the number of ranks. Until Join returns, it is 0 under some PMIx launchers.
func (j *Job) Size() int { return j.inner().Size() }

// Launcher names what started the job, such as "local", "pmix", "slurm" or "torchrun".
func (j *Job) Launcher() string { return j.inner().Launcher() }

// Timeout is the longest that the job waits without progress, as given to Join.
func (j *Job) Timeout() time.Duration { return j.inner().Timeout() }

// Host names the host of a rank of a joined job.
func (j *Job) Host(rank int) string { return j.inner().Host(rank) }

// Key returns 32 bytes that are the same on every rank of a joined job, and unknown outside it.
func (j *Job) Key(purpose string) []byte { return j.inner().Key(purpose) }

// AllGather returns each rank's part, by rank.
func (j *Job) AllGather(part []byte) ([][]byte, error) { return j.inner().AllGather(part) }

// Gather is AllGather with a result on rank 0 alone.
func (j *Job) Gather(part []byte) ([][]byte, error) { return j.inner().Gather(part) }

// Abort ends the job on every rank and returns the job's error. That names a rank that has died or
// stopped, if there is one, and otherwise gives the first cause that any rank reported.
func (j *Job) Abort(cause error) error { return j.inner().Abort(cause) }

// Err is nil until the job fails. It is cheap enough to call in a polling loop.
func (j *Job) Err() error { return j.inner().Err() }

// Failed returns a channel that is closed when a joined job fails.
func (j *Job) Failed() <-chan struct{} { return j.inner().Failed() }

// Leave waits until every rank has finished, and returns the job's error. After it returns nil the
// job can no longer fail. Close calls it if the caller has not.
func (j *Job) Leave() error { return j.inner().Leave() }

// Close leaves the job and finalizes with the launcher. If a rank is stuck, it has the launcher
// kill the job, this process included, so report the job's error and save results first.
func (j *Job) Close() error { return j.inner().Close() }
