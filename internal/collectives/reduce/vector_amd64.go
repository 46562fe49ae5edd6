//go:build !purego

package reduce

import "golang.org/x/sys/cpu"

func hasVectorInstructions() bool { return cpu.X86.HasAVX2 && hasF16C() }

// hasF16C asks CPUID, since package cpu does not report it.
func hasF16C() bool
