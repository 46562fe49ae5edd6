//go:build !purego

package sys

const counterName = "tsc"

// StoreFence orders earlier loads and stores before later stores, which x86 does by itself.
func StoreFence() {}
