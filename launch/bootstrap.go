package launch

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"

	"github.com/ginbench/ginbench/launch/internal/control"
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

// findAbsent asks the launcher who has not arrived. The lowest rank that has does the reporting.
func (j *Job) findAbsent(tracker presenceTracker) *control.Failure {
	const atOnce = 64
	ctx, cancel := context.WithTimeout(context.Background(), control.GracePeriod/2)
	defer cancel()
	present := make([]bool, j.size)
	present[j.rank] = true
	ask := func(from, to int) {
		var queries sync.WaitGroup
		slots := make(chan struct{}, atOnce)
		for rank := from; rank < to && ctx.Err() == nil; rank++ {
			slots <- struct{}{}
			queries.Go(func() {
				present[rank] = present[rank] || tracker.Present(ctx, rank)
				<-slots
			})
		}
		queries.Wait()
	}
	ask(0, min(j.size, atOnce))
	if slices.Index(present, true) < j.rank {
		return &control.Failure{Reason: "not every rank joined", Stuck: true, Quiet: true}
	}
	ask(atOnce, j.size)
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
