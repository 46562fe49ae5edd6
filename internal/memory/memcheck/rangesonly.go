//go:build asan || !(valgrind && (amd64 || arm64))

package memcheck

// Only Valgrind has a notion of pools.

func createPool(uintptr, int)        {}
func destroyPool(uintptr)            {}
func allocate(uintptr, uintptr, int) {}
func free(uintptr, uintptr)          {}
