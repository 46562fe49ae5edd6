package sys

import (
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

var foreignSetUp sync.Mutex

// Shielded runs the set-up of a C library and then undoes what such libraries do to a process
// unasked. They install signal handlers, which crash Go or exit without saving anything, and some
// bind the calling thread to CPU 0.
func Shielded(setUp func()) {
	foreignSetUp.Lock()
	defer foreignSetUp.Unlock()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var affinity unix.CPUSet
	if unix.SchedGetaffinity(0, &affinity) == nil {
		defer func() { _ = unix.SchedSetaffinity(0, &affinity) }()
	}
	type action [4]uint64 // the kernel's struct sigaction
	const maskBytes = 8
	var actions [32]action
	for signal := 1; signal < len(actions); signal++ {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), 0, uintptr(unsafe.Pointer(&actions[signal])), maskBytes, 0, 0)
	}
	setUp()
	for signal := 1; signal < len(actions); signal++ {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&actions[signal])), 0, maskBytes, 0, 0)
	}
}
