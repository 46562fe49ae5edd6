package reduce

import "unsafe"

var portableCombiners = combinerTable{
	Int8:     combinersOf[int8](),
	Uint8:    combinersOf[uint8](),
	Int32:    combinersOf[int32](),
	Uint32:   combinersOf[uint32](),
	Int64:    combinersOf[int64](),
	Uint64:   combinersOf[uint64](),
	Half:     half.combiners(),
	Float:    combinersOf[float32](),
	Double:   combinersOf[float64](),
	BFloat16: bfloat16.combiners(),
}

func combinersOf[T number]() [Avg]Func {
	return [Avg]Func{Sum: sumArrays[T], Prod: prodArrays[T], Max: maxArrays[T], Min: minArrays[T]}
}

// Each op has its own loop, since a function passed to a shared one would be called per element.

func sumArrays[T number](to, a, b unsafe.Pointer, bytes int) {
	for at := 0; at < bytes; at += sizeOf[T]() {
		store(to, at, load[T](a, at)+load[T](b, at))
	}
}

func prodArrays[T number](to, a, b unsafe.Pointer, bytes int) {
	for at := 0; at < bytes; at += sizeOf[T]() {
		store(to, at, load[T](a, at)*load[T](b, at))
	}
}

func maxArrays[T number](to, a, b unsafe.Pointer, bytes int) {
	for at := 0; at < bytes; at += sizeOf[T]() {
		store(to, at, greater(load[T](a, at), load[T](b, at)))
	}
}

func minArrays[T number](to, a, b unsafe.Pointer, bytes int) {
	for at := 0; at < bytes; at += sizeOf[T]() {
		store(to, at, lesser(load[T](a, at), load[T](b, at)))
	}
}

// greater and lesser differ from the built-in max and min for NaN and signed zeros.
func greater[T number](a, b T) T {
	if a > b {
		return a
	}
	return b
}

func lesser[T number](a, b T) T {
	if a < b {
		return a
	}
	return b
}

func (f shortFloat) combiners() [Avg]Func { return combinersIn(f.combiner) }

// combinersIn is for a format whose arithmetic is done in float32.
func combinersIn(combiner func(op func(a, b float32) float32) Func) [Avg]Func {
	return [Avg]Func{
		Sum:  combiner(func(a, b float32) float32 { return a + b }),
		Prod: combiner(func(a, b float32) float32 { return a * b }),
		Max:  combiner(greater[float32]),
		Min:  combiner(lesser[float32]),
	}
}

func (f shortFloat) combiner(op func(a, b float32) float32) Func {
	return func(to, a, b unsafe.Pointer, bytes int) {
		for at := 0; at < bytes; at += 2 {
			store(to, at, f.narrow(op(f.widen(load[uint16](a, at)), f.widen(load[uint16](b, at)))))
		}
	}
}
