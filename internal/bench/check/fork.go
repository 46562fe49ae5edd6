//go:build cgo

package check

/*
#include <errno.h>
#include <signal.h>
#include <unistd.h>

// The child never returns to Go, whose other threads it lacks. It lives until it is written to, or the
// parent dies. The C library's fork also runs the network libraries' handlers.
static pid_t fork_and_wait(int readable, int writable) {
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pid_t child = fork();
	if (child == 0) {
		char nothing;
		close(writable);
		while (read(readable, &nothing, 1) < 0 && errno == EINTR) {}
		_exit(0);
	}
	int failure = errno;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = failure;
	return child;
}
*/
import "C"

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

var errNoFork error

// fork makes a child that shares this process's private pages, copy on write, until end is called.
// Go's own ways of starting a process share the address space instead, and so copy nothing.
func fork() (end func() error, err error) {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	child, err := C.fork_and_wait(C.int(pipe[0]), C.int(pipe[1]))
	_ = unix.Close(pipe[0])
	if child < 0 {
		return nil, errors.Join(fmt.Errorf("fork: %w", err), unix.Close(pipe[1]))
	}
	return func() error {
		_, err := unix.Write(pipe[1], []byte{0})
		_, _ = unix.Wait4(int(child), nil, 0, nil) // a library may have reaped it
		return errors.Join(err, unix.Close(pipe[1]))
	}, nil
}
