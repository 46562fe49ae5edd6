//go:build !purego

package reduce

// Go itself requires NEON on arm64.
func hasVectorInstructions() bool { return true }
