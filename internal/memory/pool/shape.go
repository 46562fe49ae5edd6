package pool

import (
	"fmt"
	"math/bits"
)

// Shape is the geometry of a buddy allocator.
type Shape struct {
	Tops      int // blocks of the largest size
	Depth     int // how many times a top block can be split
	Branching int // parts that a split makes: a power of two from 2 to 64
	Grain     int // bytes of the smallest block: a power of two
}

// MaxBytes is more than any pool holds, and small enough that sums of sizes cannot overflow.
const MaxBytes = 1 << 56

const maxGrains = 1 << 28 // the books take 16 bytes for each

// ShapeFor returns a shape that holds bytes, up to MaxBytes, with at most 0.2% or one grain to spare.
// Its grain is a multiple of align, which is a power of two.
func ShapeFor(bytes, align int) Shape {
	const fewestTops, deepest = 512, 6
	s := Shape{Branching: 2, Grain: max(align, 1)}
	for s.TopBytes() <= bytes/(2*fewestTops) {
		if s.Depth < deepest {
			s.Depth++
		} else {
			s.Grain *= 2
		}
	}
	s.Tops = max(1, s.TopsFor(bytes))
	return s
}

// TopBytes is the size of a top block.
func (s Shape) TopBytes() int { return s.Grain << (s.Depth * log2(s.Branching)) }

// TopsFor is how many top blocks cover bytes.
func (s Shape) TopsFor(bytes int) int { return (bytes + s.TopBytes() - 1) / s.TopBytes() }

// Bytes is the size of the whole.
func (s Shape) Bytes() int { return s.Tops * s.TopBytes() }

func (s Shape) check() error {
	switch {
	case s.Tops < 1 || s.Depth < 0 || !isPowerOfTwo(s.Grain) || !isPowerOfTwo(s.Branching) || s.Branching < 2 || s.Branching > 64:
		return fmt.Errorf("%w: shape %+v needs a top block, and powers of two for its grain and its branching (2 to 64)", ErrInvalid, s)
	case s.Depth > 64 || s.Tops > min(maxGrains, 2*MaxBytes/s.Grain)>>(s.Depth*log2(s.Branching)):
		return fmt.Errorf("%w: shape %+v is too large", ErrInvalid, s)
	}
	return nil
}

// halved has half the bytes, but no fewer than least. It shrinks the top blocks before their number,
// so that they stay small beside the whole.
func (s Shape) halved(align, least int) Shape {
	switch {
	case s.Grain > align:
		s.Grain /= 2
	case s.Depth > 0:
		s.Depth, s.Tops = s.Depth-1, s.Tops*s.Branching/2
	default:
		s.Tops /= 2
	}
	s.Tops = max(s.Tops, s.TopsFor(least), 1)
	return s
}

func log2(powerOfTwo int) int { return bits.TrailingZeros(uint(powerOfTwo)) }
