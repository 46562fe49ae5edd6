//go:build ofi && cgo

package ofi

// #include "ofi.h"
import "C"

import (
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

func (d *driver) Abilities() fabric.Abilities {
	// efa hands the traffic within a host to shm.
	usesShm := d.offer.core() == "shm" || d.offer.core() == "efa" && d.job.Host(0) == d.job.Host(1%d.job.Size())
	return fabric.Abilities{Foreign: true, HostKeys: true, Device: d.offer.info.caps&C.FI_HMEM != 0, NIC: d.offer.device(),
		// Where it can, the shm provider copies between processes by address, and never looks at the key.
		Revokes: !usesShm}
}

func (d *driver) Pin(buffer fabric.Buffer, _ bool) (nic.Memory, error) {
	return d.Register(buffer.Bytes, buffer.Device)
}

func (*driver) Prefetch(nic.Memory, int, int) error {
	return fabric.Unsupported("libfabric takes no advice to prefetch")
}

func (p *port) Import(slot, peer int, key []byte) error {
	if C.ofi_reserve(p.handle, C.int(slot), p.failure) < 0 {
		return p.err()
	}
	return p.attach(slot, peer, key)
}

func (*port) Map(int, int, int) ([]byte, error) {
	return nil, fabric.Unsupported("libfabric gives no pointer to a peer's memory")
}
