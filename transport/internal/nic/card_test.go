package nic_test

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/ginbench/ginbench/internal/fabric"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

// network simulates cards that keep just the order that their discipline promises, and that hold
// commands marked More until one without it comes.
type network struct {
	rules  nic.Rules
	keeps  nic.Discipline // what it really does, which a test may make less than it promises
	mu     sync.Mutex
	random *rand.Rand
	ports  []*simulatedPort
	flying []*flight
}

type flight struct {
	nic.Command
	from, to *simulatedPort
	data     []byte
	rung     bool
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
}

func (d simulatedDriver) NewPort(int) (nic.Port, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ports = append(d.ports, &simulatedPort{network: d.network, number: len(d.ports)})
	return d.ports[len(d.ports)-1], nil
}

func (p *simulatedPort) Address() []byte {
	return binary.LittleEndian.AppendUint32(nil, uint32(p.number))
}
func (p *simulatedPort) Locate(int) string          { return "" }
func (p *simulatedPort) Attach(int, [][]byte) error { return nil }
func (p *simulatedPort) Withdraw(int) error         { return nil }
func (p *simulatedPort) Close()                     {}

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

func completesOnLanding(c nic.Command) bool {
	return c.Flags&nic.Confirm != 0 || c.Kind == fabric.Get || c.Kind == nic.Probe
}

func (p *simulatedPort) Submit(commands []nic.Command) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.random.IntN(4) == 0 {
		commands = commands[:p.random.IntN(len(commands))]
	}
	for _, command := range commands {
		f := &flight{Command: command, from: p, to: p.peers[command.Peer]}
		if command.Kind == fabric.Put {
			f.data = slices.Clone(p.windows[command.LocalWindow][command.LocalOffset:][:command.Bytes])
		}
		if !completesOnLanding(command) {
			p.completed = append(p.completed, command.Tag)
		}
		if p.flying = append(p.flying, f); command.Flags&nic.More == 0 {
			for _, other := range p.flying {
				other.rung = other.rung || other.from == p && other.to == f.to
			}
		}
	}
	return len(commands), nil
}

func (n *network) mustFollow(later, earlier *flight) bool {
	if later.from != earlier.from || later.to != earlier.to {
		return false
	}
	switch n.keeps {
	case nic.InOrder:
		return true
	case nic.Fenced:
		return (later.Flags|earlier.Flags)&nic.Fence != 0
	case nic.RMAInOrder:
		return later.Kind != fabric.Add && earlier.Kind != fabric.Add
	case nic.Probed:
		return later.Kind == nic.Probe
	}
	return false
}

func (p *simulatedPort) Reap(tags []uint32) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for range min(2, len(p.flying)) {
		i := p.random.IntN(len(p.flying))
		f := p.flying[i]
		if f.rung && !slices.ContainsFunc(p.flying[:i], func(earlier *flight) bool { return p.mustFollow(f, earlier) }) {
			f.land()
			p.flying = slices.Delete(p.flying, i, i+1)
		}
	}
	count := copy(tags, p.completed)
	p.completed = p.completed[count:]
	return count, nil
}

func (f *flight) land() {
	op := fabric.Op{Kind: f.Kind, Offset: int(f.Offset), Bytes: int(f.Bytes), Value: f.Value}
	local := f.data
	if f.Kind == fabric.Get {
		local = f.from.windows[f.LocalWindow][f.LocalOffset:]
	}
	if op.Apply(f.to.windows[f.Window], local); completesOnLanding(f.Command) {
		f.from.completed = append(f.from.completed, f.Tag)
	}
}
