package sys

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ContinueAfter has the kernel send this process one SIGCONT, which ends a stop that nothing inside
// the process could, and otherwise has no effect. Where the kernel refuses, nothing happens.
func ContinueAfter(delay time.Duration) {
	event := struct { // struct sigevent, whose zero kind of notice is a signal
		value        uint64
		signal, kind int32
		_            [48]byte
	}{signal: int32(unix.SIGCONT)}
	var timer int32
	_, _, failure := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&timer)))
	if failure == 0 {
		once := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(delay))}
		_, _, _ = unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(timer), 0, uintptr(unsafe.Pointer(&once)), 0, 0, 0)
	}
}
