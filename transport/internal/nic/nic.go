//go:build cgo

package nic

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Rules is what a driver's library promises.
type Rules struct {
	Ordering Ordering
	MaxBytes int // in one command
	// LockedBytes is roughly what the library pins for an endpoint's own buffers. It is 0 without an RDMA NIC.
	LockedBytes int64
}

// Driver is a library, opened on one rank.
type Driver interface {
	Traits() fabric.Traits
	Rules() Rules
	// Allocate returns zeroed memory, or nil if the library is as fast on ordinary memory.
	Allocate(size int) (Memory, error)
	// Register takes the memory of the CUDA device with an ordinal, or with fabric.OnHost the host's.
	Register(memory []byte, ordinal int) (Memory, error)
	NewPort(depth int) (Port, error)
	Close() error
}

// Memory is memory that a driver knows.
type Memory interface {
	Bytes() []byte
	Close() error
}

// Port is the library's side of an endpoint.
type Port interface {
	Address() []byte
	Connect(addresses [][]byte) error
	Locate(peer int) string

	// Expose makes memory the window in a slot, and returns the key for this port's peers.
	Expose(slot int, memory Memory) ([]byte, error)
	Attach(slot int, keys [][]byte) error
	Withdraw(slot int) error

	// Calls points at the struct nic_driver through which data moves.
	Calls() unsafe.Pointer
	Close() error
}

// Explainer is a Port that words the failure of its data path itself.
type Explainer interface {
	Failure() error
}

// Failure is a library's error.
type Failure struct {
	Peer        int // that it concerns, or -1
	Text        string
	OutOfMemory bool // as the library would fail at the limit on locked memory
	Pinning     int  // the bytes that a registration would have pinned, if not just the memory's
}

func (f *Failure) Error() string { return f.Text }

type domain struct {
	Driver
	job       fabric.Job
	name      string
	endpoints []*endpoint
}

// NewDomain makes a transport of a driver.
func NewDomain(job fabric.Job, driver Driver) fabric.Network {
	d := &domain{Driver: driver, job: job, name: driver.Traits().Name}
	if keyed, ok := driver.(KeyedDriver); ok {
		return registrar{d, keyed}
	}
	return d
}

func (d *domain) Traits() fabric.Traits {
	traits := d.Driver.Traits()
	traits.Ordered = slices.Contains([]Ordering{InOrder, WritesInOrder, AddsInOrder}, d.Rules().Ordering)
	return traits
}

type region struct {
	Memory
	slot      int
	endpoints []*endpoint
	keys      [][]byte // by endpoint
}

func (d *domain) Allocate(id fabric.WindowID, size int) (fabric.Region, error) {
	memory, err := d.Driver.Allocate(size)
	if err != nil {
		return nil, d.refusal(size, fabric.OnHost, err)
	} else if memory == nil {
		return fabric.AllocateAndRegister(d, id, size)
	}
	return d.expose(id, memory, fabric.OnHost)
}

func (d *domain) Register(id fabric.WindowID, bytes []byte) (fabric.Region, error) {
	return d.RegisterDevice(id, bytes, fabric.OnHost)
}

func (d *domain) RegisterDevice(id fabric.WindowID, bytes []byte, ordinal int) (fabric.Region, error) {
	memory, err := d.Driver.Register(bytes, ordinal)
	if err != nil {
		return nil, d.refusal(len(bytes), ordinal, err)
	}
	return d.expose(id, memory, ordinal)
}

// expose gives a window a key on each endpoint, since some networks tie a registration to one.
func (d *domain) expose(id fabric.WindowID, memory Memory, ordinal int) (fabric.Region, error) {
	d.endpoints = slices.DeleteFunc(d.endpoints, func(e *endpoint) bool { return e.closed })
	r := &region{Memory: memory, slot: id.Slot()}
	for _, e := range d.endpoints {
		key, err := e.port.Expose(r.slot, memory)
		if err != nil {
			return nil, errors.Join(d.refusal(len(memory.Bytes()), ordinal, err), r.Close())
		}
		r.endpoints, r.keys = append(r.endpoints, e), append(r.keys, key)
	}
	return r, nil
}

func (r *region) Mapped(int) []byte { return nil }

func (r *region) Key() []byte {
	encoded, _ := json.Marshal(r.keys) // bytes always marshal
	return encoded
}

func (r *region) Attach(encoded [][]byte) error {
	byEndpoint := make([][][]byte, len(r.endpoints))
	for rank, part := range encoded {
		var keys [][]byte
		if err := json.Unmarshal(part, &keys); err != nil || len(keys) != len(r.endpoints) {
			return fmt.Errorf("rank %d sent keys for %d endpoints, not %d", rank, len(keys), len(r.endpoints))
		}
		for i, key := range keys {
			byEndpoint[i] = append(byEndpoint[i], key)
		}
	}
	for i, e := range r.endpoints {
		if err := e.port.Attach(r.slot, byEndpoint[i]); err != nil {
			return e.explain(err)
		}
	}
	return nil
}

func (e *endpoint) withdraw(slot int) error {
	if e.closed {
		return nil
	}
	return e.explain(e.port.Withdraw(slot))
}

func (r *region) Close() (err error) {
	for _, e := range r.endpoints {
		err = errors.Join(err, e.withdraw(r.slot))
	}
	return errors.Join(err, r.Memory.Close())
}
