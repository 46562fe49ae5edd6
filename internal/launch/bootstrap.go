package launch

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ginbench/ginbench/internal/launch/control"
)

// bootstrap is the launcher's out-of-band channel, by which the ranks find rank 0.
type bootstrap interface {
	// Broadcast returns rank 0's data.
	Broadcast(ctx context.Context, data []byte) ([]byte, error)
	// Abort ends ranks that cannot end by themselves.
	Abort(ctx context.Context)
	Finalize(ctx context.Context)
}

// secretKeeper is a bootstrap that holds what it has carried until it is told that the ranks have joined.
type secretKeeper interface {
	Forget(ctx context.Context)
}

// presenceTracker is a bootstrap whose Broadcast waits for every rank, and which can say who it waits for.
type presenceTracker interface {
	Announce(ctx context.Context)
	Present(ctx context.Context, rank int) bool
}

func socketNumber(descriptor string) (int, error) {
	fd, err := strconv.Atoi(descriptor)
	if err != nil || !isSocket(fd) {
		return 0, fmt.Errorf("descriptor %s is not an open socket; a wrapper may have closed it", descriptor)
	}
	return fd, nil
}

func inheritedSocket(descriptor string) (net.Conn, error) {
	fd, err := socketNumber(descriptor)
	if err != nil {
		return nil, err
	}
	return adoptSocket(fd)
}

func adoptSocket(fd int) (net.Conn, error) {
	file := os.NewFile(uintptr(fd), "launcher")
	defer func() { _ = file.Close() }()
	return net.FileConn(file)
}

// waitForAbsent returns when it is time to give up, or ctx has ended. The tracker may be nil.
func (j *Job) waitForAbsent(ctx context.Context, tracker presenceTracker) {
	lasts := func(wait time.Duration) bool {
		select {
		case <-time.After(wait):
			return true
		case <-ctx.Done():
			return false
		}
	}
	// Most jobs have joined by then, and spare the launcher a message from every rank.
	unannounced := j.timeout / 10
	if lasts(unannounced) && tracker != nil {
		tracker.Announce(ctx)
	}
	// A lower rank reports, but may have started later. Giving up before it does would end the job without a word.
	if lasts(j.timeout-unannounced) && tracker != nil && slices.Contains(presence(ctx, tracker, 0, min(j.rank, askedAtOnce)), true) {
		lasts(j.timeout)
	}
}

const askedAtOnce = 64

// presence asks the launcher about a range of ranks, for a limited time.
func presence(ctx context.Context, tracker presenceTracker, from, to int) []bool {
	ctx, cancel := context.WithTimeout(ctx, control.GracePeriod/2)
	defer cancel()
	present, slots := make([]bool, to-from), make(chan struct{}, askedAtOnce)
	var queries sync.WaitGroup
	for i := 0; i < len(present) && ctx.Err() == nil; i++ {
		slots <- struct{}{}
		queries.Go(func() {
			present[i] = tracker.Present(ctx, from+i)
			<-slots
		})
	}
	queries.Wait()
	return present
}

// findAbsent asks the launcher who has not arrived. The lowest rank that has does the reporting.
func (j *Job) findAbsent(tracker presenceTracker) *control.Failure {
	first := min(j.rank, askedAtOnce)
	present := presence(context.Background(), tracker, 0, first)
	if !slices.Contains(present, true) {
		present = append(present, presence(context.Background(), tracker, first, j.size)...)
		present[j.rank] = true
	}
	if slices.Index(present, true) < j.rank {
		return &control.Failure{Reason: "not every rank joined", Stuck: true, Quiet: true}
	}
	var missing []int
	for rank, here := range present {
		if !here {
			missing = append(missing, rank)
		}
	}
	if len(missing) == 0 {
		return &control.Failure{Stuck: true, Reason: fmt.Sprintf(
			"all %d ranks started, but the launcher did not connect them within %v", j.size, j.timeout)}
	}
	return control.Absent(missing, j.size, j.timeout)
}
