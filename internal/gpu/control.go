package gpu

import (
	"errors"

	"github.com/ginbench/ginbench/internal/memory/pool"
)

// Pinned is zeroed host memory that kernels reach.
type Pinned struct {
	Bytes   []byte
	Address Address
}

// control is what the host and a running kernel share. Each kind has a slab of its own, and is one
// object of it, since kernels index reports and rings as arrays.
type control struct {
	abortWord, reports, rings Pinned

	arena   *pool.Arena
	slabs   []*pool.Slab
	objects []pool.Object // by slab
}

// lineBytes keeps what the host writes and what the GPU writes in different cache lines.
const lineBytes = 128

// newControl pins memory once. ringBytes is 0 without a proxy.
func (s *Session) newControl(reportBytes, ringBytes int) (_ *control, err error) {
	c := &control{}
	kinds, sizes := []*Pinned{&c.abortWord, &c.reports, &c.rings}, []int{8, reportBytes, ringBytes}
	var slabBytes []int
	for _, size := range sizes {
		slabBytes = append(slabBytes, size+2*lineBytes) // for a slab's padding and a checker's redzone
	}
	if c.arena, err = pool.NewArena(s.reservePinned, s.poolConfig("pinned", lineBytes, slabBytes)); err != nil {
		return nil, err
	}
	for i, size := range sizes {
		if size > 0 && err == nil {
			*kinds[i], err = c.allocate(size)
		}
	}
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *control) allocate(bytes int) (Pinned, error) {
	slab, err := pool.NewSlab(c.arena, pool.SlabConfig{Size: bytes, Count: 1, Align: lineBytes})
	if err != nil {
		return Pinned{}, err
	}
	object, err := slab.Allocate()
	c.slabs, c.objects = append(c.slabs, slab), append(c.objects, object)
	clear(object.Bytes)
	return Pinned{object.Bytes, Address(object.DeviceAddress)}, err
}

func (c *control) close() (err error) {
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
