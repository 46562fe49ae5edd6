package transport

import (
	"errors"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// mixed reaches neighbours through shared memory and all other ranks through a network.
//
// A NIC's atomic add need not be atomic against a CPU's. That matters only for a signal that
// neighbours and remote ranks add to at once, and only on networks that add in the NIC.
type mixed struct {
	rank    int
	local   neighbourhood
	network fabric.Network
}

// neighbourhood is a domain that reaches only some ranks.
type neighbourhood interface {
	fabric.Domain
	Shares(a, b int) bool
}

func (m *mixed) Traits() fabric.Traits {
	traits := m.network.Traits()
	traits.Name = "shm+" + traits.Name
	return traits
}

// Shares implements fabric.PartlyMapped.
func (m *mixed) Shares(a, b int) bool { return m.local.Shares(a, b) }

// Network is the part that reaches every rank.
func (m *mixed) Network() fabric.Network { return m.network }

func (m *mixed) Close() error { return errors.Join(m.network.Close(), m.local.Close()) }

type mixedRegion struct {
	fabric.Region // the network's
	local         fabric.Region
}

func (m *mixed) Allocate(id fabric.WindowID, size int) (fabric.Region, error) {
	local, err := m.local.Allocate(id, size)
	if err != nil {
		return nil, err
	}
	registered, err := m.network.Register(id, local.Bytes())
	if err != nil {
		return nil, errors.Join(err, local.Close())
	}
	return mixedRegion{registered, local}, nil
}

func (r mixedRegion) Mapped(peer int) []byte { return r.local.Mapped(peer) }
func (r mixedRegion) Close() error           { return errors.Join(r.Region.Close(), r.local.Close()) }

func (r mixedRegion) Attach(keys [][]byte) error {
	return errors.Join(r.local.Attach(nil), r.Region.Attach(keys))
}

// mixedEndpoint merges the completions of two endpoints into one order.
type mixedEndpoint struct {
	fabric.Endpoint // the network's
	domain          *mixed
	local           fabric.Endpoint
	completions     fabric.Completions
	remote          []fabric.Ticket // a ring of those that the network has
	sent, answered  int
}

func (m *mixed) Endpoint(depth int) (fabric.Endpoint, error) {
	local, err := m.local.Endpoint(depth)
	if err != nil {
		return nil, err
	}
	network, err := m.network.Endpoint(depth)
	if err != nil {
		return nil, err
	}
	return &mixedEndpoint{Endpoint: network, domain: m, local: local, completions: fabric.NewCompletions(depth), remote: make([]fabric.Ticket, depth)}, nil
}

func (e *mixedEndpoint) isLocal(op *fabric.Op) bool {
	return e.domain.local.Shares(e.domain.rank, int(op.Peer))
}

// Post hands each run of operations to its endpoint. Those on shared memory complete as they are posted.
func (e *mixedEndpoint) Post(ops []fabric.Op) (accepted int, err error) {
	for accepted < len(ops) {
		local, end, endpoint := e.isLocal(&ops[accepted]), accepted+1, e.Endpoint
		for end < len(ops) && e.isLocal(&ops[end]) == local {
			end++
		}
		if local {
			endpoint = e.local
		}
		taken, err := endpoint.Post(ops[accepted:end])
		for range taken {
			if ticket := e.completions.Open(); local {
				e.completions.Close(ticket)
			} else {
				e.remote[e.sent%len(e.remote)], e.sent = ticket, e.sent+1
			}
		}
		accepted += taken
		if accepted < end || err != nil {
			return accepted, err
		}
	}
	return accepted, nil
}

func (e *mixedEndpoint) Poll() (fabric.Progress, error) {
	progress, err := e.Endpoint.Poll()
	for range progress.Completed {
		e.completions.Close(e.remote[e.answered%len(e.remote)])
		e.answered++
	}
	progress.Completed = e.completions.Retire()
	progress.Moved = progress.Moved || progress.Completed > 0
	return progress, err
}
