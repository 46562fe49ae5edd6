package oracle

import (
	"encoding/binary"
	"math"
	"strconv"
)

// format is how a type writes numbers.
type format struct {
	bytes     int
	signed    bool
	precision int // bits in a float's significand, with the hidden one; 0 for an integer
}

var formats = map[string]format{
	"int8": {1, true, 0}, "uint8": {1, false, 0}, "int32": {4, true, 0}, "uint32": {4, false, 0}, "int64": {8, true, 0}, "uint64": {8, false, 0},
	"half": {2, true, 11}, "bfloat16": {2, true, 8}, "float": {4, true, 24}, "double": {8, true, 53},
	"f8e4m3": {1, true, 4}, "f8e5m2": {1, true, 3},
}

func (f format) width() int { return 8 * f.bytes }
func (f format) bias() int  { return 1<<(f.width()-f.precision-1) - 1 }

// limit is a number up to which the type has every whole number.
func (f format) limit() int64 {
	switch {
	case f.precision > 0:
		return 1 << f.precision
	case f.signed || f.bytes == 8:
		return 1<<(min(f.width(), 63)-1) - 1
	}
	return 1<<f.width() - 1
}

// quotient gives the bits of a whole number over a divisor: truncated, or as the nearest float.
func (f format) quotient(number, divisor int64) uint64 {
	if f.precision == 0 || number == 0 {
		return uint64(number / divisor)
	}
	fraction, exponent := math.Frexp(math.Abs(float64(number) / float64(divisor)))
	if least := 2 - f.bias(); exponent < least { // subnormal
		fraction, exponent = math.Ldexp(fraction, exponent-least), least
	}
	// The hidden bit is left in, and adds 1 to the exponent. So does a carry from rounding.
	bits := uint64(exponent-2+f.bias())<<(f.precision-1) + uint64(math.RoundToEven(math.Ldexp(fraction, f.precision)))
	if number < 0 {
		bits |= 1 << (f.width() - 1)
	}
	return bits
}

func (f format) append(to []byte, bits uint64) []byte {
	return binary.LittleEndian.AppendUint64(to, bits)[:len(to)+f.bytes]
}

func (f format) read(from []byte) uint64 {
	var word [8]byte
	copy(word[:], from[:f.bytes])
	return binary.LittleEndian.Uint64(word[:])
}

func (f format) text(bits uint64) string {
	unused := 64 - f.width()
	switch {
	case f.precision == 0 && f.signed:
		return strconv.FormatInt(int64(bits<<unused)>>unused, 10)
	case f.precision == 0:
		return strconv.FormatUint(bits, 10)
	}
	hidden := uint64(1) << (f.precision - 1)
	exponent, significand := int(bits<<(unused+1)>>(unused+f.precision)), bits%hidden
	value := math.Ldexp(float64(significand+hidden*uint64(min(exponent, 1))), max(exponent, 1)-f.bias()-f.precision+1)
	finite := f == formats["f8e4m3"] && significand != hidden-1 // it has no infinity, and one NaN
	if exponent == 2*f.bias()+1 && !finite {
		value = math.Inf(1)
		if significand != 0 {
			value = math.NaN()
		}
	}
	if bits>>(f.width()-1) == 1 {
		value = -value
	}
	return strconv.FormatFloat(value, 'g', -1, 64)
}
