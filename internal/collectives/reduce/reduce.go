package reduce

import "unsafe"

// Func sets to[i] = a[i] op b[i] over a whole number of elements, perhaps none.
// The pointers may have any alignment. to may be exactly a or b; otherwise nothing may overlap.
//
// Integers wrap. Min is a < b ? a : b and Max is a > b ? a : b, so both give b for NaN and for
// equal zeros. Half and BFloat16 are computed in float32 and rounded to nearest even.
type Func func(to, a, b unsafe.Pointer, bytes int)

// Combiner returns the fastest Func that this CPU has for the type and op. Avg gives the Sum.
func Combiner(t Type, op Op) Func {
	if op == Avg {
		op = Sum
	}
	if t.IsFloat8() {
		return float8Combiners()[t][op]
	}
	if vector := vectorCombiners[t][op]; vector != nil {
		return vector
	}
	return portableCombiners[t][op]
}

// Divide divides each element in place by a number that is at least 1 and need not fit the type.
// Integers are truncated toward zero, and Float and Double are correctly rounded.
// Half and BFloat16 are computed in float32 and rounded to nearest even.
func Divide(t Type, values unsafe.Pointer, bytes, by int) {
	if t.IsFloat8() {
		float8s[t].divide(values, bytes, by)
		return
	}
	if vector := vectorDividers[t]; vector != nil && by <= largestExactFloat {
		vector(values, bytes, by)
		return
	}
	portableDividers[t](values, bytes, by)
}

// Doubler returns a function that multiplies an array by 2, into another or into itself.
func Doubler(t Type) func(to, from []byte) {
	sum := Combiner(t, Sum)
	return func(to, from []byte) {
		source := unsafe.Pointer(unsafe.SliceData(from))
		sum(unsafe.Pointer(unsafe.SliceData(to)), source, source, min(len(to), len(from)))
	}
}

const typeCount = BFloat16 + 1 // in the tables, which leave out the 8-bit floats

type (
	combinerTable [typeCount][Avg]Func
	dividerTable  [typeCount]func(values unsafe.Pointer, bytes, by int)
)

// The entries are nil where the build or the CPU has no vector code.
var vectorCombiners, vectorDividers = vectorTables()
