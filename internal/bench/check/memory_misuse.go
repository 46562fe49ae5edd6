package check

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/sys"
)

// These checks ask for what must be refused.

// misuse is a way to try an invalidated key. A refusal may break the connection, so a domain serves only one.
type misuse int

const (
	getByOldKey  misuse = iota // which was unpacked before
	getByLateKey               // and afterwards
	putByOldKey
)

func invalidation(way misuse) func(*memoryRank) { return func(o *memoryRank) { o.invalidate(way) } }

func (o *memoryRank) invalidate(way misuse) {
	const size, count = 8192, 12
	o.need(o.able.Invalidate)
	buffer, carrier := o.allocate(size), result(o, func() ([]byte, error) { return o.Allocate(memdomain.Host, size) })
	local, handles := o.register(carrier), make([]*memdomain.Handle, count)
	for i := range handles {
		handles[i] = o.register(part(buffer, i, size-i))
	}
	o.exercise(handles[0], buffer)
	key := o.keyOfNext(handles[0])
	early := o.unpack(key)
	o.barrier()

	completions := 0
	for turn, i := range o.random.Perm(count) {
		if completions > 0 {
			o.find(fmt.Errorf("invalidation completed with %d of %d handles left", count-turn, count))
		}
		if turn == count/3 {
			o.do(func() error { return handles[i].Invalidate(func() { completions++ }) })
		} else {
			o.do(func() error { return handles[i].Deregister() })
		}
	}
	if o.err == nil && completions != 1 {
		o.find(fmt.Errorf("invalidation completed %d times", completions))
	}
	stamp := o.write(buffer)
	// One rank tries, since a refusal may break the connections of the rank that refuses.
	o.barrier()
	switch {
	case o.err != nil || o.rank != 0:
	case way == getByOldKey:
		o.refusedKey("a key that was unpacked before its invalidation", early.Get(0, local))
	case way == getByLateKey:
		if late, err := o.Unpack(key); err == nil {
			o.refusedKey("a key that was unpacked after its invalidation", late.Get(0, local))
		}
	case way == putByOldKey:
		_ = early.Put(0, local) // only the owner can tell that it had no effect
	}
	o.barrier()
	o.expect("after the use of an invalidated key", o.kind, buffer, contents(o.rank, stamp, size))
}

// refusedKey does not take silence for a refusal: the data could still come.
func (o *memoryRank) refusedKey(what string, outcome error) {
	if outcome == nil {
		o.find(fmt.Errorf("%s still fetched data", what))
	} else if errors.Is(outcome, memdomain.ErrNoAnswer) {
		o.find(fmt.Errorf("a get by %s was neither refused nor answered: %w", what, outcome))
	}
}

func badArguments(o *memoryRank) {
	const size = 5000
	buffer := o.allocate(size)
	handle := o.register(buffer)
	if o.err != nil {
		return
	}
	o.refused("allocating 0 bytes", memdomain.ErrInvalid, errorOf(o.Allocate(o.kind, 0)))
	o.refused("allocating -1 bytes", memdomain.ErrInvalid, errorOf(o.Allocate(o.kind, -1)))
	o.refused("allocating an unknown kind", memdomain.ErrInvalid, errorOf(o.Allocate("quantum", 1)))
	o.refused("registering nothing", memdomain.ErrInvalid, errorOf(o.Register(nil)))
	o.refused("registering past the end", memdomain.ErrOutOfBounds, errorOf(o.Register(sys.Foreign(sys.Address(buffer)+1, size))))
	o.refused("registering what is not mapped", memdomain.ErrUnknown, errorOf(o.Register(sys.Foreign(4096, 8))))
	o.refused("advice past the end", memdomain.ErrOutOfBounds, handle.Prefetch(1, size))
	o.refused("invalidating without a completion", memdomain.ErrInvalid, handle.Invalidate(nil))
	o.refused("freeing registered memory", memdomain.ErrBusy, o.Free(buffer))
	o.refused("freeing from the middle", memdomain.ErrInvalid, o.Free(buffer[1:]))
	o.refused("a query of address 0", memdomain.ErrUnknown, errorOf(o.Query(0)))
	o.refused("unpacking nothing", memdomain.ErrBadKey, errorOf(o.Unpack(nil)))

	// What the domain has claimed must work, and what it has not must say so.
	claim := func(what string, absent, err error) {
		if absent != nil {
			o.refused(what, errors.ErrUnsupported, err)
		} else {
			o.do(func() error { return err })
		}
	}
	claim("advice to prefetch", o.able.Lazy, handle.Prefetch(0, size))
	key, err := handle.Key()
	claim("packing a key", o.able.Key, err)
	if err == nil {
		damaged := slices.Clone(key)
		damaged[o.random.IntN(1<<20)%len(key)] ^= 1
		o.refused("unpacking a damaged key", memdomain.ErrBadKey, errorOf(o.Unpack(damaged)))
		o.refused("unpacking half a key", memdomain.ErrBadKey, errorOf(o.Unpack(key[:len(key)/2])))
		if own := o.unpack(key); own != nil {
			o.refused("a get past the end", memdomain.ErrOutOfBounds, own.Get(1, handle))
			o.do(own.Close)
			o.refused("closing a key twice", memdomain.ErrInvalid, own.Close())
		}
	}
	o.release(handle, buffer)
	o.refused("deregistering twice", memdomain.ErrInvalid, handle.Deregister())
	o.refused("the key of a handle that is gone", memdomain.ErrInvalid, errorOf(handle.Key()))
	o.refused("freeing twice", memdomain.ErrUnknown, o.Free(buffer))
}
