package pool

import "math/bits"

// bitset finds its lowest member in a few steps however full it is: each bit of a summary says
// whether a word of the layer below has any.
type bitset struct {
	words     []uint64
	summaries [][]uint64 // the last has one word
	members   int
}

func newBitset(size int) bitset {
	count := (size + 63) / 64
	s := bitset{words: make([]uint64, count)}
	for count > 1 {
		count = (count + 63) / 64
		s.summaries = append(s.summaries, make([]uint64, count))
	}
	return s
}

func (s *bitset) has(index int) bool { return s.words[index>>6]>>(index&63)&1 != 0 }

// add adds the members that mask has in one word, none of which may be there already.
func (s *bitset) add(word int, mask uint64) {
	before := s.words[word]
	s.words[word] = before | mask
	s.members += bits.OnesCount64(mask)
	for layer := 0; before == 0 && layer < len(s.summaries); layer++ {
		summary := &s.summaries[layer][word>>6]
		before = *summary
		*summary |= 1 << (word & 63)
		word >>= 6
	}
}

// remove undoes add.
func (s *bitset) remove(word int, mask uint64) {
	after := s.words[word] &^ mask
	s.words[word] = after
	s.members -= bits.OnesCount64(mask)
	for layer := 0; after == 0 && layer < len(s.summaries); layer++ {
		summary := &s.summaries[layer][word>>6]
		*summary &^= 1 << (word & 63)
		after = *summary
		word >>= 6
	}
}

// takeLowest needs a set that is not empty.
func (s *bitset) takeLowest() int {
	word := 0
	for layer := len(s.summaries) - 1; layer >= 0; layer-- {
		word = word<<6 | bits.TrailingZeros64(s.summaries[layer][word])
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
			if bit += ones; bit < 64 {
				length = 0
				bit += bits.TrailingZeros64(word >> bit)
			}
		}
	}
	return -1
}
