// Package oracle makes up inputs for a collective and says what must come out. It works from the
// definitions alone, and shares no code with the algorithms or the reductions.
package oracle

import "encoding/binary"

// Problem is one call of a collective. Its words are those of the command line.
type Problem struct {
	Kind, Type, Op string
	Ranks, Root    int
	BlockBytes     int                    // of one rank's block, or of the array if that has no blocks
	Share          func(from, to int) int // for alltoallv, in bytes
	Seed           uint64
	// Slack is how many steps of the type a result may be off, for a library that rounds on the way.
	Slack int
}

// Input is what a rank starts with.
func (p Problem) Input(rank int) Contents { return Contents{p, definitions[p.Kind].input(p, rank)} }

// Output is what a rank must end with.
func (p Problem) Output(rank int) Contents { return Contents{p, definitions[p.Kind].output(p, rank)} }

func (p Problem) reduces() bool { return definitions[p.Kind].reduces }

// scramble is the finaliser of SplitMix64.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

const golden = 0x9e3779b97f4a7c15

// randomBytes is part of the input of a rank, for a collective that only moves bytes.
func (p Problem) randomBytes(rank, offset, bytes int) segment {
	key := scramble(scramble(p.Seed) + uint64(rank))
	word := func(at int) uint64 {
		x := key + uint64(at/8)*golden
		return x ^ x>>29
	}
	return segment{bytes, func(into []byte, at int) {
		for at += offset; len(into) > 0; {
			if at%8 != 0 || len(into) < 8 {
				into[0] = byte(word(at) >> (at % 8 * 8))
				into, at = into[1:], at+1
			}
			for ; at%8 == 0 && len(into) >= 8; into, at = into[8:], at+8 {
				binary.LittleEndian.PutUint64(into, word(at))
			}
		}
	}}
}
