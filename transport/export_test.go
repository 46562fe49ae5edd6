package transport

import (
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport/internal/shm"
)

// Candidate is a network for OpenFirst.
type Candidate = candidate

var OpenFirst = openFirst

func NewCandidate(name string, absent error, open func(fabric.Job) (fabric.Network, error)) Candidate {
	return candidate{name, func() error { return absent }, open}
}

// pairs shares memory only within each pair of ranks, as if every two were on a host of their own.
type pairs struct{ *shm.Domain }

func (pairs) Shares(a, b int) bool { return a/2 == b/2 }

type pairRegion struct {
	fabric.Region
	rank int
}

func (r pairRegion) Mapped(peer int) []byte {
	if peer/2 != r.rank/2 {
		return nil
	}
	return r.Region.Mapped(peer)
}

type pairedMixed struct{ *mixed }

func (m pairedMixed) Allocate(id fabric.WindowID, size int) (fabric.Region, error) {
	region, err := m.mixed.Allocate(id, size)
	return pairRegion{region, m.rank}, err
}

// OpenInPairs mixes shared memory within pairs of ranks with a network between them.
func OpenInPairs(job fabric.Job, openNetwork func(fabric.Job) (fabric.Network, error)) (fabric.Domain, error) {
	local, err := shm.Open(job)
	if err != nil {
		return nil, err
	}
	network, err := openNetwork(job)
	return pairedMixed{&mixed{job.Rank(), pairs{local}, network}}, err
}
