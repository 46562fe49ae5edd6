package sys

import (
	"fmt"
	"runtime"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// CPU is one hardware thread. Threads of one core share Package and Core.
type CPU struct{ ID, Package, Core int }

// AllowedCPUs lists the CPUs that the calling thread may run on.
func AllowedCPUs() ([]CPU, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, fmt.Errorf("read CPU affinity: %w", err)
	}
	var cpus []CPU
	for id := range int(unsafe.Sizeof(set)) * 8 {
		if set.IsSet(id) {
			cpus = append(cpus, CPU{id, topologyNumber(id, "physical_package_id", 0), topologyNumber(id, "core_id", id)})
		}
	}
	return cpus, nil
}

func topologyNumber(cpu int, name string, fallback int) int {
	number, err := strconv.Atoi(readLine(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/%s", cpu, name)))
	if err != nil {
		return fallback
	}
	return number
}

// Pin ties the calling goroutine to its thread for good, and the thread to one CPU.
func Pin(cpu int) error {
	runtime.LockOSThread()
	var set unix.CPUSet
	set.Set(cpu)
	if err := unix.SchedSetaffinity(0, &set); err != nil {
		return fmt.Errorf("pin to CPU %d: %w", cpu, err)
	}
	return nil
}

// Yield offers the CPU to another thread. A loop around it spends its time in the kernel, where Go's
// signals cannot preempt it, so it stays a function: its entry is where the collector can stop it.
//
//go:noinline
func Yield() { _, _ = unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// ThreadTime is how long the calling thread has been on a CPU.
func ThreadTime() time.Duration {
	var spec unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &spec) // fails only for an unknown clock
	return time.Duration(spec.Nano())
}
