// Package nic is what the libfabric and UCX transports have in common: splitting operations into
// commands, batching them, and making the order that gin asks for out of what a library promises.
// A Driver is then only a thin layer over its library.
package nic

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/fabric"
)

// Command is one call of a library. command.h has the same layout.
type Command struct {
	Kind                              fabric.Kind // or Probe
	Flags                             Flags
	Window, LocalWindow               uint16 // slots
	Peer                              int32
	Tag                               uint32 // comes back on completion
	Offset, LocalOffset, Bytes, Value uint64
}

// Probe is a command that moves no data. Whatever is submitted to the peer after it has completed
// takes effect after the unconfirmed commands that came before it.
const Probe = fabric.Add + 1

// Flags modify a Command.
type Flags uint8

// The flags.
const (
	More    Flags = 1 << iota // another command to this peer follows at once
	Fence                     // take effect after all earlier commands to this peer
	Confirm                   // complete only once it has taken effect
)

// Discipline is how order is had from a library.
type Discipline string

// The disciplines, cheapest first.
const (
	// InOrder: every command takes effect in order.
	InOrder Discipline = "in order"
	// Fenced: the Fence flag works.
	Fenced Discipline = "fenced"
	// RMAInOrder: puts, gets and probes are in order, but adds are not. Confirm works.
	RMAInOrder Discipline = "signals held back"
	// Probed: nothing is in order, and Probe works.
	Probed Discipline = "probed"
	// Confirmed: nothing is in order, and Confirm works.
	Confirmed Discipline = "confirmed"
)

// Rules is what a driver's library promises.
type Rules struct {
	Discipline Discipline
	MaxBytes   int // in one command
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

	// Submit takes as many leading commands as the library has room for.
	Submit(commands []Command) (int, error)
	// Reap drives the library, and fills tags with those of commands that have completed.
	Reap(tags []uint32) (int, error)
	Close()
}

// PeerError is a failure that a port can lay at one peer's door.
type PeerError struct {
	Peer int // or -1
	Text string
}

func (e *PeerError) Error() string { return e.Text }

type domain struct {
	Driver
	job       fabric.Job
	endpoints []*endpoint
}

// NewDomain makes a transport of a driver.
func NewDomain(job fabric.Job, driver Driver) fabric.Network {
	d := &domain{Driver: driver, job: job}
	if keyed, ok := driver.(KeyedDriver); ok {
		return registrar{d, keyed}
	}
	return d
}

func (d *domain) Traits() fabric.Traits {
	traits := d.Driver.Traits()
	traits.Ordered = d.Rules().Discipline == InOrder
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
		return nil, err
	} else if memory == nil {
		return fabric.AllocateAndRegister(d, id, size)
	}
	return d.expose(id, memory)
}

func (d *domain) Register(id fabric.WindowID, bytes []byte) (fabric.Region, error) {
	return d.RegisterDevice(id, bytes, fabric.OnHost)
}

func (d *domain) RegisterDevice(id fabric.WindowID, bytes []byte, ordinal int) (fabric.Region, error) {
	memory, err := d.Driver.Register(bytes, ordinal)
	if err != nil {
		return nil, err
	}
	return d.expose(id, memory)
}

// expose gives a window a key on each endpoint, since some networks tie a registration to one.
func (d *domain) expose(id fabric.WindowID, memory Memory) (fabric.Region, error) {
	d.endpoints = slices.DeleteFunc(d.endpoints, func(e *endpoint) bool { return e.closed })
	r := &region{Memory: memory, slot: id.Slot()}
	for _, e := range d.endpoints {
		key, err := e.port.Expose(r.slot, memory)
		if err != nil {
			return nil, errors.Join(e.blame(err), r.Close())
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
			return e.blame(err)
		}
	}
	return nil
}

func (e *endpoint) withdraw(slot int) error {
	if e.closed {
		return nil
	}
	return e.blame(e.port.Withdraw(slot))
}

func (r *region) Close() (err error) {
	for _, e := range r.endpoints {
		err = errors.Join(err, e.withdraw(r.slot))
	}
	return errors.Join(err, r.Memory.Close())
}
