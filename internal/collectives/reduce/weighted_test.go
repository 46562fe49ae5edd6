package reduce

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"
)

// nearestBFloat16 rounds in float64, and so shares nothing with the code under test.
func nearestBFloat16(x float64) uint16 {
	fraction, exponent := math.Frexp(x)
	return uint16(math.Float32bits(float32(math.Ldexp(math.RoundToEven(fraction*256), exponent-8))) >> 16)
}

func TestWeightedSumsAreRoundedOnceAndStayInTheirRow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, elements := range []int{0, 1, 63, 64, 65, 200} {
		for count := range 10 {
			sums, terms := make([]float64, elements), make([]Term, count)
			for i := range terms {
				terms[i] = Term{make([]byte, 1, 1+2*elements)[1:], float32(1+random.IntN(15)) / 8} // misaligned
				for e := range sums {
					value := float64(random.IntN(511) - 255)
					terms[i].Row, sums[e] = binary.LittleEndian.AppendUint16(terms[i].Row, nearestBFloat16(value)), sums[e]+value*float64(terms[i].Weight)
				}
			}
			var want []byte
			for _, sum := range sums {
				want = binary.LittleEndian.AppendUint16(want, nearestBFloat16(sum))
			}
			got := bytes.Repeat([]byte{0xee}, 2*elements+1)
			WeightedSum(got[:2*elements], terms)
			if !bytes.Equal(got, append(want, 0xee)) {
				t.Errorf("%d terms of %d elements give %x; want %xee", count, elements, got, want)
			}
		}
	}
}

func TestEveryFiniteE4M3WidensWithTheScaleOfItsBlock(t *testing.T) {
	var from, scales, want []byte
	for block, scale := range []float32{1, 0.25, -3, 1.4375} {
		scales = binary.LittleEndian.AppendUint32(scales, math.Float32bits(scale))
		for i := range scaleBlock {
			magnitude := i % 0x7f // which is NaN
			value := math.Ldexp(float64(magnitude&7|min(magnitude>>3, 1)<<3), max(magnitude>>3, 1)-10)
			from = append(from, byte(magnitude|block%2<<7))
			want = binary.LittleEndian.AppendUint16(want, nearestBFloat16(value*float64(1-block%2*2)*float64(scale)))
		}
	}
	got := make([]byte, len(want))
	WidenScaled(got, from, scales)
	if !bytes.Equal(got, want) {
		t.Errorf("got %x; want %x", got, want)
	}
}
