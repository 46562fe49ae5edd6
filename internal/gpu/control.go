package gpu

import (
	"errors"
	"sync/atomic"

	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/memory/pool"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/failure"
)

// Pinned is zeroed host memory that kernels reach.
type Pinned struct {
	Bytes   []byte
	Address cuda.Address
}

// Control is what the host and a running kernel share. Each kind has a slab of its own, and is one
// object of it, since kernels index outcomes and rings as arrays.
type Control struct {
	AbortWord, Outcomes, Rings Pinned

	rank    int
	arena   *pool.Arena
	slabs   []*pool.Slab
	objects []pool.Object // by slab
}

// lineBytes keeps what the host writes and what the GPU writes in different cache lines.
const lineBytes = 128

// NewControl pins memory once. ringBytes is 0 without a proxy.
func (o Owner) NewControl(outcomeBytes, ringBytes int) (_ *Control, err error) {
	c := &Control{rank: o.Rank}
	kinds, sizes := []*Pinned{&c.AbortWord, &c.Outcomes, &c.Rings}, []int{8, outcomeBytes, ringBytes}
	var slabBytes []int
	for _, size := range sizes {
		slabBytes = append(slabBytes, size+2*lineBytes) // for a slab's padding and a checker's redzone
	}
	if c.arena, err = pool.NewArena(o.reservePinned, o.config("pinned", lineBytes, slabBytes)); err != nil {
		return nil, err
	}
	for i, size := range sizes {
		if size > 0 && err == nil {
			*kinds[i], err = c.allocate(size)
		}
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Control) allocate(bytes int) (Pinned, error) {
	slab, err := pool.NewSlab(c.arena, pool.SlabConfig{Size: bytes, Count: 1, Align: lineBytes})
	if err != nil {
		return Pinned{}, err
	}
	object, err := slab.Allocate()
	c.slabs, c.objects = append(c.slabs, slab), append(c.objects, object)
	clear(object.Bytes)
	return Pinned{object.Bytes, cuda.Address(object.DeviceAddress)}, err
}

// Abort ends every wait of the kernels.
func (c *Control) Abort() { atomic.StoreUint64(sys.Word(c.AbortWord.Bytes, 0), 1) }

// CheckGuards finds nothing without Owner.Guard.
func (c *Control) CheckGuards() error {
	if err := c.arena.CheckGuards(); err != nil {
		return failure.WrongDataf("a stray write in the pinned memory of rank %d: %w", c.rank, err)
	}
	return nil
}

// Close does nothing to a nil Control.
func (c *Control) Close() (err error) {
	if c == nil {
		return nil
	}
	for i, slab := range c.slabs {
		err = errors.Join(err, slab.Free(c.objects[i]))
		_, closing := slab.Close()
		err = errors.Join(err, closing)
	}
	_, closing := c.arena.Close()
	return errors.Join(err, closing)
}
