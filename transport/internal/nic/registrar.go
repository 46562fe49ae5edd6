//go:build cgo

package nic

import (
	"errors"
	"slices"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// KeyedDriver is a Driver that can be a fabric.Registrar. Its ports are KeyedPorts.
type KeyedDriver interface {
	Driver
	Abilities() fabric.Abilities
	// Pin is Register for memory that its owner keeps, and unmaps through the C library.
	Pin(buffer fabric.Buffer, lazily bool) (Memory, error)
	Prefetch(memory Memory, offset, bytes int) error
}

// KeyedPort can take the key of a single peer.
type KeyedPort interface {
	// Import makes a slot stand for the peer's memory, until it is withdrawn.
	Import(slot, peer int, key []byte) error
	Map(slot, peer, bytes int) ([]byte, error)
}

// registrar uses the newest endpoint, since some networks tie a key to one.
type registrar struct {
	*domain
	driver KeyedDriver
}

func (r registrar) Abilities() fabric.Abilities { return r.driver.Abilities() }

func (r registrar) port() (*endpoint, error) {
	for _, e := range slices.Backward(r.endpoints) {
		if !e.closed {
			return e, nil
		}
	}
	return nil, errors.New("no endpoint is open")
}

type pinned struct {
	registrar
	memory   Memory
	skip     int // from the start of memory
	borrowed bool
	endpoint *endpoint
	slot     int
	key      []byte
}

func (r registrar) AllocateMappable(size int) (fabric.Buffer, func() error, error) {
	memory, err := r.driver.Allocate(size)
	if err != nil {
		return fabric.Buffer{}, nil, r.refusal(size, fabric.OnHost, err)
	} else if memory == nil {
		return fabric.Buffer{}, nil, fabric.Unsupported("%s maps no peer's memory", r.Traits().Name)
	}
	return fabric.Buffer{Bytes: memory.Bytes(), Device: fabric.OnHost, Native: &pinned{memory: memory}}, memory.Close, nil
}

// part is a range of memory that the library allocated, and has registered as a whole.
type part struct {
	Memory
	skip int
}

// Whole gives the memory that a port was asked to expose, and where in it the window starts.
func Whole(memory Memory) (whole Memory, skip int) {
	if p, ok := memory.(part); ok {
		return p.Memory, p.skip
	}
	return memory, 0
}

func (r registrar) Pin(id fabric.WindowID, buffer fabric.Buffer, lazily bool) (_ fabric.Pinned, err error) {
	p := &pinned{registrar: r, slot: id.Slot()}
	if p.endpoint, err = r.port(); err != nil {
		return nil, err
	}
	if native, ok := buffer.Native.(*pinned); ok {
		p.memory, p.skip, p.borrowed = native.memory, buffer.Offset, true
	} else if p.memory, err = r.driver.Pin(buffer, lazily); err != nil {
		return nil, r.refusal(len(buffer.Bytes), buffer.Device, err)
	}
	exposed := p.memory
	if p.borrowed {
		exposed = part{p.memory, p.skip}
	}
	if p.key, err = p.endpoint.port.Expose(p.slot, exposed); err != nil {
		return nil, errors.Join(r.refusal(len(buffer.Bytes), buffer.Device, err), p.Close())
	}
	return p, nil
}

func (p *pinned) Key() []byte { return p.key }

func (p *pinned) Prefetch(offset, bytes int) error {
	return p.driver.Prefetch(p.memory, p.skip+offset, bytes)
}

func (p *pinned) Close() error {
	err := p.endpoint.withdraw(p.slot)
	if p.borrowed {
		return err
	}
	return errors.Join(err, p.memory.Close())
}

type imported struct {
	*endpoint
	id  fabric.WindowID
	key fabric.RemoteKey
}

func (r registrar) Import(id fabric.WindowID, key fabric.RemoteKey) (fabric.Imported, error) {
	e, err := r.port()
	if err != nil {
		return nil, err
	}
	i := imported{e, id, key}
	if err := e.port.(KeyedPort).Import(id.Slot(), key.Peer, key.Key); err != nil {
		return nil, errors.Join(e.explain(err), i.Close())
	}
	return i, nil
}

func (i imported) Window() fabric.WindowID { return i.id }

func (i imported) Map() ([]byte, error) {
	return i.port.(KeyedPort).Map(i.id.Slot(), i.key.Peer, i.key.Bytes)
}

func (i imported) Close() error { return i.withdraw(i.id.Slot()) }
