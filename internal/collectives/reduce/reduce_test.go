package reduce

import (
	"bytes"
	"fmt"
	"math"
	"testing"
	"unsafe"
)

// longestTested goes round the main loop twice and then through every possible tail.
const longestTested = 3*128 + 8

// operation lets the tests treat Divide as one more Func.
type operation struct {
	name             string
	chosen, portable Func
}

func operations(t Type, divisors ...uint64) (all []operation) {
	for op := range Avg {
		all = append(all, operation{OpNames[op], Combiner(t, op), portableCombiners[t][op]})
	}
	for _, by := range divisors {
		by := int(min(by, math.MaxInt))
		all = append(all, operation{
			fmt.Sprint("divide by ", by),
			onCopy(func(values unsafe.Pointer, size int) { Divide(t, values, size, by) }),
			onCopy(func(values unsafe.Pointer, size int) { portableDividers[t](values, size, by) }),
		})
	}
	return all
}

func onCopy(inPlace func(unsafe.Pointer, int)) Func {
	return func(to, a, _ unsafe.Pointer, size int) {
		copy(unsafe.Slice((*byte)(to), size), unsafe.Slice((*byte)(a), size))
		inPlace(to, size)
	}
}

func (o operation) expected(a, b []byte) []byte {
	want := make([]byte, len(a))
	o.portable(start(want), start(a), start(b), len(a))
	return want
}

func TestValuesMatchPortable(t *testing.T) {
	forEachType(t, func(t *testing.T, kind Type) {
		random := seeded(kind)
		a, b := randomArray(kind, random, 1<<17), randomArray(kind, random, 1<<17)
		for _, x := range edges(kind) {
			for _, y := range edges(kind) {
				a, b = append(a, pack(kind, x)...), append(b, pack(kind, y)...)
			}
		}
		got := make([]byte, len(a))
		for _, o := range operations(kind, divisors...) {
			want := o.expected(a, b)
			for _, piece := range []int{len(a), 24} { // the main loop, then only the code for tails
				clear(got)
				for at := 0; at < len(a); at += piece {
					o.chosen(start(got[at:]), start(a[at:]), start(b[at:]), min(piece, len(a)-at))
				}
				if at := firstDifference(kind, got, want); at >= 0 {
					t.Errorf("%s in pieces of %d: %#x and %#x give %#x, want %#x", o.name, piece,
						elementAt(kind, a, at), elementAt(kind, b, at), elementAt(kind, got, at), elementAt(kind, want, at))
				}
			}
		}
	})
}

const guardSize = 64

var guard = bytes.Repeat([]byte{0xa5}, guardSize)

// guarded is room for an array between guard bytes.
type guarded [guardSize + 32 + longestTested + guardSize]byte

func (g *guarded) place(values []byte, misalignment int) []byte {
	copy(g[misalignment:], guard)
	copy(g[misalignment+guardSize:], values)
	copy(g[misalignment+guardSize+len(values):], guard)
	return g[misalignment+guardSize:][:len(values)]
}

func (g *guarded) intact(size, misalignment int) bool {
	return bytes.HasPrefix(g[misalignment:], guard) && bytes.HasPrefix(g[misalignment+guardSize+size:], guard)
}

func TestEveryLengthAlignmentAndAlias(t *testing.T) {
	forEachType(t, func(t *testing.T, kind Type) {
		random := seeded(kind)
		var rooms [3]guarded
		operations := operations(kind, 3)
		for size := 0; size <= longestTested; size += kind.Size() {
			a, b, stale := randomArray(kind, random, size), randomArray(kind, random, size), randomArray(kind, random, size)
			for _, o := range operations {
				want := o.expected(a, b)
				for shift := range 32 {
					shifts := [3]int{shift, (3*shift + size) % 32, (5*shift + 2*size) % 32}
					for target, name := range []string{"a", "b", "a third array"} {
						before := [3][]byte{a, b, stale}
						var arrays [3][]byte
						for i := range arrays {
							arrays[i] = rooms[i].place(before[i], shifts[i])
						}
						o.chosen(start(arrays[target]), start(arrays[0]), start(arrays[1]), size)
						if at := firstDifference(kind, arrays[target], want); at >= 0 {
							t.Fatalf("%s of %d bytes at %v into %s is wrong at %d", o.name, size, shifts, name, at)
						}
						for i := range arrays {
							if !rooms[i].intact(size, shifts[i]) || i != target && !bytes.Equal(arrays[i], before[i]) {
								t.Fatalf("%s of %d bytes at %v into %s wrote elsewhere", o.name, size, shifts, name)
							}
						}
					}
				}
			}
		}
	})
}

func TestNothingAllocates(t *testing.T) {
	forEachType(t, func(t *testing.T, kind Type) {
		array := start(randomArray(kind, seeded(kind), 64))
		for _, o := range operations(kind, 3, math.MaxInt) {
			if testing.AllocsPerRun(10, func() { o.chosen(array, array, array, 64) }) != 0 {
				t.Errorf("%s allocates", o.name)
			}
		}
	})
}
