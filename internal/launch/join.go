package launch

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ginbench/ginbench/internal/launch/control"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/results"
)

var errTimeout = errors.New("no answer in time")

// Join connects this rank to the others. The timeout bounds this and every later wait of the job;
// 0 means no bound. If ctx ends, now or later, the job is interrupted.
//
// Call Close afterwards even if Join fails.
func (j *Job) Join(ctx context.Context, timeout time.Duration) error {
	j.timeout = timeout
	life, interrupt := context.WithCancelCause(context.Background())
	stopForwarding := context.AfterFunc(ctx, func() { interrupt(fmt.Errorf("%w: %w", ErrInterrupted, context.Cause(ctx))) })
	joining, abandon := context.WithCancelCause(life)
	defer abandon(nil)

	err := j.connect(joining, interrupt, abandon)
	if err != nil {
		stopForwarding()
		if cause := context.Cause(joining); cause != nil {
			err = j.abandoned(cause)
		}
		return j.Abort(err)
	}
	j.stopWatch = context.AfterFunc(life, func() { _ = j.client.Abort(context.Cause(life)) })
	defer context.AfterFunc(joining, func() { _ = j.client.Abort(context.Cause(joining)) })()
	err = j.client.AwaitMembers()
	if keeper, keeps := j.bootstrap.(secretKeeper); keeps {
		forgetting, cancel := context.WithTimeout(context.Background(), control.GracePeriod)
		defer cancel()
		keeper.Forget(forgetting)
	}
	return err
}

// abandoned is the error of a join that was called off, which every rank sees and rank 0 reports.
func (j *Job) abandoned(cause error) error {
	var failure *control.Failure
	if errors.As(cause, &failure) {
		return failure
	}
	return &control.Failure{Failure: results.Failure{Kind: results.FailureInterrupted}, Reason: cause.Error(), Quiet: j.rank != 0}
}

// connect reaches the launcher, gets the hub's endpoint from it, and connects to the hub.
func (j *Job) connect(ctx context.Context, interrupt, abandon context.CancelCauseFunc) error {
	limited, cancel := j.withTimeout(ctx)
	defer cancel()
	endpoint := control.Endpoint{Secret: []byte(rand.Text())}
	var err error
	go watchProcess(j.launcherPID, interrupt)
	switch {
	case j.launcher.name == launcherLocal:
		endpoint, err = listenToSupervisor(interrupt, abandon)
	case j.isNode: // which waits for as long as Nodes.Wait says
		j.bootstrap, err = j.launcher.open(ctx, &j.origin)
	default:
		j.bootstrap, err = j.launcher.open(limited, &j.origin)
	}
	if errors.As(err, new(*control.Failure)) {
		return err
	} else if err != nil {
		return fmt.Errorf("%s=%s says that a launcher started this process as rank %d, but it cannot be reached: %w",
			j.variable, os.Getenv(j.variable), j.rank, err)
	}
	if j.rank == 0 {
		ranks := j.size * j.perTask
		if j.isNode {
			ranks = j.size
		}
		if j.hub, err = control.Listen(endpoint.Secret, ranks, j.remote, j.timeout, abandon); err != nil {
			return err
		}
		endpoint = j.hub.Endpoint
	}
	if j.bootstrap != nil {
		if endpoint, err = j.broadcastEndpoint(ctx, endpoint); err != nil {
			return err
		}
	}
	if session, isSSH := j.bootstrap.(sshBootstrap); isSSH {
		go session.watch(interrupt)
	}
	j.secret = endpoint.Secret
	if j.perTask > 1 {
		if err := j.startRestOfTask(endpoint); err != nil {
			return err
		}
	}

	host, _ := os.Hostname()
	limited, cancel = j.withTimeout(ctx)
	defer cancel()
	j.client, err = control.Dial(limited, endpoint, control.Member{Rank: j.rank, Host: host, PID: os.Getpid()}, j.timeout)
	if sys.OutOfDescriptors(err) {
		return fmt.Errorf("rank %d (host %s): %w", j.rank, host, err)
	} else if err != nil {
		return &control.Failure{Stuck: true, Quiet: !j.remote && j.rank > 1,
			Reason: fmt.Sprintf("rank %d (host %s) could not reach rank 0 within %v: %v", j.rank, host, j.timeout, err)}
	}
	return nil
}

func (j *Job) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if j.timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, j.timeout, errTimeout)
}

// broadcastEndpoint has the launcher carry the hub's endpoint from rank 0 to every rank.
func (j *Job) broadcastEndpoint(ctx context.Context, endpoint control.Endpoint) (control.Endpoint, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	tracker, tracksPresence := j.bootstrap.(presenceTracker)
	if j.timeout > 0 {
		go func() {
			j.waitForAbsent(ctx, tracker)
			giveUp(errTimeout)
		}()
	}
	encoded, err := json.Marshal(endpoint)
	if err == nil {
		encoded, err = j.bootstrap.Broadcast(ctx, encoded)
	}
	if errors.Is(err, errTimeout) && tracksPresence {
		return endpoint, j.findAbsent(tracker)
	}
	if err == nil {
		endpoint = control.Endpoint{}
		err = json.Unmarshal(encoded, &endpoint)
	}
	if err != nil {
		return endpoint, &control.Failure{Stuck: true, Quiet: errors.Is(err, errTimeout) && !j.remote && j.rank > 1,
			Reason: fmt.Sprintf("rank %d could not learn rank 0's address through %s (%s): %v", j.rank, j.launcher.name, j.variable, err)}
	}
	return endpoint, nil
}
