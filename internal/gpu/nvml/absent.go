//go:build !cgo

package nvml

import (
	"errors"

	"github.com/ginbench/ginbench/results"
)

// Describe adds nothing: go-nvml needs cgo.
func Describe(*results.GPU) (nearCPUs []int) { return nil }

// State is unknown.
func State(string) *results.GPUState { return nil }

// Survey finds none.
func Survey(bool) ([]Health, error) {
	return nil, errors.New("NVML needs a ginbench that is built with cgo")
}
