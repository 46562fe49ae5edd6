//go:build (amd64 || arm64) && !purego

package reduce

import "unsafe"

func vectorTables() (combinerTable, dividerTable) {
	if !hasVectorInstructions() {
		return combinerTable{}, dividerTable{}
	}
	combiners := combinerTable{
		Int8:     {Sum: sum8, Prod: prod8, Max: maxInt8, Min: minInt8},
		Uint8:    {Sum: sum8, Prod: prod8, Max: maxUint8, Min: minUint8},
		Int32:    {Sum: sum32, Prod: prod32, Max: maxInt32, Min: minInt32},
		Uint32:   {Sum: sum32, Prod: prod32, Max: maxUint32, Min: minUint32},
		Int64:    {Sum: sum64, Prod: prod64, Max: maxInt64, Min: minInt64},
		Uint64:   {Sum: sum64, Prod: prod64, Max: maxUint64, Min: minUint64},
		Half:     {Sum: sumHalf, Prod: prodHalf, Max: maxHalf, Min: minHalf},
		Float:    {Sum: sumFloatShortFirst, Prod: prodFloat, Max: maxFloat, Min: minFloat},
		Double:   {Sum: sumDoubleShortFirst, Prod: prodDouble, Max: maxDouble, Min: minDouble},
		BFloat16: {Sum: sumBFloat16, Prod: prodBFloat16, Max: maxBFloat16, Min: minBFloat16},
	}
	return combiners, dividerTable{Half: divHalf, Float: divFloat, Double: divDouble, BFloat16: divBFloat16}
}

// Sums and products wrap, so signed and unsigned integers share them.

func sum8(to, a, b unsafe.Pointer, bytes int)
func prod8(to, a, b unsafe.Pointer, bytes int)
func maxInt8(to, a, b unsafe.Pointer, bytes int)
func minInt8(to, a, b unsafe.Pointer, bytes int)
func maxUint8(to, a, b unsafe.Pointer, bytes int)
func minUint8(to, a, b unsafe.Pointer, bytes int)

func sum32(to, a, b unsafe.Pointer, bytes int)
func prod32(to, a, b unsafe.Pointer, bytes int)
func maxInt32(to, a, b unsafe.Pointer, bytes int)
func minInt32(to, a, b unsafe.Pointer, bytes int)
func maxUint32(to, a, b unsafe.Pointer, bytes int)
func minUint32(to, a, b unsafe.Pointer, bytes int)

func sum64(to, a, b unsafe.Pointer, bytes int)
func prod64(to, a, b unsafe.Pointer, bytes int)
func maxInt64(to, a, b unsafe.Pointer, bytes int)
func minInt64(to, a, b unsafe.Pointer, bytes int)
func maxUint64(to, a, b unsafe.Pointer, bytes int)
func minUint64(to, a, b unsafe.Pointer, bytes int)

func sumHalf(to, a, b unsafe.Pointer, bytes int)
func prodHalf(to, a, b unsafe.Pointer, bytes int)
func maxHalf(to, a, b unsafe.Pointer, bytes int)
func minHalf(to, a, b unsafe.Pointer, bytes int)
func divHalf(values unsafe.Pointer, bytes, by int)

func sumFloat(to, a, b unsafe.Pointer, bytes int)
func prodFloat(to, a, b unsafe.Pointer, bytes int)
func maxFloat(to, a, b unsafe.Pointer, bytes int)
func minFloat(to, a, b unsafe.Pointer, bytes int)
func divFloat(values unsafe.Pointer, bytes, by int)

func sumDouble(to, a, b unsafe.Pointer, bytes int)
func prodDouble(to, a, b unsafe.Pointer, bytes int)
func maxDouble(to, a, b unsafe.Pointer, bytes int)
func minDouble(to, a, b unsafe.Pointer, bytes int)
func divDouble(values unsafe.Pointer, bytes, by int)

func sumBFloat16(to, a, b unsafe.Pointer, bytes int)
func prodBFloat16(to, a, b unsafe.Pointer, bytes int)
func maxBFloat16(to, a, b unsafe.Pointer, bytes int)
func minBFloat16(to, a, b unsafe.Pointer, bytes int)
func divBFloat16(values unsafe.Pointer, bytes, by int)
