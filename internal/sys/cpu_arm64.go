//go:build !purego

package sys

const counterName = "arch_sys_counter"

func hasCounter() bool { return true }

// StoreFence orders earlier loads and stores before later stores.
func StoreFence()
