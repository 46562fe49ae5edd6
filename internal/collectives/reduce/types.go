// Package reduce combines arrays element by element, with vector instructions where there are any.
package reduce

// Type is a type of element. The numbers are NCCL's.
type Type uint8

// The types.
const (
	Int8 Type = iota
	Uint8
	Int32
	Uint32
	Int64
	Uint64
	Half
	Float
	Double
	BFloat16
	F8E4M3
	F8E5M2
)

// TypeNames has the name of each Type, as nccl-tests spells it.
var TypeNames = []string{"int8", "uint8", "int32", "uint32", "int64", "uint64", "half", "float", "double", "bfloat16", "f8e4m3", "f8e5m2"}

// Size is the number of bytes in an element.
func (t Type) Size() int { return [...]int{1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1}[t] }

// IsFloat8 reports whether it is one of the two 8-bit floats.
func (t Type) IsFloat8() bool { return t >= F8E4M3 }

// Op is a way of combining two elements. The numbers are NCCL's.
type Op uint8

// The ops. Avg is a Sum whose final value is divided by the number of terms.
const (
	Sum Op = iota
	Prod
	Max
	Min
	Avg
)

// OpNames has the name of each Op.
var OpNames = []string{"sum", "prod", "max", "min", "avg"}
