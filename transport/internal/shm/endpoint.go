package shm

import (
	"fmt"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// endpoint carries out each operation when the doorbell rings, and reports it at the next poll.
type endpoint struct {
	regions    *fabric.Table[region]
	unreported int
}

// Endpoint implements fabric.Domain.
func (d *Domain) Endpoint(int) (fabric.Endpoint, error) { return &endpoint{regions: &d.regions}, nil }

func (e *endpoint) Address() []byte        { return nil }
func (e *endpoint) Connect([][]byte) error { return nil }
func (e *endpoint) Locate(int) string      { return "" }
func (e *endpoint) Close() error           { return nil }

func (e *endpoint) Post(ops []fabric.Op) (int, error) {
	for i := range ops {
		op := &ops[i]
		remote := e.regions.Load(op.Window)
		local := remote
		if op.UsesLocalWindow() && op.LocalWindow != op.Window {
			local = e.regions.Load(op.LocalWindow)
		}
		if remote == nil || local == nil || remote.peers[op.Peer] == nil {
			return i, fmt.Errorf("shm: window %d of rank %d is not mapped", op.Window, op.Peer)
		}
		op.Apply(remote.peers[op.Peer], local.segment.Bytes)
		e.unreported++
	}
	return len(ops), nil
}

func (e *endpoint) Poll() (fabric.Progress, error) {
	progress := fabric.Progress{Completed: e.unreported, Moved: e.unreported > 0}
	e.unreported = 0
	return progress, nil
}
