//go:build !purego

package sys

import (
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// cachedCopyLimit is a quarter of the last cache: source and destination then take half of it.
var cachedCopyLimit = func() int {
	kib, err := strconv.Atoi(strings.TrimSuffix(readLine("/sys/devices/system/cpu/cpu0/cache/index3/size"), "K"))
	if err != nil || !cpu.X86.HasAVX2 {
		return 0
	}
	return kib << 10 / 4
}()

// copyLarge reports whether it took the copy.
func copyLarge(to, from unsafe.Pointer, bytes int) bool {
	overlap := uintptr(to)-uintptr(from) < uintptr(bytes) || uintptr(from)-uintptr(to) < uintptr(bytes)
	if bytes > cachedCopyLimit || overlap {
		return false
	}
	copyAVX2(to, from, bytes)
	return true
}

// copyAVX2 needs at least 160 bytes that do not overlap.
//
//go:noescape
func copyAVX2(to, from unsafe.Pointer, bytes int)
