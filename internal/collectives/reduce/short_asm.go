//go:build (amd64 || arm64) && !purego

package reduce

import (
	"math"
	"unsafe"
)

// A Func reaches assembly through a wrapper that passes the arguments on the stack, which costs more
// than a sum of 8 or 16 bytes. Those are the sizes that latency is measured at, so they stay in Go.
// Both architectures allow misaligned words.

func sumFloatShortFirst(to, a, b unsafe.Pointer, bytes int) {
	switch bytes {
	case 8:
		*(*uint64)(to) = sumFloatPair((*[2]float32)(a), (*[2]float32)(b))
	case 16:
		x, y := (*[2][2]float32)(a), (*[2][2]float32)(b)
		sums := (*[2]uint64)(to)
		sums[0], sums[1] = sumFloatPair(&x[0], &y[0]), sumFloatPair(&x[1], &y[1])
	default:
		sumFloat(to, a, b, bytes)
	}
}

// sumFloatPair makes one word, because reading a word back from two narrower stores would stall.
func sumFloatPair(a, b *[2]float32) uint64 {
	return uint64(math.Float32bits(a[0]+b[0])) | uint64(math.Float32bits(a[1]+b[1]))<<32
}

func sumDoubleShortFirst(to, a, b unsafe.Pointer, bytes int) {
	switch bytes {
	case 8:
		*(*float64)(to) = *(*float64)(a) + *(*float64)(b)
	case 16:
		sums, x, y := (*[2]float64)(to), (*[2]float64)(a), (*[2]float64)(b)
		sums[0], sums[1] = x[0]+y[0], x[1]+y[1]
	default:
		sumDouble(to, a, b, bytes)
	}
}
