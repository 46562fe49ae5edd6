//go:build !amd64 || purego || race

package sys

import "sync/atomic"

// StoreRelease makes a word visible after all earlier loads and stores.
func StoreRelease(word *uint64, value uint64) { atomic.StoreUint64(word, value) }
