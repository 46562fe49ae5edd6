package reduce

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"
	"unsafe"
)

var fractionBits = map[Type]int{Half: 10, Float: 23, Double: 52, BFloat16: 7}

func isFloat(t Type) bool               { return fractionBits[t] != 0 }
func signBit(t Type) uint64             { return 1 << (8*t.Size() - 1) }
func infinity(t Type) uint64            { return signBit(t) - 1<<fractionBits[t] }
func seeded(t Type) *rand.Rand          { return rand.New(rand.NewPCG(1, uint64(t))) }
func start(array []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(array)) }

func forEachType(t *testing.T, test func(*testing.T, Type)) {
	for kind := range typeCount {
		t.Run(TypeNames[kind], func(t *testing.T) { test(t, kind) })
	}
}

// lowBytes is where the low bytes of a 64-bit word lie, in either byte order.
func lowBytes(word []byte, t Type) []byte {
	if binary.NativeEndian.Uint16([]byte{1, 0}) == 1 {
		return word[:t.Size()]
	}
	return word[8-t.Size():]
}

func pack(t Type, elements ...uint64) (array []byte) {
	var word [8]byte
	for _, element := range elements {
		binary.NativeEndian.PutUint64(word[:], element)
		array = append(array, lowBytes(word[:], t)...)
	}
	return array
}

func elementAt(t Type, array []byte, offset int) uint64 {
	var word [8]byte
	copy(lowBytes(word[:], t), array[offset:])
	return binary.NativeEndian.Uint64(word[:])
}

// edges has the bits of the awkward values of a type, with both signs.
func edges(t Type) []uint64 {
	sign := signBit(t)
	values := []uint64{0, 1, 2, 3, 7, sign - 1, sign - 2, sign >> 1, 1 << (4 * t.Size()), 1<<(4*t.Size()) - 1}
	if isFloat(t) {
		unit, inf := uint64(1)<<fractionBits[t], infinity(t)
		one := inf >> 1 &^ (unit - 1)
		tie := one - uint64(fractionBits[t]+1)*unit // half of the last place of 1
		values = append(values, unit-1, unit, inf-1, inf, inf+1, inf+unit/2,
			one-unit, one-1, one, one+1, one+3, one+unit/2, tie-1, tie, tie+1)
	}
	for _, value := range values {
		values = append(values, value|sign)
	}
	return values
}

// randomArray is random bits, with an edge value in about every fourth place.
func randomArray(t Type, random *rand.Rand, size int) []byte {
	awkward, elements := edges(t), make([]uint64, size/t.Size())
	for i := range elements {
		elements[i] = random.Uint64()
		if random.IntN(4) == 0 {
			elements[i] = awkward[random.IntN(len(awkward))]
		}
	}
	return pack(t, elements...)
}

// firstDifference gives an offset, or -1 if there is none. Any NaN equals any NaN.
func firstDifference(t Type, got, want []byte) int {
	if bytes.Equal(got, want) {
		return -1
	}
	isNaN := func(bits uint64) bool { return isFloat(t) && bits&^signBit(t) > infinity(t) }
	for at := 0; at < len(want); at += t.Size() {
		if x, y := elementAt(t, got, at), elementAt(t, want, at); x != y && (!isNaN(x) || !isNaN(y)) {
			return at
		}
	}
	return -1
}
