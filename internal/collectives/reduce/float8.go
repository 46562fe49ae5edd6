package reduce

import (
	"math"
	"sync"
	"unsafe"
)

// float8 is one of the OCP's 8-bit formats. As in NCCL, results are rounded to nearest even, and those that
// are too large become the largest finite number.
type float8 struct {
	fractionBits, bias int
	largest            uint8 // the bits of the largest finite number
	hasInfinity        bool
}

const float8Sign, float8NaN = 0x80, 0x7f

var float8s = map[Type]float8{F8E4M3: {3, 7, 0x7e, false}, F8E5M2: {2, 15, 0x7b, true}}

func (f float8) widen(bits uint8) float32 {
	magnitude := bits &^ float8Sign
	exponent, fraction := int(magnitude>>f.fractionBits), int(magnitude)%(1<<f.fractionBits)
	value := math.Ldexp(float64(fraction+min(exponent, 1)<<f.fractionBits), max(exponent, 1)-f.bias-f.fractionBits)
	if f.hasInfinity && magnitude == f.largest+1 {
		value = math.Inf(1)
	} else if magnitude > f.largest {
		value = math.NaN()
	}
	if bits != magnitude {
		value = -value
	}
	return float32(value)
}

func (f float8) narrow(value float32) (bits uint8) {
	magnitude := min(math.Abs(float64(value)), float64(f.widen(f.largest)))
	if math.IsNaN(magnitude) {
		return float8NaN
	}
	if magnitude > 0 {
		exponent := max(math.Ilogb(magnitude), 1-f.bias)
		// The hidden bit is left in, and adds 1 to the exponent. So does a carry from rounding.
		bits = uint8((exponent+f.bias-1)<<f.fractionBits + int(math.RoundToEven(math.Ldexp(magnitude, f.fractionBits-exponent))))
	}
	if math.Signbit(float64(value)) {
		bits |= float8Sign
	}
	return bits
}

// combiner looks every result up.
func (f float8) combiner(op func(a, b float32) float32) Func {
	table := new([256][256]uint8)
	for a := range table {
		for b := range table[a] {
			table[a][b] = f.narrow(op(f.widen(uint8(a)), f.widen(uint8(b))))
		}
	}
	return func(to, a, b unsafe.Pointer, bytes int) {
		for at := range bytes {
			store(to, at, table[load[uint8](a, at)][load[uint8](b, at)])
		}
	}
}

var float8Combiners = sync.OnceValue(func() map[Type][Avg]Func {
	all := map[Type][Avg]Func{}
	for t, f := range float8s {
		all[t] = combinersIn(f.combiner)
	}
	return all
})

func (f float8) divide(values unsafe.Pointer, bytes, by int) {
	var quotients [256]uint8
	var known [256]bool
	for at := range bytes {
		bits := load[uint8](values, at)
		if !known[bits] {
			quotients[bits], known[bits] = f.narrow(f.widen(bits)/float32(by)), true
		}
		store(values, at, quotients[bits])
	}
}
