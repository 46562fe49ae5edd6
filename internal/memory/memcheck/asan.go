//go:build asan

package memcheck

/*
#include <sanitizer/asan_interface.h>
#include <stdint.h>

static void poison(uintptr_t address, size_t bytes) { __asan_poison_memory_region((void *)address, bytes); }
static void unpoison(uintptr_t address, size_t bytes) { __asan_unpoison_memory_region((void *)address, bytes); }
*/
import "C"

// Enabled says whether this build has a checker.
const Enabled = true

func mark(address uintptr, bytes int, to state) {
	if to == noAccess {
		C.poison(C.uintptr_t(address), C.size_t(bytes))
	} else {
		C.unpoison(C.uintptr_t(address), C.size_t(bytes))
	}
}
