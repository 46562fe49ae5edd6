package pool

import (
	"fmt"
	"log"
	"math/bits"
	"sync"
)

// Buddy is a buddy allocator of offsets. A request takes a block of the smallest size that holds it,
// split from the lowest of the smallest free blocks. One that is larger than a top block takes the
// lowest run of them.
type Buddy struct {
	mu     sync.Mutex
	log    *log.Logger
	closed bool
	stats  Stats

	// Level 0 has the grains, and level depth the top blocks.
	depth, grainShift, branchShift, topShift int

	family  uint64   // a mask of as many bits as a split makes parts
	levelOf [65]int8 // by the bits needed for a size less one
	vacant  []bitset // by level: blocks that are free, and whose parent is not
	records []record // by grain
	serial  uint64
}

// record is about the latest allocation to have started at a grain.
type record struct {
	size   int    // 0 once it is freed
	serial uint64 // 0 if there never was one
}

// NewBuddy returns an empty allocator, which logs each call unless logger is nil.
func NewBuddy(shape Shape, logger *log.Logger) (*Buddy, error) {
	if err := shape.check(); err != nil {
		return nil, err
	}
	b := &Buddy{log: logger, stats: Stats{Capacity: shape.Bytes()}, depth: shape.Depth, grainShift: log2(shape.Grain),
		branchShift: log2(shape.Branching), topShift: log2(shape.TopBytes()), family: ^uint64(0) >> (64 - shape.Branching),
		records: make([]record, shape.Bytes()/shape.Grain)}
	for level := range shape.Depth + 1 {
		b.vacant = append(b.vacant, newBitset(shape.Bytes()>>b.shift(level)))
	}
	for length := range b.levelOf {
		b.levelOf[length] = int8(min(b.depth, (max(length-b.grainShift, 0)+b.branchShift-1)/b.branchShift))
	}
	b.vacant[b.depth].setRun(0, shape.Tops, true)
	return b, nil
}

// Allocate returns the offset of size bytes.
func (b *Buddy) Allocate(size int) (int, error) {
	b.mu.Lock()
	offset, err := b.allocate(size)
	if b.log != nil {
		b.log.Printf("allocate %d bytes: %s", size, outcome(offset, err))
	}
	b.mu.Unlock()
	return offset, err
}

// Free undoes Allocate.
func (b *Buddy) Free(offset int) error {
	b.mu.Lock()
	err := b.checkLive(offset)
	if err == nil {
		b.free(offset)
	} else {
		err = refuseFree(offset, err)
	}
	if b.log != nil {
		b.log.Printf("free: %s", outcome(offset, err))
	}
	b.mu.Unlock()
	return err
}

// Find returns the allocation whose block holds an offset.
func (b *Buddy) Find(offset int) (Span, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.find(offset)
}

// Stats returns the present use.
func (b *Buddy) Stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stats
}

// Close returns what was never freed.
func (b *Buddy) Close() (leaks []Span) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil
	}
	for span := range b.live {
		leaks = append(leaks, span)
		if b.log != nil {
			b.log.Printf("still live at close: %d bytes at offset %d", span.Size, span.Offset)
		}
	}
	b.closed = true
	return leaks
}

// What follows needs the lock.

func (b *Buddy) shift(level int) int { return (b.grainShift + level*b.branchShift) & 63 }

// fit returns the level of the blocks that size bytes take, and the bytes of those.
func (b *Buddy) fit(size int) (level, occupied int) {
	level = int(b.levelOf[bits.Len(uint(size-1))])
	return level, roundUp(size, 1<<b.shift(level))
}

func (b *Buddy) recordAt(offset int) *record { return &b.records[offset>>(b.grainShift&63)] }

func (b *Buddy) allocate(size int) (int, error) {
	switch {
	case b.closed:
		return 0, ErrClosed
	case size <= 0:
		return 0, fmt.Errorf("%w: a block cannot have %d bytes", ErrInvalid, size)
	case size > b.stats.Capacity:
		return 0, ErrNeverFits
	}
	var index int
	level, occupied := b.fit(size)
	if tops := occupied >> b.topShift; tops > 1 {
		index = b.takeRun(tops)
	} else {
		index = b.take(level)
	}
	if index < 0 {
		return 0, ErrNotNow
	}
	offset := index << b.shift(level)
	b.serial++
	*b.recordAt(offset) = record{size, b.serial}
	b.stats.add(size, occupied)
	return offset, nil
}

func (b *Buddy) takeRun(tops int) int {
	first := b.vacant[b.depth].lowestRun(tops)
	if first >= 0 {
		b.vacant[b.depth].setRun(first, tops, false)
	}
	return first
}

func (b *Buddy) take(level int) int {
	sets, from := b.vacant[level:], 0
	for sets[from].empty() {
		from++
		if from >= len(sets) {
			return -1
		}
	}
	index, branchShift, younger := sets[from].takeLowest(), b.branchShift&63, b.family&^1
	for from--; from >= 0; from-- {
		index <<= branchShift
		sets[from].start(index>>6, younger<<(index&63))
	}
	return index
}

func (b *Buddy) checkLive(offset int) error {
	switch {
	case b.closed:
		return ErrClosed
	case uint(offset) >= uint(b.stats.Capacity) || offset&(1<<(b.grainShift&63)-1) != 0 || b.recordAt(offset).serial == 0:
		return ErrForeignFree
	case b.recordAt(offset).size == 0:
		return ErrDoubleFree
	}
	return nil
}

func (b *Buddy) free(offset int) {
	record := b.recordAt(offset)
	level, occupied := b.fit(record.size)
	b.stats.remove(record.size, occupied)
	record.size = 0
	index := offset >> b.shift(level)
	if tops := occupied >> b.topShift; tops > 1 {
		b.vacant[level].setRun(index, tops, true)
		return
	}
	// A family lies within one word, so one comparison says whether it can merge.
	sets, family, branchShift := b.vacant, b.family, b.branchShift&63
	for ; level < len(sets)-1; level++ {
		set := &sets[level]
		siblings := family << (index >> branchShift << branchShift & 63) &^ (1 << (index & 63))
		if set.words[index>>6]&siblings != siblings {
			break
		}
		if word := index >> 6; word == set.latest && set.words[word] == siblings {
			set.words[word], set.latest = 0, noWord // the usual case of remove, which is too long to inline
		} else {
			set.remove(word, siblings)
		}
		index >>= branchShift
	}
	b.vacant[level].add(index>>6, 1<<(index&63))
}

func (b *Buddy) find(offset int) (Span, bool) {
	if b.closed || uint(offset) >= uint(b.stats.Capacity) {
		return Span{}, false
	}
	// The block starts at the offset rounded down to some level, or at an earlier top block of a run.
	for level, start := 0, offset; start >= 0; level++ {
		start &^= 1<<b.shift(min(level, b.depth)) - 1
		if size := b.recordAt(start).size; size > 0 {
			if _, occupied := b.fit(size); offset < start+occupied {
				return Span{start, size}, true
			}
			break
		}
		if level >= b.depth {
			start--
		}
	}
	return Span{}, false
}

// live yields the allocations in the order of their offsets.
func (b *Buddy) live(yield func(Span) bool) {
	for offset, left := 0, b.stats.Live; left > 0; {
		step := 1 << b.grainShift
		if size := b.recordAt(offset).size; size > 0 {
			left--
			if !yield(Span{offset, size}) {
				return
			}
			_, step = b.fit(size)
		} else if b.vacant[b.depth].has(offset >> b.topShift) {
			step = 1 << b.topShift
		}
		offset += step
	}
}
