//go:build ucx && cgo

package ucx

// #include <stdlib.h>
// #include "ucx.h"
import "C"

import (
	"encoding/binary"
	"strings"
	"unsafe"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

type port struct {
	job       fabric.Job
	messages  bool
	abandoned bool // closed, but its worker lives on
	handle    *C.struct_ucx_port
	failure   *C.struct_nic_failure // of the latest call that failed
}

func (d *driver) NewPort(depth int) (nic.Port, error) {
	p := &port{job: d.job, messages: d.messages, failure: new(C.struct_nic_failure)}
	if sys.Shielded(func() {
		p.handle = C.ucx_open(d.context, C.int(d.job.Size()), C.int(depth), C.bool(d.messages), p.failure)
	}); p.handle == nil {
		return nil, failureOf(p.failure)
	}
	d.ports = append(d.ports, p)
	return p, nil
}

// Address ends with a byte that says whether this rank takes active messages.
func (p *port) Address() []byte {
	var length C.size_t
	address := C.ucx_address(p.handle, &length)
	encoded, _ := binary.Append(C.GoBytes(address, C.int(length)), binary.LittleEndian, p.messages) // a bool always encodes
	return encoded
}

func (p *port) Connect(addresses [][]byte) error {
	for peer, address := range addresses {
		C.ucx_add_peer(p.handle, C.int(peer), C.CBytes(address), address[len(address)-1] != 0)
	}
	return nil
}

// Locate names the lanes to a peer, since a worker's address is opaque.
func (p *port) Locate(peer int) string {
	if p.handle == nil {
		return ""
	}
	return strings.Join(named(nil, laneLine, C.ucx_describe_peer(p.handle, C.int(peer))), ", ")
}

func (p *port) Expose(slot int, m nic.Memory) ([]byte, error) {
	whole, skip := nic.Whole(m)
	mapping := &whole.(*memory).mapping
	if C.ucx_expose(p.handle, C.int(slot), mapping, C.size_t(skip), p.failure) < 0 {
		return nil, failureOf(p.failure)
	}
	base := binary.LittleEndian.AppendUint64(nil, uint64(uintptr(mapping.address))+uint64(skip))
	return append(base, C.GoBytes(mapping.key, C.int(mapping.key_bytes))...), nil
}

func (p *port) Attach(slot int, keys [][]byte) error {
	for peer, key := range keys {
		if err := p.attach(slot, peer, key); err != nil {
			return err
		}
		// So that the first timed operation on the window need not.
		if connected := C.ucx_describe_peer(p.handle, C.int(peer)) != nil; connected && C.ucx_unpack(p.handle, C.int(slot), C.int(peer), p.failure) < 0 {
			return failureOf(p.failure)
		}
	}
	return nil
}

func (p *port) attach(slot, peer int, key []byte) error {
	if len(key) <= 8 {
		return &nic.Failure{Peer: peer, Text: "a key that is too short"}
	}
	C.ucx_attach(p.handle, C.int(slot), C.int(peer), C.uint64_t(binary.LittleEndian.Uint64(key)), C.CBytes(key[8:]))
	return nil
}

func (p *port) Withdraw(slot int) error {
	C.ucx_withdraw(p.handle, C.int(slot))
	return nil
}

func (p *port) Calls() unsafe.Pointer { return unsafe.Pointer(C.ucx_calls(p.handle)) }

func (p *port) Close() error {
	p.abandoned = !bool(C.ucx_close(p.handle, p.job.Err() != nil))
	p.handle = nil
	return nil
}
