package pool

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/ginbench/ginbench/internal/memory/memcheck"
)

// SlabConfig describes a slab.
type SlabConfig struct {
	Size  int // of an object
	Count int
	Align int // of each object's address: a power of two; 8 if less
	// Map, if not nil, makes a slab of host memory reachable by a GPU.
	Map func(memory []byte) (device uintptr, unmap func() error, err error)
}

// Slab hands out objects of one size from one block of an arena, lowest first. It logs as the arena does.
type Slab struct {
	mu     sync.Mutex
	log    *log.Logger
	closed bool
	stats  Stats

	block        Block
	first        int // the offset of object 0
	size, stride int
	vacant       bitset
	everUsed     int     // objects below this index have been allocated at some time
	device       uintptr // of the block
	unmap        func() error
}

// Object is an allocation from a Slab.
type Object struct {
	Offset        int     // into the arena's backing
	Bytes         []byte  // nil in device memory
	DeviceAddress uintptr // 0 unless the slab is mapped, or in device memory
	slab          *Slab
}

// NewSlab takes a block of the arena, until the slab is closed.
func NewSlab(arena *Arena, config SlabConfig) (*Slab, error) {
	align := max(config.Align, memcheck.Granule)
	if config.Size < 1 || config.Count < 1 || config.Align != 0 && !isPowerOfTwo(config.Align) {
		return nil, fmt.Errorf("%w: %d objects of %d bytes, aligned to %d", ErrInvalid, config.Count, config.Size, config.Align)
	}
	if max(config.Size, align) > MaxBytes/config.Count {
		return nil, ErrNeverFits
	}
	s := &Slab{log: arena.log, size: config.Size, stride: roundUp(config.Size, align)}
	if memcheck.Enabled {
		s.stride = roundUp(config.Size+memcheck.Granule, align) // for a redzone between objects
	}
	s.stats.Capacity = s.stride * config.Count
	var err error
	if s.block, err = arena.Allocate(s.stats.Capacity + max(align-arena.align, 0)); err != nil {
		return nil, err
	}
	if err := s.mapBlock(config); err != nil {
		return nil, errors.Join(err, arena.Free(s.block))
	}
	address := cmp.Or(addressOf(s.block.Bytes()), s.device)
	s.first = s.block.Offset + int(-address&uintptr(align-1))
	s.vacant = newBitset(config.Count)
	s.vacant.setRun(0, config.Count, true)
	memcheck.NoAccess(s.block.Bytes())
	return s, nil
}

func (s *Slab) mapBlock(config SlabConfig) (err error) {
	s.device = s.block.DeviceAddress()
	if s.device == 0 && config.Map != nil {
		if s.device, s.unmap, err = config.Map(s.block.Bytes()); err != nil {
			return fmt.Errorf("map a slab for the GPU: %w", err)
		}
	}
	return nil
}

func (s *Slab) object(index int) Object {
	o := Object{Offset: s.first + index*s.stride, slab: s}
	o.Bytes = s.block.from.view(o.Offset, s.size)
	if s.device != 0 {
		o.DeviceAddress = s.device + uintptr(o.Offset-s.block.Offset)
	}
	return o
}

// Allocate returns an object, which is not zeroed.
func (s *Slab) Allocate() (object Object, err error) {
	s.mu.Lock()
	switch {
	case s.closed:
		err = ErrClosed
	case s.vacant.empty():
		err = ErrNotNow
	default:
		index := s.vacant.takeLowest()
		object, s.everUsed = s.object(index), max(s.everUsed, index+1)
		s.stats.add(s.size, s.stride)
		memcheck.Undefined(object.Bytes)
	}
	if s.log != nil {
		s.log.Printf("allocate an object of %d bytes: %s", s.size, outcome(object.Offset, err))
	}
	s.mu.Unlock()
	return object, err
}

// Free undoes Allocate.
func (s *Slab) Free(object Object) (err error) {
	s.mu.Lock()
	switch index := (object.Offset - s.first) / s.stride; {
	case s.closed:
		err = ErrClosed
	case object.slab != s || uint(index) >= uint(s.everUsed) || s.first+index*s.stride != object.Offset:
		err = refuseFree(object.Offset, ErrForeignFree)
	case s.vacant.has(index):
		err = refuseFree(object.Offset, ErrDoubleFree)
	default:
		s.vacant.add(index>>6, 1<<(index&63))
		s.stats.remove(s.size, s.stride)
		if memcheck.Enabled {
			memcheck.NoAccess(s.block.from.view(object.Offset, s.stride))
		}
	}
	if s.log != nil {
		s.log.Printf("free an object: %s", outcome(object.Offset, err))
	}
	s.mu.Unlock()
	return err
}

// Find returns the live object that holds a host or a device address. Its padding counts.
func (s *Slab) Find(address uintptr) (Object, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lowest := s.object(0)
	for _, base := range [...]uintptr{addressOf(lowest.Bytes), lowest.DeviceAddress} {
		if distance := address - base; !s.closed && base != 0 && distance < uintptr(s.stats.Capacity) {
			if index := int(distance) / s.stride; !s.vacant.has(index) {
				return s.object(index), true
			}
		}
	}
	return Object{}, false
}

// Stats returns the present use.
func (s *Slab) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

// Close gives the block back to the arena, and returns the objects that were never freed.
func (s *Slab) Close() (leaks []Span, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, nil
	}
	s.closed = true
	for index := range s.everUsed {
		if offset := s.first + index*s.stride; !s.vacant.has(index) {
			leaks = append(leaks, Span{offset, s.size})
			if s.log != nil {
				s.log.Printf("still live at close: an object of %d bytes at offset %d", s.size, offset)
			}
		}
	}
	if s.unmap != nil {
		err = s.unmap()
	}
	return leaks, errors.Join(err, s.block.from.arena.Free(s.block))
}
