package pool

import (
	"cmp"
	"fmt"
	"log"

	"github.com/ginbench/ginbench/internal/memory/memcheck"
	"github.com/ginbench/ginbench/internal/sys"
)

// Layout is how an arena places a block. Ranks with equal layouts and shapes get equal offsets.
type Layout struct {
	Align int // of every block: a power of two, at least 8
	// Guard is the bytes of canary on each side of a block, rounded up to a multiple of 8; none if 0.
	Guard int
}

// checkerRedzone is kept around blocks in a build with a checker, so that neighbours never touch.
const checkerRedzone = 64

func (l Layout) redzone() int {
	if memcheck.Enabled {
		return max(memcheck.Redzone(l.Guard), checkerRedzone)
	}
	return memcheck.Redzone(l.Guard)
}

func (l Layout) lead() int { return roundUp(l.redzone(), l.Align) }

// Overhead is the bytes that a block takes beyond its own, before rounding.
func (l Layout) Overhead() int { return l.lead() + l.redzone() }

// Config describes an arena.
type Config struct {
	Layout
	Shape Shape
	// Share, if not 0, replaces Shape by one for that share of FreeMemory.
	Share      float64
	FreeMemory func() int64 // the host's, within the cgroup's limit, if nil
	// Least, if not 0, lets the arena halve a reservation that fails, down to so many bytes.
	Least int
	Log   *log.Logger // of each call; none if nil
}

func (c Config) firstShape() (Shape, error) {
	if !isPowerOfTwo(c.Align) || c.Align < memcheck.Granule || min(c.Guard, c.Least) < 0 || max(c.Align, c.Guard, c.Least) > MaxBytes {
		return Shape{}, fmt.Errorf("%w: alignment %d, guard %d, least size %d", ErrInvalid, c.Align, c.Guard, c.Least)
	}
	if c.Share != 0 {
		if inRange := c.Share > 0 && c.Share < 1; !inRange {
			return Shape{}, fmt.Errorf("%w: a share of %v is not between 0 and 1", ErrInvalid, c.Share)
		}
		if c.FreeMemory == nil {
			c.FreeMemory = sys.FreeMemory
		}
		c.Shape = ShapeFor(max(int(c.Share*float64(min(c.FreeMemory(), MaxBytes))), c.Least), c.Align)
	}
	if err := c.Shape.check(); err != nil || c.Shape.Grain < c.Align {
		return Shape{}, cmp.Or(err, fmt.Errorf("%w: a grain of %d cannot keep an alignment of %d", ErrInvalid, c.Shape.Grain, c.Align))
	}
	return c.Shape, nil
}

// NewArena reserves an arena. The sizes that it tries depend only on the configuration, so ranks
// whose sources fail together back off together. Wanted and Shape say how it went.
func NewArena(source Source, config Config) (*Arena, error) {
	shape, err := config.firstShape()
	if err != nil {
		return nil, err
	}
	a := &Arena{source: source, log: config.Log, wanted: shape.Bytes(), align: config.Align, lead: config.lead(),
		overhead: config.Overhead(), redzone: config.redzone(), canary: newCanary(memcheck.Redzone(config.Guard))}
	for {
		if a.main, err = a.reserve(shape.Bytes()); err == nil {
			break
		}
		smaller := shape.halved(config.Align, config.Least)
		if config.Least == 0 || smaller.Bytes() >= shape.Bytes() {
			return nil, err
		}
		shape = smaller
	}
	if a.books, err = NewBuddy(shape, nil); err != nil {
		return nil, cmp.Or(err, a.main.release())
	}
	a.shape = shape
	return a, nil
}

func (a *Arena) reserve(size int) (*reservation, error) {
	backing, err := a.source(size)
	if err != nil {
		a.logf("reserve %d bytes: %v", size, err)
		return nil, err
	}
	a.logf("reserve %d bytes: done", size)
	r := &reservation{Backing: backing, arena: a, host: backing.Bytes(), size: size}
	memcheck.CreatePool(r.host, a.redzone)
	return r, nil
}

func (r *reservation) release() error {
	memcheck.DestroyPool(r.host)
	return r.Close()
}
