// Package memcheck tells a memory checker what a pool is doing, since to the checker an arena is one
// large mapping in which every access is good. The build chooses the checker: AddressSanitizer with
// -asan, Valgrind's Memcheck with -tags valgrind, and otherwise none, when the calls compile to nothing.
//
// A range that starts between two granules is taken from the start of the first. Empty ranges are ignored.
//
// It makes an overrun of a window, or a use after free, show where it happens. It has these limits:
//
//   - Redzones are multiples of 8 bytes, and at least 64. They move the windows, so gin.Open refuses ranks whose
//     builds would place them differently.
//   - A checker watches a rank's own part of a window, not its mapping of a peer's. Use guards for that.
//   - AddressSanitizer does not see accesses from Go assembly, and cannot tell undefined from defined.
//   - Older Valgrinds complain about Go's DWARF 5, which -ldflags=-w leaves out.
//   - Valgrind is supported on amd64 and arm64. The arm64 client request is compiled, but has not been run under it.
//
// The tests build a program for each checker, and show that both mistakes are reported and that a clean run is not.
package memcheck
