package collective

import (
	"slices"
	"testing"
)

// With a mask in place of zero, a touch leaves a trace.
func TestATouchReachesEveryCacheLine(t *testing.T) {
	for start := range 64 {
		for _, length := range []int{0, 1, 2, 63, 64, 65, 128, 200} {
			memory := make([]byte, 320)
			buffer := memory[start:][:length]
			rewrite(buffer, 1)
			lines := 0
			for line := range slices.Chunk(memory, 64) {
				if slices.Contains(line, 1) {
					lines++
				}
			}
			if want := (start + length + 63) / 64 * min(length, 1); lines != want {
				t.Fatalf("%d bytes from %d: wrote to %d lines, want %d", length, start, lines, want)
			}
			if written := len(slices.DeleteFunc(slices.Clone(buffer), func(b byte) bool { return b == 0 })); int(skim(buffer)) != written {
				t.Fatalf("%d bytes from %d: read %d of the %d that were written", length, start, skim(buffer), written)
			}
		}
	}
}
