//go:build !asan && !(valgrind && (amd64 || arm64))

package memcheck

// Enabled says whether this build has a checker.
const Enabled = false

func mark(uintptr, int, state) {}
