package reduce

import (
	"bytes"
	"fmt"
	"testing"
)

// ordinary is a normal number in every float type, since subnormals are slow on some CPUs.
func ordinary(size int) []byte { return bytes.Repeat([]byte{0x3f}, size) }

func BenchmarkCombine(b *testing.B) {
	for kind := range typeCount {
		for op := range Avg {
			for _, size := range []int{8, 16, 8 << 10, 64 << 20} {
				b.Run(fmt.Sprintf("%s/%s/%d", TypeNames[kind], OpNames[op], size), func(b *testing.B) {
					combine, to, x, y := Combiner(kind, op), start(ordinary(size)), start(ordinary(size)), start(ordinary(size))
					b.SetBytes(int64(size))
					b.ResetTimer()
					for range b.N {
						combine(to, x, y, size)
					}
				})
			}
		}
	}
}

// The values are refilled each time, or they would dwindle to subnormals and zeros.
func BenchmarkRefillAndDivide(b *testing.B) {
	const size = 8 << 10
	fresh, values := ordinary(size), ordinary(size)
	for kind := range typeCount {
		b.Run(TypeNames[kind], func(b *testing.B) {
			b.SetBytes(size)
			for range b.N {
				copy(values, fresh)
				Divide(kind, start(values), size, 3)
			}
		})
	}
}
