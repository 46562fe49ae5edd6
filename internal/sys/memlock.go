package sys

import (
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// LockedMemory gives the limit on what this process may pin for a NIC, and the bytes that it has pinned.
// limited is false if there is no limit, or the process is exempt.
func LockedMemory() (limit, pinned int64, limited bool) {
	var resource unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &resource) != nil || resource.Cur > math.MaxInt64 || mayLockBeyond(resource.Cur) {
		return 0, 0, false
	}
	kib, _ := numberIn(os.DirFS("/proc/self"), "status", "VmPin:")
	return int64(resource.Cur), kib << 10, true
}

// mayLockBeyond asks the kernel, since root in a user namespace has CAP_IPC_LOCK and is limited all the same.
// An inaccessible mapping counts against the limit, but takes no memory.
func mayLockBeyond(limit uint64) bool {
	beyond, err := unix.Mmap(-1, 0, int(limit)+os.Getpagesize(), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_LOCKED)
	return err == nil && unix.Munmap(beyond) == nil
}
