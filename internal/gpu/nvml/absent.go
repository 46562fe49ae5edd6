//go:build !cgo

package nvml

import "github.com/ginbench/ginbench/results"

// Describe adds nothing: go-nvml needs cgo.
func Describe(*results.GPU) (nearCPUs []int) { return nil }

// State is unknown.
func State(string) *results.GPUState { return nil }
