package reduce

import (
	"math"
	"math/big"
	"testing"
)

func TestKnownCombinations(t *testing.T) {
	for _, c := range []struct {
		kind       Type
		op         Op
		a, b, want uint64
	}{
		{Int8, Sum, 0x7f, 1, 0x80},
		{Int8, Max, 0xff, 1, 1},
		{Uint8, Max, 0xff, 1, 0xff},
		{Uint8, Prod, 17, 16, 16},
		{Int32, Min, 0xffffffff, 1, 0xffffffff},
		{Uint32, Min, 0xffffffff, 1, 1},
		{Int64, Prod, 1<<32 + 1, 1<<32 + 3, 4<<32 + 3},
		{Int64, Max, 1 << 63, 1, 1},
		{Uint64, Max, 1 << 63, 1, 1 << 63},
		{Half, Sum, 0x3c00, 0x1000, 0x3c00}, // ties go to even
		{Half, Sum, 0x3c01, 0x1000, 0x3c02},
		{Half, Sum, 0x7bff, 0x7bff, 0x7c00},  // overflow
		{Half, Prod, 0x0003, 0x3800, 0x0002}, // a subnormal tie
		{BFloat16, Sum, 0x3f80, 0x3b80, 0x3f80},
		{BFloat16, Sum, 0x3f81, 0x3b80, 0x3f82},
		{BFloat16, Sum, 0x7f80, 0xff80, 0x7fc0}, // infinities cancel to NaN
		{Float, Sum, 0x3f800000, 0x40000000, 0x40400000},
		{Float, Max, 0x7fc00000, 0x3f800000, 0x3f800000}, // b wins with NaN on either side
		{Float, Min, 0x3f800000, 0x7fc00000, 0x7fc00000},
		{Double, Min, 1 << 63, 0, 0}, // and between zeros
		{Double, Max, 0, 1 << 63, 1 << 63},
		{Double, Prod, math.Float64bits(1.5), math.Float64bits(-4), math.Float64bits(-6)},
	} {
		for name, combine := range map[string]Func{"portable": portableCombiners[c.kind][c.op], "chosen": Combiner(c.kind, c.op)} {
			got := pack(c.kind, 0x55)
			combine(start(got), start(pack(c.kind, c.a)), start(pack(c.kind, c.b)), len(got))
			if firstDifference(c.kind, got, pack(c.kind, c.want)) >= 0 {
				t.Errorf("%s %s %s of %#x and %#x is %#x, want %#x",
					name, TypeNames[c.kind], OpNames[c.op], c.a, c.b, elementAt(c.kind, got, 0), c.want)
			}
		}
	}
}

func TestAvgCombinesAsSum(t *testing.T) {
	got := pack(Int32, 3)
	Combiner(Int32, Avg)(start(got), start(got), start(pack(Int32, 5)), len(got))
	if sum := elementAt(Int32, got, 0); sum != 8 {
		t.Errorf("got %d, want 8", sum)
	}
}

func TestKnownQuotients(t *testing.T) {
	for _, c := range []struct {
		kind  Type
		value uint64
		by    int
		want  uint64
	}{
		{Int8, 0xf9, 2, 0xfd}, // -7/2 is -3
		{Int8, 0x80, 128, 0xff},
		{Uint8, 0xff, 256, 0},
		{Half, 0x3c00, 3, 0x3555},
		{Half, 0x0003, 2, 0x0002},
		{Half, 0x7800, 1 << 17, 0x3400}, // a divisor beyond the largest half
		{BFloat16, 0x3f80, 3, 0x3eab},
		{Float, 0x3f800000, 1<<24 + 1, 0x337fffff},
	} {
		got := pack(c.kind, c.value)
		Divide(c.kind, start(got), len(got), c.by)
		if quotient := elementAt(c.kind, got, 0); quotient != c.want {
			t.Errorf("%s %#x/%d is %#x, want %#x", TypeNames[c.kind], c.value, c.by, quotient, c.want)
		}
	}
}

var divisors = []uint64{1, 2, 3, 7, 127, 128, 255, 256, 257, 65537, 1 << 24, 1<<24 + 1, 1 << 25,
	1<<31 - 1, 1 << 31, 1<<32 - 1, 1 << 32, 1<<32 + 1, 1<<53 + 1, 1 << 54, 1<<63 - 1}

func exactQuotient(t Type, bits, by uint64) uint64 {
	switch t {
	case Uint8, Uint32, Uint64:
		return bits / by
	case Int8, Int32, Int64:
		unused := 64 - 8*t.Size()
		return uint64(int64(bits) << unused >> unused / int64(by))
	}
	sign, magnitude := bits&signBit(t), bits&^signBit(t)
	if magnitude >= infinity(t) {
		return bits
	}
	exact := new(big.Rat).SetUint64(by)
	if t == Float {
		value := float64(math.Float32frombits(uint32(magnitude)))
		quotient, _ := exact.Quo(new(big.Rat).SetFloat64(value), exact).Float32()
		return sign | uint64(math.Float32bits(quotient))
	}
	quotient, _ := exact.Quo(new(big.Rat).SetFloat64(math.Float64frombits(magnitude)), exact).Float64()
	return sign | math.Float64bits(quotient)
}

func TestDivideIsExact(t *testing.T) {
	for _, kind := range []Type{Int8, Uint8, Int32, Uint32, Int64, Uint64, Float, Double} {
		values := append(pack(kind, edges(kind)...), randomArray(kind, seeded(kind), 4096)...)
		for _, by := range divisors {
			if by > math.MaxInt {
				continue
			}
			var exact []uint64
			for at := 0; at < len(values); at += kind.Size() {
				exact = append(exact, exactQuotient(kind, elementAt(kind, values, at), by))
			}
			got := append([]byte(nil), values...)
			Divide(kind, start(got), len(got), int(by))
			if at := firstDifference(kind, got, pack(kind, exact...)); at >= 0 {
				t.Errorf("%s %#x/%d is %#x, want %#x", TypeNames[kind],
					elementAt(kind, values, at), by, elementAt(kind, got, at), exact[at/kind.Size()])
			}
		}
	}
}
