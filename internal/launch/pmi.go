package launch

import (
	"context"
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/internal/launch/pmi"
)

// detectPMI finds MPICH's Hydra, and srun --mpi=pmi2.
func detectPMI(getenv environment) (origin, error) {
	if getenv("PMI_FD") == "" {
		return origin{}, ErrNoLauncher
	}
	remote := getenv("MPI_LOCALNRANKS") != getenv("PMI_SIZE")
	if getenv("MPI_LOCALNRANKS") == "" && getenv.inSlurmStep() {
		remote = getenv.number("SLURM_STEP_NUM_NODES") != 1
	}
	return origin{variable: "PMI_FD", remote: remote}.numbered(getenv, "PMI_RANK", "PMI_SIZE")
}

func refusePMIPort(getenv environment) (origin, error) {
	if getenv("PMI_PORT") == "" {
		return origin{}, ErrNoLauncher
	}
	return origin{}, errors.New("PMI_PORT is set, but ginbench speaks PMI only over PMI_FD: start it without -pmi-port")
}

func openPMI(ctx context.Context, o *origin) (bootstrap, error) {
	conn, relay, err := takeOverSocket(os.Getenv("PMI_FD"))
	if err != nil {
		return nil, err
	}
	client, err := pmi.Connect(ctx, conn, o.rank)
	if err != nil {
		return nil, err
	}
	go client.Serve(relay)
	return client, nil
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
