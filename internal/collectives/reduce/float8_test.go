package reduce

import (
	"math"
	"testing"
)

func TestFloat8Conversions(t *testing.T) {
	// From the OCP's specification: the least subnormal, the least normal, one, and the largest.
	for kind, values := range map[Type]map[uint8]float32{
		F8E4M3: {0x01: 0x1p-9, 0x08: 0x1p-6, 0x38: 1, 0x7e: 448, 0xfe: -448},
		F8E5M2: {0x01: 0x1p-16, 0x04: 0x1p-14, 0x3c: 1, 0x7b: 57344, 0xfc: float32(math.Inf(-1))},
	} {
		f := float8s[kind]
		for bits, want := range values {
			if got := f.widen(bits); got != want {
				t.Errorf("%s %#x is %g, want %g", TypeNames[kind], bits, got, want)
			}
		}
		for bits := range f.largest {
			low, high := f.widen(bits), f.widen(bits+1)
			tie := (low + high) / 2
			got := [4]uint8{f.narrow(-low), f.narrow(math.Nextafter32(tie, low)), f.narrow(tie), f.narrow(math.Nextafter32(tie, high))}
			if want := [4]uint8{bits | 0x80, bits, bits + bits%2, bits + 1}; got != want {
				t.Errorf("%s rounds from %g to %g as %#x, want %#x", TypeNames[kind], low, high, got, want)
			}
		}
		if f.narrow(1e9) != f.largest || f.narrow(f.widen(0x7f)) != 0x7f {
			t.Errorf("%s does not saturate, or loses NaN", TypeNames[kind])
		}
	}
}
