package pool

import (
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/ginbench/ginbench/internal/memory/memcheck"
)

// Arena is a Buddy with memory behind it. Blocks are not zeroed.
type Arena struct {
	books  *Buddy // whose lock guards the arena too
	main   *reservation
	direct []Block
	source Source
	log    *log.Logger
	canary *canary // nil without guards
	shape  Shape

	wanted, align, lead, redzone, overhead int
}

// Wanted is the bytes that the arena first asked for.
func (a *Arena) Wanted() int { return a.wanted }

// Shape is what it got.
func (a *Arena) Shape() Shape { return a.shape }

// Allocate returns size bytes of the arena.
func (a *Arena) Allocate(size int) (block Block, err error) {
	a.books.mu.Lock()
	var start int
	if start, err = a.books.allocate(a.footprint(size)); err == nil {
		block = Block{Span{start + a.lead, size}, a.main, a.books.serial}
		if memcheck.Enabled || a.canary != nil {
			if err = a.prepare(block); err != nil {
				a.books.free(start)
				block = Block{}
			}
		}
	}
	if a.log != nil {
		a.logCall(fmt.Sprintf("allocate %d bytes", size), block, err)
	}
	a.books.mu.Unlock()
	return block, err
}

// footprint leaves alone the sizes that will be refused.
func (a *Arena) footprint(size int) int {
	if size <= 0 || size > 2*MaxBytes {
		return size
	}
	return size + a.overhead
}

// AllocateDirect returns size bytes straight from the source, laid out and guarded like any block.
func (a *Arena) AllocateDirect(size int) (block Block, err error) {
	defer func() { a.logCall(fmt.Sprintf("allocate %d bytes directly", size), block, err) }()
	if size <= 0 || size > MaxBytes {
		return Block{}, fmt.Errorf("%w: a block cannot have %d bytes", ErrInvalid, size)
	}
	from, err := a.reserve(a.footprint(size)) // which may be slow, so without the lock
	if err != nil {
		return Block{}, err
	}
	a.books.mu.Lock()
	defer a.books.mu.Unlock()
	a.books.serial++
	block, err = Block{Span{a.lead, size}, from, a.books.serial}, ErrClosed
	if !a.books.closed {
		err = a.prepare(block)
	}
	if err != nil {
		return Block{}, errors.Join(err, from.release())
	}
	a.direct = append(a.direct, block)
	return block, nil
}

func (a *Arena) prepare(block Block) error {
	if err := a.canary.write(block); err != nil {
		return err
	}
	memcheck.Allocate(block.from.host, block.Bytes())
	return nil
}

// Free undoes Allocate or AllocateDirect. It frees a block even if it returns a *GuardError for it.
func (a *Arena) Free(block Block) (err error) {
	a.books.mu.Lock()
	if err = a.checkLive(block); err != nil {
		err = fmt.Errorf("free %v: %w", block, err)
	} else {
		if memcheck.Enabled || a.canary != nil {
			err = a.canary.check(block)
			memcheck.Free(block.from.host, block.Bytes())
		}
		if block.from == a.main {
			a.books.free(block.Offset - a.lead)
		} else {
			a.direct = slices.DeleteFunc(a.direct, func(other Block) bool { return other == block })
			err = errors.Join(err, block.from.release())
		}
	}
	if a.log != nil {
		a.logCall("free", block, err)
	}
	a.books.mu.Unlock()
	return err
}

func (a *Arena) checkLive(block Block) error {
	switch {
	case a.books.closed:
		return ErrClosed
	case block.from == a.main:
		start := block.Offset - a.lead
		if err := a.books.checkLive(start); err != nil {
			return err
		}
		if record := a.books.recordAt(start); record.serial != block.serial {
			return ErrDoubleFree
		} else if record.size != block.Size+a.overhead {
			return ErrForeignFree
		}
	case block.from == nil || block.from.arena != a:
		return ErrForeignFree
	case !slices.Contains(a.direct, block):
		return ErrDoubleFree
	}
	return nil
}

// Find returns the live block that holds a host or a device address. Its redzones and padding count.
func (a *Arena) Find(address uintptr) (Block, bool) {
	a.books.mu.Lock()
	defer a.books.mu.Unlock()
	if a.books.closed {
		return Block{}, false
	}
	if offset, inside := a.main.offsetOf(address); inside {
		if span, found := a.books.find(offset); found {
			return a.blockOf(span), true
		}
	}
	for _, block := range a.direct {
		if _, inside := block.from.offsetOf(address); inside {
			return block, true
		}
	}
	return Block{}, false
}

func (a *Arena) blockOf(span Span) Block {
	return Block{Span{span.Offset + a.lead, span.Size - a.overhead}, a.main, a.books.recordAt(span.Offset).serial}
}

func (a *Arena) live(yield func(Block) bool) {
	for span := range a.books.live {
		if !yield(a.blockOf(span)) {
			return
		}
	}
	slices.Values(a.direct)(yield)
}

// Stats leaves out direct blocks.
func (a *Arena) Stats() Stats {
	stats := a.books.Stats()
	stats.Requested -= stats.Live * a.overhead
	return stats
}

// CheckGuards returns a *GuardError for every damaged canary of a live block.
func (a *Arena) CheckGuards() (err error) {
	a.books.mu.Lock()
	defer a.books.mu.Unlock()
	if a.books.closed {
		return ErrClosed
	}
	if a.canary != nil {
		for block := range a.live {
			err = errors.Join(err, a.canary.check(block))
		}
	}
	return err
}

// Close gives all memory back. It returns the blocks that were never freed, whose guards it checks.
func (a *Arena) Close() (leaks []Block, err error) {
	a.books.mu.Lock()
	defer a.books.mu.Unlock()
	if a.books.closed {
		return nil, nil
	}
	leaks = slices.Collect(a.live)
	for _, block := range leaks {
		a.logf("still live at close: %v", block)
		if err = errors.Join(err, a.canary.check(block)); block.Direct() {
			err = errors.Join(err, block.from.release())
		}
	}
	a.logf("close: at most %d of %d bytes were occupied", a.books.stats.HighWater, a.books.stats.Capacity)
	a.books.closed, a.direct = true, nil
	return leaks, errors.Join(err, a.main.release())
}

func (a *Arena) logCall(call string, block Block, err error) {
	if err != nil {
		a.logf("%s: %v", call, err)
	} else {
		a.logf("%s: %v", call, block)
	}
}

func (a *Arena) logf(format string, values ...any) {
	if a.log != nil {
		a.log.Printf(format, values...)
	}
}
