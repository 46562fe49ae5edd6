package pool

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/internal/memory/memcheck"
)

// Side is one end of a block.
type Side string

// The sides.
const (
	Before Side = "before"
	After  Side = "after"
)

// GuardError says that something wrote next to a block.
type GuardError struct {
	Block Block
	Side  Side
	// Offset is that of the first damaged byte, from the start of the block: negative, or past its end.
	Offset          int
	Expected, Found byte
}

func (e *GuardError) Error() string {
	return fmt.Sprintf("the guard %s %v was overwritten at offset %d of the block: expected %#02x, found %#02x",
		e.Side, e.Block, e.Offset, e.Expected, e.Found)
}

// canary writes and checks guards, under the arena's lock. A nil one does nothing.
type canary struct{ pattern, found []byte }

func newCanary(size int) *canary {
	if size == 0 {
		return nil
	}
	c := &canary{make([]byte, size), make([]byte, size)}
	for i := range c.pattern {
		c.pattern[i] = byte(0x81 + i*37%113) // never 0 or 0xff, and no fill matches two in a row
	}
	return c
}

func (c *canary) write(block Block) error {
	if c == nil {
		return nil
	}
	return errors.Join(c.access(block, Before, block.from.Write, c.pattern), c.access(block, After, block.from.Write, c.pattern))
}

func (c *canary) check(block Block) error {
	if c == nil {
		return nil
	}
	return errors.Join(c.checkSide(block, Before), c.checkSide(block, After))
}

func (c *canary) checkSide(block Block, side Side) error {
	if err := c.access(block, side, block.from.Read, c.found); err != nil || bytes.Equal(c.found, c.pattern) {
		return err
	}
	first := 0
	for c.found[first] == c.pattern[first] {
		first++
	}
	return &GuardError{block, side, c.start(block, side) + first, c.pattern[first], c.found[first]}
}

func (c *canary) start(block Block, side Side) int {
	if side == Before {
		return -len(c.pattern)
	}
	return block.Size
}

// access lifts the checker's ban on a guard while it reads or writes it.
func (c *canary) access(block Block, side Side, move func(int, []byte) error, buffer []byte) error {
	offset := block.Offset + c.start(block, side)
	// Checkers round ranges down, which would take in the block's last bytes. So the guard's share of
	// that granule is opened with the rest, and closed by marking those bytes anew.
	shared := offset % memcheck.Granule
	guard := block.from.view(offset, len(buffer))
	memcheck.Defined(guard)
	err := move(offset, buffer)
	memcheck.NoAccess(block.from.view(offset-shared, min(roundUp(shared+len(buffer), memcheck.Granule), block.from.size-offset+shared)))
	memcheck.Defined(block.from.view(offset-shared, shared))
	if err != nil {
		return fmt.Errorf("reach the guard %s %v: %w", side, block, err)
	}
	return nil
}
