package launch

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/launch/internal/control"
	"github.com/ginbench/ginbench/launch/internal/pmi"
	"github.com/ginbench/ginbench/launch/internal/pmix"
)

// bootstrap is the launcher's out-of-band channel, by which the ranks find rank 0.
type bootstrap interface {
	// Broadcast returns rank 0's data.
	Broadcast(ctx context.Context, data []byte) ([]byte, error)
	// Abort ends ranks that cannot end by themselves.
	Abort(ctx context.Context)
	Finalize(ctx context.Context)
}

// presenceTracker is a bootstrap whose Broadcast waits for every rank, and which can say who it waits for.
type presenceTracker interface {
	Announce(ctx context.Context)
	Present(ctx context.Context, rank int) bool
}

func (j *Job) openBootstrap(ctx context.Context) error {
	switch j.launcher {
	case launcherPMI:
		conn, relay, err := takeOverSocket(os.Getenv("PMI_FD"))
		if err != nil {
			return err
		}
		client, err := pmi.Connect(ctx, conn, j.rank)
		if err != nil {
			return err
		}
		j.bootstrap = client
		go client.Serve(relay)
	case launcherPMIx:
		client, err := pmix.Connect(ctx, pmixLibraries(j.launcherPID))
		if err != nil {
			return err
		}
		j.bootstrap = client
		// A library that finds no server may carry on alone, as rank 0 of 1.
		if client.Rank() != j.rank || j.size != 0 && client.Size != j.size {
			return fmt.Errorf("PMIx answers rank %d of %d", client.Rank(), client.Size)
		}
		j.size, j.remote = client.Size, client.Remote
	default:
		j.bootstrap = newRendezvousFile(j.origin)
	}
	return nil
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

// takeOverSocket returns the inherited connection to the launcher, and puts a new socket under its
// number. An MPI in this process, which looks for the launcher there, reaches relay instead.
func takeOverSocket(descriptor string) (launcher, relay net.Conn, err error) {
	fd, err := socketNumber(descriptor)
	if err != nil {
		return nil, nil, err
	}
	inherited, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	if launcher, err = adoptSocket(inherited); err != nil {
		return nil, nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = unix.Close(pair[0]) }()
	if relay, err = adoptSocket(pair[1]); err != nil {
		return nil, nil, err
	}
	return launcher, relay, unix.Dup3(pair[0], fd, unix.O_CLOEXEC)
}

func adoptSocket(fd int) (net.Conn, error) {
	file := os.NewFile(uintptr(fd), "launcher")
	defer func() { _ = file.Close() }()
	return net.FileConn(file)
}

// pmixLibraries prefers the launcher's own copy, which need not be on the loader's path.
func pmixLibraries(launcherPID int) []string {
	if chosen := os.Getenv("GINBENCH_PMIX_LIBRARY"); chosen != "" {
		return []string{chosen}
	}
	return append(mappedLibrary(launcherPID, "libpmix.so"), "libpmix.so.2")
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
