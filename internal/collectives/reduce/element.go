package reduce

import (
	"math"
	"unsafe"

	"github.com/x448/float16"
)

type number interface {
	int8 | uint8 | uint16 | int32 | uint32 | int64 | uint64 | float32 | float64
}

func sizeOf[T number]() int { return int(unsafe.Sizeof(T(0))) }

// move copies an element as bytes, because some architectures fault on a misaligned word.
// The compiler keeps only the case that applies.
func move(to, from unsafe.Pointer, size uintptr) {
	switch size {
	case 1:
		*(*byte)(to) = *(*byte)(from)
	case 2:
		*(*[2]byte)(to) = *(*[2]byte)(from)
	case 4:
		*(*[4]byte)(to) = *(*[4]byte)(from)
	default:
		*(*[8]byte)(to) = *(*[8]byte)(from)
	}
}

func load[T number](array unsafe.Pointer, offset int) (value T) {
	move(unsafe.Pointer(&value), unsafe.Add(array, offset), unsafe.Sizeof(value))
	return value
}

func store[T number](array unsafe.Pointer, offset int, value T) {
	move(unsafe.Add(array, offset), unsafe.Pointer(&value), unsafe.Sizeof(value))
}

// shortFloat is a 16-bit format whose arithmetic is done in float32.
type shortFloat struct {
	widen  func(uint16) float32
	narrow func(float32) uint16
}

var (
	half     = shortFloat{widenHalf, narrowHalf}
	bfloat16 = shortFloat{widenBFloat16, narrowBFloat16}
)

func widenHalf(bits uint16) float32     { return float16.Frombits(bits).Float32() }
func narrowHalf(value float32) uint16   { return float16.Fromfloat32(value).Bits() }
func widenBFloat16(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) }

func narrowBFloat16(value float32) uint16 {
	if math.IsNaN(float64(value)) {
		return 0x7fc0 // rounding could carry a payload into the sign
	}
	bits := math.Float32bits(value)
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}
