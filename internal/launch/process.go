package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

var errLauncherDied = fmt.Errorf("%w: the launcher died", ErrInterrupted)

// ancestorsWith counts the nearest ancestors that began with the variable as this process has it,
// such as shells and profilers. The next one set it: its pid is 0 if it is not visible, as from
// inside a container.
func ancestorsWith(variable string) (count, setter int) {
	entry := variable + "=" + os.Getenv(variable)
	for pid := os.Getppid(); pid > 1; count++ {
		entries, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		if !slices.Contains(strings.Split(string(entries), "\x00"), entry) {
			return count, pid
		}
		_, pid = processState(pid)
	}
	return count, 0
}

func processName(pid int) string {
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	return strings.TrimSpace(string(name))
}

// processState returns a process's state letter and parent, or zeros if it is gone.
func processState(pid int) (state byte, parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 2 {
		return 0, 0
	}
	parent, _ = strconv.Atoi(fields[1])
	return fields[0][0], parent
}

// watchProcess interrupts the job when the launcher dies, which not every launcher arranges.
func watchProcess(pid int, interrupt context.CancelCauseFunc) {
	if pid == 0 {
		return
	}
	// A stopped rank must be woken to notice.
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGCONT), 0, 0, 0)
	if fd, err := unix.PidfdOpen(pid, 0); err == nil {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			_, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1)
		}
		_ = unix.Close(fd)
	}
	// Kernels before 5.3 have no pidfd. /proc may hide other users' processes, so signal 0 decides.
	for {
		if state, _ := processState(pid); state == 'Z' || errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			interrupt(errLauncherDied)
			return
		}
		time.Sleep(time.Second)
	}
}

// mappedLibrary returns the path, if any, of a library with this name that a process has loaded.
func mappedLibrary(pid int, name string) []string {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	for line := range strings.Lines(string(maps)) {
		if start := strings.IndexByte(line, '/'); start >= 0 {
			if path := strings.TrimSpace(line[start:]); strings.HasPrefix(filepath.Base(path), name) {
				return []string{path}
			}
		}
	}
	return nil
}

func isSocket(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFSOCK
}
