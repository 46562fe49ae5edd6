package check

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// These checks use memory as it is meant to be used.

func randomSizes(o *memoryRank) {
	for range 10 {
		size := 1 + o.random.IntN(1<<20)>>o.random.IntN(20)
		before, after := o.random.IntN(5000), o.random.IntN(100)
		whole := o.allocate(before + size + after)
		stamp := o.write(whole)
		buffer := part(whole, before, size)
		handle := o.register(buffer)
		o.exercise(handle, buffer)
		original := contents(o.rank, stamp, before+size+after)
		o.expect("before the registered range", o.kind, part(whole, 0, before), original[:before])
		o.expect("after the registered range", o.kind, part(whole, before+size, after), original[before+size:])
		o.release(handle, whole)
	}
}

// allocators gives every way that there is to get the kind of memory, and to have it registered.
func (o *memoryRank) allocators() []func(int) ([]byte, error) {
	all := []func(int) ([]byte, error){func(size int) ([]byte, error) { return o.Allocate(o.kind, size) }}
	if o.kind != memdomain.Host {
		return all
	}
	for _, allocate := range []func(int) ([]byte, error){o.AllocateMappable, o.AllocatePrivate} {
		if o.offers(allocate) == nil {
			all = append(all, allocate)
		}
	}
	return all
}

// offers says why memory from an allocator cannot be had or registered, if it cannot.
func (o *memoryRank) offers(allocate func(int) ([]byte, error)) (absent error) {
	trial, err := allocate(os.Getpagesize())
	if err == nil {
		var handle *memdomain.Handle
		if handle, err = o.Register(trial); err == nil {
			err = handle.Deregister()
		}
		err = errors.Join(err, o.Free(trial))
	}
	if fabric.IsUnsupported(err) {
		return err
	}
	o.do(func() error { return err })
	return nil
}

func contentsSurvive(o *memoryRank) {
	for _, allocate := range o.allocators() {
		for range 4 {
			size := 1 + o.random.IntN(300<<10)
			buffer := result(o, func() ([]byte, error) { return allocate(size) })
			expected := contents(o.rank, o.write(buffer), size)
			handle := o.register(buffer)
			o.expect("after registering", o.kind, buffer, expected)
			o.do(func() error { return handle.Deregister() })
			o.expect("after deregistering", o.kind, buffer, expected)
			o.do(func() error { return o.Free(buffer) })
		}
	}
}

func lazyRegistration(o *memoryRank) {
	const size = 256 << 10
	o.need(o.able.Lazy)
	for _, allocate := range o.allocators() {
		for _, advised := range []int{0, size / 3} {
			buffer := result(o, func() ([]byte, error) { return allocate(size) })
			handle := result(o, func() (*memdomain.Handle, error) { return o.RegisterLazily(buffer) })
			o.do(func() error { return handle.Prefetch(5000, advised) })
			o.exercise(handle, buffer)
			o.release(handle, buffer)
		}
	}
}

func pointersReach(o *memoryRank) {
	const before, size = 4200, 70000
	o.need(o.able.Pointer)
	allocate := func() ([]byte, error) { return o.Allocate(o.kind, before+size) }
	if o.kind == memdomain.Host {
		o.need(o.offers(o.AllocateMappable))
		allocate = func() ([]byte, error) { return o.AllocateMappable(before + size) }
	}
	whole := result(o, allocate)
	buffer := part(whole, before, size)
	handle, stamp := o.register(buffer), o.write(buffer)
	remote := o.unpack(o.keyOfNext(handle))
	if o.err != nil {
		return
	}
	if _, err := remote.Pointer(0, size); fabric.IsUnsupported(err) {
		o.need(err)
	} else {
		o.need(nil)
	}
	at := o.random.IntN(size / 2)
	pointer := result(o, func() ([]byte, error) { return remote.Pointer(at, size-at) })
	o.expect("through a pointer", o.kind, pointer, contents(o.next, stamp, size)[at:])
	o.barrier()
	stamp = o.write(pointer)
	o.barrier()
	o.expect("after a write through a pointer", o.kind, part(buffer, at, size-at), contents(o.previous, stamp, size-at))
	for _, bad := range [][2]int{{-1, 1}, {0, size + 1}, {size, 1}, {size + 1, 0}, {1, -1}, {1, int(^uint(0) >> 1)}} {
		o.refused(fmt.Sprintf("a pointer to %d bytes at offset %d of %d", bad[1], bad[0], size), memdomain.ErrOutOfBounds, errorOf(remote.Pointer(bad[0], bad[1])))
	}
	o.do(remote.Close)
	o.barrier()
	o.release(handle, whole)
}

func addressesAreKnown(o *memoryRank) {
	var buffers [][]byte
	for _, allocate := range o.allocators() {
		for range 3 {
			size := 1 + o.random.IntN(100<<10)
			buffer := result(o, func() ([]byte, error) { return allocate(size) })
			base := sys.Address(buffer)
			for _, offset := range []int{0, o.random.IntN(size), size - 1} {
				found := result(o, func() (memdomain.Attributes, error) { return o.Query(base + uintptr(offset)) })
				onGPU := o.kind == memdomain.Device || o.kind == memdomain.Pinned
				if o.err == nil && (found.Foreign || found.Kind != o.kind || found.Base != base || found.Bytes != size || (found.Device != fabric.OnHost) != onGPU) {
					o.find(fmt.Errorf("offset %d of %d bytes of %s memory at %#x is said to be in %+v", offset, size, o.kind, base, found))
				}
			}
			buffers = append(buffers, buffer)
		}
	}
	for _, buffer := range buffers {
		o.do(func() error { return o.Free(buffer) })
		if found, err := o.Query(sys.Address(buffer)); !found.Foreign { // as it is if the address has been mapped anew
			o.refused("a query of freed memory", memdomain.ErrUnknown, err)
		}
	}
	foreignAddressesAreKnown(o)
}

func foreignAddressesAreKnown(o *memoryRank) {
	const size = 100 << 10
	var buffer []byte
	var free func() error
	o.do(func() (err error) {
		buffer, free, err = o.AllocateForeign(o.kind, size)
		return err
	})
	if o.err != nil {
		return
	}
	own, address := o.allocate(size), sys.Address(buffer)+size/2
	like := result(o, func() (memdomain.Attributes, error) { return o.Query(sys.Address(own)) })
	found := result(o, func() (memdomain.Attributes, error) { return o.Query(address) })
	if o.err == nil && (!found.Foreign || found.Kind != o.kind || found.Device != like.Device || address-found.Base >= uintptr(found.Bytes)) {
		o.find(fmt.Errorf("%#x, in %s memory that the domain did not allocate, is said to be in %+v", address, o.kind, found))
	}
	o.do(func() error { return o.Free(own) })
	o.do(free)
}

// registerDuringChurn is for registration caches, which hear of every unmapping, on whatever thread.
func registerDuringChurn(o *memoryRank) {
	var stop atomic.Bool
	var churner sync.WaitGroup
	var turns atomic.Int64
	allocators := o.allocators()
	churner.Go(func() {
		for turn := 0; !stop.Load(); turn = int(turns.Add(1)) {
			buffer, err := allocators[turn%len(allocators)](1 + turn*7919%(200<<10))
			if err == nil && turn%3 == 0 { // so that a cache has something to forget
				var handle *memdomain.Handle
				if handle, err = o.Register(buffer); err == nil {
					err = handle.Deregister()
				}
			}
			if err == nil {
				err = o.Free(buffer)
			}
			o.find(err)
			sys.Yield()
		}
	})
	for i := range 8 {
		size := 1 + o.random.IntN(200<<10)
		buffer := result(o, func() ([]byte, error) { return allocators[i%len(allocators)](size) })
		handle := o.register(buffer)
		for seen := turns.Load(); turns.Load() <= seen+int64(len(allocators)); {
			sys.Yield()
		}
		o.exercise(handle, buffer)
		o.release(handle, buffer)
	}
	stop.Store(true)
	churner.Wait()
}

// forkWhileRegistered looks for a NIC that keeps the page that the child got, when the parent's write made a copy.
func forkWhileRegistered(o *memoryRank) {
	o.need(cmp.Or(o.able.Key, errNoFork))
	allocators := o.allocators() // of which the last is private memory, if the transport takes that
	buffer := result(o, func() ([]byte, error) { return allocators[len(allocators)-1](os.Getpagesize()) })
	o.write(buffer)
	handle := o.register(buffer)
	if endChild := result(o, fork); endChild != nil {
		defer func() { o.find(endChild()) }()
	}
	o.exercise(handle, buffer) // which starts by rewriting the page
	o.do(func() error { return handle.Deregister() })
	handle = o.register(buffer)
	o.exercise(handle, buffer)
	o.release(handle, buffer)
}
