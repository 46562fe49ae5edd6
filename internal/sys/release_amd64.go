//go:build !purego && !race

package sys

// StoreRelease makes a word visible after all earlier loads and stores. On x86 a plain store does that,
// where Go's atomic one would stall until the cache line has come.
func StoreRelease(word *uint64, value uint64) { *word = value }
