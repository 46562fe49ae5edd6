package pool

import (
	"math"
	"math/bits"
)

// bitset finds its lowest member in a few steps however full it is: each bit of a summary says
// whether a word of the layer below has any.
//
// The latest word to have gained its first member is left out of the summaries. A split and the merge
// that undoes it then touch one word at each level, and no summary.
type bitset struct {
	words     []uint64
	latest    int        // or noWord
	listed    int        // words in the summaries
	summaries [][]uint64 // the last has one word
}

const noWord = math.MaxInt

func newBitset(size int) bitset {
	count := (size + 63) / 64
	s := bitset{words: make([]uint64, count), latest: noWord}
	for count > 1 {
		count = (count + 63) / 64
		s.summaries = append(s.summaries, make([]uint64, count))
	}
	return s
}

func (s *bitset) empty() bool { return s.latest == noWord && s.listed == 0 }

func (s *bitset) has(index int) bool { return s.words[index>>6]>>(index&63)&1 != 0 }

// add adds the members that mask has in one word.
func (s *bitset) add(word int, mask uint64) {
	if s.words[word] == 0 {
		if s.latest != noWord {
			s.listLatest()
		}
		s.latest = word
	}
	s.words[word] |= mask
}

// start is add for a set that is empty.
func (s *bitset) start(word int, mask uint64) { s.words[word], s.latest = mask, word }

// remove undoes add.
func (s *bitset) remove(word int, mask uint64) {
	s.words[word] &^= mask
	if s.words[word] == 0 {
		s.forget(word)
	}
}

func (s *bitset) listLatest() {
	s.listed++
	word := s.latest
	for _, summary := range s.summaries {
		summary[word>>6] |= 1 << (word & 63)
		word >>= 6
	}
}

func (s *bitset) forget(word int) {
	if word == s.latest {
		s.latest = noWord
		return
	}
	s.listed--
	for _, summary := range s.summaries {
		summary[word>>6] &^= 1 << (word & 63)
		if summary[word>>6] != 0 {
			return
		}
		word >>= 6
	}
}

// takeLowest needs a set that is not empty.
func (s *bitset) takeLowest() int {
	word := s.latest
	if s.listed > 0 {
		lowest := 0
		for layer := len(s.summaries) - 1; layer >= 0; layer-- {
			lowest = lowest<<6 | bits.TrailingZeros64(s.summaries[layer][lowest])
		}
		word = min(word, lowest)
	}
	bit := bits.TrailingZeros64(s.words[word]) & 63
	s.remove(word, 1<<bit)
	return word<<6 | bit
}

// setRun adds or removes count members from first on.
func (s *bitset) setRun(first, count int, present bool) {
	for count > 0 {
		piece := min(count, 64-first&63)
		if mask := ^uint64(0) >> (64 - piece) << (first & 63); present {
			s.add(first>>6, mask)
		} else {
			s.remove(first>>6, mask)
		}
		first, count = first+piece, count-piece
	}
}

// lowestRun returns the start of the first count members in a row, or -1.
func (s *bitset) lowestRun(count int) int {
	length := 0
	for index, word := range s.words {
		for bit := 0; bit < 64; {
			ones := bits.TrailingZeros64(^(word >> bit))
			if length+ones >= count {
				return index<<6 + bit - length
			}
			length += ones
			bit += ones
			if bit < 64 {
				length = 0
				bit += bits.TrailingZeros64(word >> bit)
			}
		}
	}
	return -1
}
