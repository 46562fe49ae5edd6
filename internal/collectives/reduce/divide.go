package reduce

import (
	"math"
	"math/bits"
	"unsafe"
)

// Every whole number up to these is exact as a float32 and as a float64.
const (
	largestExactFloat  = 1 << 24
	largestExactDouble = 1 << 53
)

var portableDividers = dividerTable{
	Int8:     divideNarrowIntegers[int8],
	Uint8:    divideNarrowIntegers[uint8],
	Int32:    divideNarrowIntegers[int32],
	Uint32:   divideNarrowIntegers[uint32],
	Int64:    divideDirectly[int64],
	Uint64:   divideDirectly[uint64],
	Half:     half.divide,
	Float:    divideFloats,
	Double:   divideDoubles,
	BFloat16: bfloat16.divide,
}

// divideDirectly needs a divisor that T holds exactly.
func divideDirectly[T number](values unsafe.Pointer, bytes, by int) {
	for at := 0; at < bytes; at += sizeOf[T]() {
		store(values, at, load[T](values, at)/T(by))
	}
}

// divideNarrowIntegers multiplies by 2^64/by rounded up, which is exact for 32-bit magnitudes.
func divideNarrowIntegers[T int8 | uint8 | int32 | uint32](values unsafe.Pointer, bytes, by int) {
	if by == 1 {
		return // its reciprocal would overflow
	}
	reciprocal := math.MaxUint64/uint64(by) + 1
	for at := 0; at < bytes; at += sizeOf[T]() {
		value := int64(load[T](values, at))
		sign := value >> 63
		quotient, _ := bits.Mul64(uint64((value^sign)-sign), reciprocal)
		store(values, at, T((int64(quotient)^sign)-sign))
	}
}

func (f shortFloat) divide(values unsafe.Pointer, bytes, by int) {
	for at := 0; at < bytes; at += 2 {
		store(values, at, f.narrow(f.widen(load[uint16](values, at))/float32(by)))
	}
}

func divideFloats(values unsafe.Pointer, bytes, by int) {
	if by <= largestExactFloat {
		divideDirectly[float32](values, bytes, by)
		return
	}
	for at := 0; at < bytes; at += 4 {
		store(values, at, float32(roundedQuotient(float64(load[float32](values, at)), uint64(by), 24, -149)))
	}
}

func divideDoubles(values unsafe.Pointer, bytes, by int) {
	if uint64(by) <= largestExactDouble {
		divideDirectly[float64](values, bytes, by)
		return
	}
	for at := 0; at < bytes; at += 8 {
		store(values, at, roundedQuotient(load[float64](values, at), uint64(by), 53, -1074))
	}
}

// roundedQuotient divides in integers, for a divisor that conversion to a float would round.
// The result has at most precision bits, none of them worth less than 2^lowestExponent.
func roundedQuotient(value float64, by uint64, precision, lowestExponent int) float64 {
	if value == 0 || math.IsInf(value, 0) || math.IsNaN(value) {
		return value
	}
	fraction, exponent := math.Frexp(math.Abs(value))
	shift := bits.LeadingZeros64(by)
	quotient, remainder := bits.Div64(uint64(fraction*(1<<62)), 0, by<<shift)
	exponent += shift - 62 - 64
	if remainder != 0 {
		quotient |= 1 // so that it is not taken for a tie
	}
	// The quotient has 62 or 63 bits, so dropping 64 already gives zero.
	dropped := min(max(bits.Len64(quotient)-precision, lowestExponent-exponent), 64)
	rounded := (quotient + 1<<(dropped-1) - 1 + quotient>>dropped&1) >> dropped
	return math.Copysign(math.Ldexp(float64(rounded), exponent+dropped), value)
}
