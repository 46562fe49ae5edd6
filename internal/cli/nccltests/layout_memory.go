package nccltests

import (
	"fmt"
	"math"

	"github.com/ginbench/ginbench/results"
)

// memoryLine is the footer's line for -M 1. Each amount is the greatest of any rank.
func memoryLine(ranks []results.Rank) string {
	var most results.GPUMemoryUse
	for _, rank := range ranks {
		if rank.GPU == nil || rank.GPU.MemoryUse == nil {
			return "# GPU memory usage     : N/A\n"
		}
		use := rank.GPU.MemoryUse
		most.StartBytes = max(most.StartBytes, use.StartBytes)
		most.BufferBytes = max(most.BufferBytes, use.BufferBytes)
		most.CallBytes = max(most.CallBytes, use.CallBytes)
	}
	return fmt.Sprintf("# GPU memory usage     : Initialization %s | User-Allocated %s | Collective %s | Total  %s\n",
		amount(most.StartBytes), amount(most.BufferBytes), amount(most.CallBytes), amount(most.StartBytes+most.BufferBytes+most.CallBytes))
}

// amount has at least three digits, in units of 1024.
func amount(bytes int64) string {
	value, units := float64(bytes), []string{"B", "KB", "MB", "GB"}
	for value >= 1024 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	decimals := max(0, 2-int(math.Log10(max(value, 1))))
	return fmt.Sprintf("%.*f %s", decimals, value, units[0])
}
