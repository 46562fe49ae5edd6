package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ginbench/ginbench/internal/launch/control"
	"github.com/ginbench/ginbench/internal/launch/rendezvous"
	"github.com/ginbench/ginbench/results"
)

// A node that ssh has started hears from the coordinator on standard input. It answers on standard error, in lines that
// start with messageMark, since standard output has the results. Those too follow the mark.
const messageMark = "\x00ginbench\x00"

// sshd may take hours to notice that a connection has broken, so a node ends when it has heard nothing for a while.
const heartbeat, missedHeartbeats = 5 * time.Second, 6

type markedStderr struct{}

func (markedStderr) Write(line []byte) (int, error) {
	_, err := os.Stderr.WriteString(messageMark + string(line))
	return len(line), err
}

type sshBootstrap struct{ *nodeBootstrap }

func openSSH(ctx context.Context, o *origin) (bootstrap, error) {
	if _, err := os.Stdout.WriteString(messageMark); err != nil {
		return nil, err
	}
	channel := rendezvous.NewChannel(os.Stdin, markedStderr{})
	place, err := awaitPlace(ctx, channel, o.hello(), func(string) {})
	if err != nil { // which the coordinator's process reports
		return nil, &control.Failure{Failure: results.Failure{Kind: results.FailureNotJoined}, Reason: err.Error(), Quiet: true}
	}
	o.take(place)
	return sshBootstrap{&nodeBootstrap{channel, o.rank == 0, place.Secret}}, nil
}

// watch interrupts the job when the connection ends or falls silent.
func (b sshBootstrap) watch(interrupt context.CancelCauseFunc) {
	for missed := 0; missed < missedHeartbeats; missed++ { // counted one by one, so that a suspended host does not give up at once
		ctx, cancel := context.WithTimeout(context.Background(), heartbeat)
		_, err := receive(ctx, b.channel)
		cancel()
		switch {
		case err == nil:
			missed = -1
		case errors.As(err, &refusal{}):
			interrupt(fmt.Errorf("%w: %w", ErrInterrupted, err))
			return
		case errors.Is(err, errCoordinatorGone):
			missed = missedHeartbeats
		}
	}
	interrupt(fmt.Errorf("%w: the connection that started the job has ended", ErrInterrupted))
}
