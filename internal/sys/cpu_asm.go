//go:build (amd64 || arm64) && !purego

package sys

// Ticks reads the clock after all earlier instructions have finished. A Clock gives the unit.
func Ticks() int64

// Pause tells the CPU that the caller is spinning.
func Pause()

// SpinWhile polls word at most polls times, until it no longer holds old. The caller then loads it
// atomically, which is what orders the reads that follow.
//
//go:noescape
func SpinWhile(word *uint64, old uint64, polls int)

// SpinUntil is like SpinWhile, but polls until word holds wanted.
//
//go:noescape
func SpinUntil(word *uint64, wanted uint64, polls int)

// ClaimLines starts taking the cache lines from a word on for writing, and does not wait for them.
//
//go:noescape
func ClaimLines(first *uint64, bytes int)
