//go:build !(amd64 || arm64) || purego

package sys

import "sync/atomic"

const counterName = ""

func hasCounter() bool { return false }

// Ticks reads the clock. A Clock gives the unit.
func Ticks() int64 { return monotonicTicks() }

// Pause tells the CPU that the caller is spinning.
func Pause() {}

// StoreFence orders earlier loads and stores before later stores.
func StoreFence() {
	var word atomic.Uint32
	word.Add(1)
}

// SpinWhile polls word at most polls times, until it no longer holds old.
func SpinWhile(word *uint64, old uint64, polls int) {
	for polls > 0 && atomic.LoadUint64(word) == old {
		polls--
	}
}

// SpinUntil is like SpinWhile, but polls until word holds wanted.
func SpinUntil(word *uint64, wanted uint64, polls int) {
	for polls > 0 && atomic.LoadUint64(word) != wanted {
		polls--
	}
}

// ClaimLines is a hint, which portable code cannot give.
func ClaimLines(*uint64, int) {}
