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
)

// TypeNames has the name of each Type, as nccl-tests spells it.
var TypeNames = []string{"int8", "uint8", "int32", "uint32", "int64", "uint64", "half", "float", "double", "bfloat16"}

// Size is the number of bytes in an element.
func (t Type) Size() int { return [...]int{1, 1, 4, 4, 8, 8, 2, 4, 8, 2}[t] }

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
