package kernel

import (
	"encoding/binary"
	"math/bits"

	"github.com/ginbench/ginbench/internal/sys/failure"
)

// Pattern gives a value to every byte offset, differently for each rank, lane and round.
type Pattern struct{ seed, flip uint64 }

const golden = 0x9e3779b97f4a7c15

// NewPattern returns what a lane sends in a round. The lane's offset in the window tells it from the others.
func NewPattern(rank, laneOffset int, round uint64) Pattern {
	seed := uint64(0)
	for _, part := range [...]uint64{uint64(rank), uint64(laneOffset), round} {
		high, low := bits.Mul64(seed^(part+1)*golden, 0xbf58476d1ce4e5b9)
		seed = high ^ low
	}
	return Pattern{seed: seed}
}

// Poison differs from p in every byte, so that no byte that fails to arrive can look right.
func (p Pattern) Poison() Pattern { return Pattern{p.seed, ^p.flip} }

// Word is the value of the 8 bytes at an aligned offset.
func (p Pattern) Word(offset int) uint64 {
	x := p.seed + uint64(offset>>3)*golden
	return x ^ x>>29 ^ p.flip
}

func (p Pattern) byteAt(offset int) byte { return byte(p.Word(offset&^7) >> (8 * (offset & 7))) }

// Fill writes the pattern over the whole words of memory.
func (p Pattern) Fill(memory []byte) { p.FillFrom(memory[:len(memory)&^7], 0) }

// FillFrom writes the pattern from an offset on over all of memory.
func (p Pattern) FillFrom(memory []byte, offset int) {
	for ; offset%8 != 0 && len(memory) > 0; memory, offset = memory[1:], offset+1 {
		memory[0] = p.byteAt(offset)
	}
	for ; len(memory) >= 8; memory, offset = memory[8:], offset+8 {
		binary.LittleEndian.PutUint64(memory, p.Word(offset))
	}
	for i := range memory {
		memory[i] = p.byteAt(offset + i)
	}
}

// Mismatch describes the wrong bytes that checks have found. Its zero value means none.
type Mismatch struct {
	Count            int
	Offset           int // of the first
	Expected, Actual byte
}

// Check compares memory[from:to] with the pattern.
func (m *Mismatch) Check(p Pattern, memory []byte, from, to int) {
	for offset := from; offset < to; {
		if offset%8 == 0 && offset+8 <= to && binary.LittleEndian.Uint64(memory[offset:]) == p.Word(offset) {
			offset += 8
			continue
		}
		if expected := p.byteAt(offset); memory[offset] != expected {
			m.Count++
			if m.Count == 1 {
				m.Offset, m.Expected, m.Actual = offset, expected, memory[offset]
			}
		}
		offset++
	}
}

// Err is nil if nothing was wrong.
func (m *Mismatch) Err() error {
	if m.Count == 0 {
		return nil
	}
	return failure.WrongDataf("wrong data at offset %d of the destination: expected %#02x, actual %#02x (wrong bytes: %d)",
		m.Offset, m.Expected, m.Actual, m.Count)
}
