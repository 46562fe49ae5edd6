// Package oracle makes up inputs for a collective and says what must come out. It works from the
// definitions alone, and shares no code with the algorithms or the reductions.
package oracle

import (
	"encoding/binary"
	"strings"
)

// Problem is one call of a collective. Its words are those of the command line.
type Problem struct {
	Kind, Type, Op string
	Ranks, Root    int
	BlockBytes     int   // of one rank's block, or of the array if that has no blocks
	Shares         []int // for alltoallv, the bytes for the rank at each distance
	Seed           uint64
	// Slack is how many steps of the type a result may be off, for a library that rounds on the way.
	Slack int
}

func (p Problem) reduces() bool { return strings.Contains(p.Kind, "reduce") }

// Input is what a rank starts with.
func (p Problem) Input(rank int) Contents {
	whole := p.Ranks * p.BlockBytes
	switch p.Kind {
	case "all_reduce", "reduce":
		return p.contents(p.terms(rank, p.BlockBytes))
	case "reduce_scatter":
		return p.contents(p.terms(rank, whole))
	case "alltoall":
		return p.contents(p.noise(rank, 0, whole))
	case "alltoallv":
		return p.contents(p.noise(rank, 0, sum(p.Shares)))
	case "scatter":
		return p.onlyRoot(rank, p.noise(rank, 0, whole))
	case "broadcast":
		return p.onlyRoot(rank, p.noise(rank, 0, p.BlockBytes))
	}
	return p.contents(p.noise(rank, 0, p.BlockBytes))
}

// Output is what a rank must end with.
func (p Problem) Output(rank int) Contents {
	block := p.BlockBytes
	switch p.Kind {
	case "all_reduce":
		return p.contents(p.results(0, block))
	case "reduce":
		return p.onlyRoot(rank, p.results(0, block))
	case "reduce_scatter":
		return p.contents(p.results(rank*block, block))
	case "all_gather", "hypercube":
		return p.contents(p.fromEach(0)...)
	case "gather":
		return p.onlyRoot(rank, p.fromEach(0)...)
	case "alltoall":
		return p.contents(p.fromEach(rank * block)...)
	case "alltoallv":
		return p.contents(p.sharesOf(rank)...)
	case "scatter":
		return p.contents(p.noise(p.Root, rank*block, block))
	case "broadcast":
		return p.contents(p.noise(p.Root, 0, block))
	}
	return p.contents(p.noise((rank+p.Ranks-1)%p.Ranks, 0, block)) // sendrecv, and a barrier's nothing
}

func (p Problem) contents(stretches ...stretch) Contents { return Contents{p, stretches} }

func (p Problem) onlyRoot(rank int, stretches ...stretch) Contents {
	if rank != p.Root {
		return p.contents()
	}
	return p.contents(stretches...)
}

func (p Problem) fromEach(offset int) (all []stretch) {
	for sender := range p.Ranks {
		all = append(all, p.noise(sender, offset, p.BlockBytes))
	}
	return all
}

// sharesOf has the blocks from the rank itself, the next, and so on. Each sender's input starts with its own.
func (p Problem) sharesOf(rank int) []stretch {
	all, offset := make([]stretch, p.Ranks), 0
	for distance, share := range p.Shares {
		ahead := (p.Ranks - distance) % p.Ranks
		all[ahead], offset = p.noise((rank+ahead)%p.Ranks, offset, share), offset+share
	}
	return all
}

func sum(numbers []int) (total int) {
	for _, number := range numbers {
		total += number
	}
	return total
}

// scramble is the finaliser of SplitMix64.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

const golden = 0x9e3779b97f4a7c15

// noise is part of the input of a rank, for a collective that only moves bytes.
func (p Problem) noise(rank, offset, bytes int) stretch {
	key := scramble(scramble(p.Seed) + uint64(rank))
	word := func(at int) uint64 {
		x := key + uint64(at/8)*golden
		return x ^ x>>29
	}
	return stretch{bytes, func(into []byte, at int) {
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
