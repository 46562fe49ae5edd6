//go:build valgrind && !asan && (amd64 || arm64)

package memcheck

// Enabled says whether this build has a checker.
const Enabled = true

// The numbers of Valgrind's client requests, which are part of its ABI.
const (
	requestCreatePool  = 0x1303
	requestDestroyPool = 0x1304
	requestAllocate    = 0x1305
	requestFree        = 0x1306
	requestMark        = 'M'<<24 | 'C'<<16 // plus a state
)

// request passes a number and five arguments to Valgrind. On a real CPU it does nothing.
//
//go:noescape
func request(words *[6]uintptr)

func mark(address uintptr, bytes int, to state) {
	request(&[6]uintptr{requestMark + uintptr(to), address, uintptr(bytes)})
}

func createPool(pool uintptr, redzone int) {
	request(&[6]uintptr{requestCreatePool, pool, uintptr(redzone)})
}

func destroyPool(pool uintptr) { request(&[6]uintptr{requestDestroyPool, pool}) }

func allocate(pool, block uintptr, bytes int) {
	request(&[6]uintptr{requestAllocate, pool, block, uintptr(bytes)})
}

func free(pool, block uintptr) { request(&[6]uintptr{requestFree, pool, block}) }
