//go:build !purego

package sys

const counterName = "tsc"

func hasCounter() bool

// StoreFence orders earlier loads and stores before later stores, which x86 does by itself.
func StoreFence() {}
