package memcheck

import "unsafe"

// Granule is the unit in which AddressSanitizer keeps track of memory.
const Granule = 8

// Redzone rounds the size of a redzone up to whole granules.
func Redzone(bytes int) int { return (bytes + Granule - 1) &^ (Granule - 1) }

type state uint8

const (
	noAccess state = iota
	undefined
	defined
)

// Defined says that memory may be read and written.
func Defined(memory []byte) {
	if Enabled {
		markRange(memory, defined)
	}
}

// Undefined says that memory may be written, and holds nothing worth reading yet. Only Valgrind
// tells this from Defined.
func Undefined(memory []byte) {
	if Enabled {
		markRange(memory, undefined)
	}
}

// NoAccess says that memory must not be touched.
func NoAccess(memory []byte) {
	if Enabled {
		markRange(memory, noAccess)
	}
}

// CreatePool makes all of pool inaccessible. The caller keeps Redzone(redzone) bytes free on each
// side of every block.
func CreatePool(pool []byte, redzone int) {
	if Enabled && len(pool) > 0 {
		createPool(start(pool), Redzone(redzone))
		markRange(pool, noAccess)
	}
}

// DestroyPool forgets a pool's blocks and makes it accessible, for whoever gets its addresses next.
func DestroyPool(pool []byte) {
	if Enabled && len(pool) > 0 {
		destroyPool(start(pool))
		markRange(pool, defined)
	}
}

// Allocate makes a block of a pool undefined.
func Allocate(pool, block []byte) {
	if Enabled && len(block) > 0 {
		allocate(start(pool), start(block), len(block))
		markRange(block, undefined)
	}
}

// Free makes a block of a pool inaccessible.
func Free(pool, block []byte) {
	if Enabled && len(block) > 0 {
		free(start(pool), start(block))
		markRange(block, noAccess)
	}
}

func start(memory []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(memory))) }

func markRange(memory []byte, to state) {
	if len(memory) > 0 {
		address, bytes := roundDown(start(memory), len(memory))
		mark(address, bytes, to)
	}
}

// roundDown moves the start of a range to a granule's, and keeps its end.
func roundDown(address uintptr, bytes int) (uintptr, int) {
	excess := address % Granule
	return address - excess, bytes + int(excess)
}
