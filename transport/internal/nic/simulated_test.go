//go:build cgo

package nic_test

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

// network simulates NICs that keep just the order that their ordering promises, and that hold
// commands marked More until one without it comes.
type network struct {
	rules  nic.Rules
	keeps  nic.Ordering // what it really does, which a test may make less than it promises
	roomy  bool         // it is never busy, which would join one batch to the next
	mu     sync.Mutex
	random *rand.Rand
	ports  []*simulatedPort
	flying []*flight
	paused time.Time // until which nothing lands
}

type flight struct {
	command
	from, to *simulatedPort
	data     []byte
	rung     bool
	path     int      // of a striped connection
	signal   *command // that lands with a put
}

type simulatedDriver struct{ *network }

type heapMemory []byte

func (m heapMemory) Bytes() []byte { return m }
func (m heapMemory) Close() error  { return nil }

func (d simulatedDriver) Traits() fabric.Traits { return fabric.Traits{Name: "simulated"} }
func (d simulatedDriver) Rules() nic.Rules      { return d.rules }
func (d simulatedDriver) Allocate(size int) (nic.Memory, error) {
	return heapMemory(make([]byte, size)), nil
}
func (d simulatedDriver) Register(bytes []byte, _ int) (nic.Memory, error) {
	return heapMemory(bytes), nil
}
func (d simulatedDriver) Close() error { return nil }

type simulatedPort struct {
	*network
	number    int
	peers     []*simulatedPort
	windows   [fabric.MaxWindows][]byte
	completed []uint32
	log       []command
	paths     map[int32]int // the latest to each peer
}

func (d simulatedDriver) NewPort(int) (nic.Port, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ports = append(d.ports, &simulatedPort{network: d.network, number: len(d.ports), paths: map[int32]int{}})
	return d.ports[len(d.ports)-1], nil
}

func (p *simulatedPort) Address() []byte {
	return binary.LittleEndian.AppendUint32(nil, uint32(p.number))
}
func (p *simulatedPort) Locate(int) string          { return "" }
func (p *simulatedPort) Attach(int, [][]byte) error { return nil }
func (p *simulatedPort) Withdraw(int) error         { return nil }
func (p *simulatedPort) Close() error               { return nil }

func (p *simulatedPort) Connect(addresses [][]byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, address := range addresses {
		p.peers = append(p.peers, p.ports[binary.LittleEndian.Uint32(address)])
	}
	return nil
}

func (p *simulatedPort) Expose(slot int, memory nic.Memory) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.windows[slot] = memory.Bytes()
	return nil, nil
}

func completesOnLanding(c command) bool {
	return c.Flags&confirm != 0 || c.Kind == fabric.Get || c.Kind == probe
}

func (p *simulatedPort) Calls() unsafe.Pointer { return callsOf(p) }

func (p *simulatedPort) post(c command) outcome {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.start(c, nil)
}

// putSignal serves the orderings whose drivers have it, and gives every answer that they may.
func (p *simulatedPort) putSignal(put, add command) outcome {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch ordering := p.rules.Ordering; {
	case p.roomy || p.random.IntN(3) == 0 || p.keeps == nic.Confirmed: // without any order, nothing lands together
		return declined
	case ordering == nic.InOrder || ordering == nic.AddsInOrder || ordering == nic.Striped:
		return p.start(put, &add)
	case ordering != nic.Probed:
		return declined
	}
	put.Flags = 0
	switch p.start(put, nil) {
	case complete:
		p.completed = append(p.completed, put.Tag)
	case busy:
		return busy
	}
	return putStarted
}

func (p *simulatedPort) start(c command, signal *command) outcome {
	if p.rules.Ordering == nic.Striped {
		c.Flags |= confirm
	}
	if !p.roomy && (p.random.IntN(4) == 0 || len(p.flying) > 64 && c.Flags&more == 0 && p.flying[0].rung) {
		return busy
	}
	if c.Order == fabric.Unordered {
		p.paths[c.Peer] = (p.paths[c.Peer] + 1) % 3
	}
	f := &flight{command: c, from: p, to: p.peers[c.Peer], path: p.paths[c.Peer], signal: signal}
	if c.Kind == fabric.Put {
		f.data = slices.Clone(p.windows[c.LocalWindow.Slot()][c.LocalOffset:][:c.Bytes])
	}
	p.flying = append(p.flying, f)
	if c.Flags&more == 0 {
		for _, other := range p.flying {
			other.rung = other.rung || other.from == p && other.to == f.to
		}
	}
	p.log = append(p.log, c)
	switch {
	case completesOnLanding(c):
	case p.random.IntN(2) == 0:
		return complete
	default:
		p.completed = append(p.completed, c.Tag)
	}
	return started
}

func (n *network) mustFollow(later, earlier *flight) bool {
	if later.from != earlier.from || later.to != earlier.to {
		return false
	}
	switch n.keeps {
	case nic.InOrder:
		return true
	case nic.Fenced:
		return (later.Flags|earlier.Flags)&fence != 0
	case nic.WritesInOrder:
		return later.Kind != fabric.Get && earlier.Kind != fabric.Get
	case nic.AddsInOrder:
		return later.Kind == fabric.Add || later.Kind == probe || later.signal != nil
	case nic.Striped:
		return later.path == earlier.path
	case nic.RMAInOrder:
		return later.Kind != fabric.Add && earlier.Kind != fabric.Add
	case nic.Probed:
		return later.Kind == probe
	}
	return false
}

func (p *simulatedPort) reap(tags []uint32) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for landings := 2; landings > 0 && len(p.flying) > 0 && time.Now().After(p.paused); landings-- {
		i := p.random.IntN(len(p.flying))
		f := p.flying[i]
		if f.rung && !slices.ContainsFunc(p.flying[:i], func(earlier *flight) bool { return p.mustFollow(f, earlier) }) {
			f.land()
			passed := func(earlier *flight) bool { return earlier.from == f.from && earlier.Kind == fabric.Put }
			if p.keeps != p.rules.Ordering && f.Kind == fabric.Add && slices.ContainsFunc(p.flying[:i], passed) {
				p.paused = time.Now().Add(time.Millisecond) // so that the target sees the broken promise
			}
			p.flying = slices.Delete(p.flying, i, i+1)
		}
	}
	count := copy(tags, p.completed)
	p.completed = p.completed[count:]
	return count
}

func (f *flight) land() {
	op := fabric.Op{Kind: f.Kind, Offset: f.Offset, Bytes: f.Bytes, Value: f.Value}
	local := f.data
	if f.Kind == fabric.Get {
		local = f.from.windows[f.LocalWindow.Slot()][f.LocalOffset:]
	}
	op.Apply(f.to.windows[f.Window.Slot()], local)
	if f.signal != nil {
		f.signal.Apply(f.to.windows[f.signal.Window.Slot()], nil)
	}
	if completesOnLanding(f.command) {
		f.from.completed = append(f.from.completed, f.Tag)
	}
}
