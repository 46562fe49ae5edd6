//go:build ucx && cgo

package ucx

// #cgo noescape ucx_submit
// #cgo nocallback ucx_submit
// #cgo noescape ucx_reap
// #cgo nocallback ucx_reap
// #include <stdlib.h>
// #include "ucx.h"
import "C"

import (
	"cmp"
	"encoding/binary"
	"strings"
	"unsafe"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

// This fails to compile if the two sides disagree.
var _ [C.sizeof_struct_nic_command]byte = [unsafe.Sizeof(nic.Command{})]byte{}

type port struct {
	handle  *C.struct_ucx_port
	failure *C.struct_nic_failure // is never cleared: it ends the port
	refusal *C.struct_nic_failure // of a call on memory, which the port outlives
}

func (d *driver) NewPort(depth int) (nic.Port, error) {
	p := &port{failure: new(C.struct_nic_failure), refusal: new(C.struct_nic_failure)}
	if sys.Shielded(func() { p.handle = C.ucx_open(d.context, C.int(d.job.Size()), C.int(depth), p.failure) }); p.handle == nil {
		return nil, failureOf(p.failure)
	}
	d.ports = append(d.ports, p)
	return p, nil
}

func (p *port) Address() []byte {
	var length C.size_t
	address := C.ucx_address(p.handle, &length)
	return C.GoBytes(address, C.int(length))
}

func (p *port) Connect(addresses [][]byte) error {
	for peer, address := range addresses {
		C.ucx_add_peer(p.handle, C.int(peer), C.CBytes(address))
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
	if C.ucx_expose(p.handle, C.int(slot), mapping, C.size_t(skip), p.refusal) < 0 {
		return nil, failureOf(p.refusal)
	}
	base := binary.LittleEndian.AppendUint64(nil, uint64(uintptr(mapping.address))+uint64(skip))
	return append(base, C.GoBytes(mapping.key, C.int(mapping.key_bytes))...), nil
}

func (p *port) Attach(slot int, keys [][]byte) (err error) {
	for peer, key := range keys {
		err = cmp.Or(err, p.attach(slot, peer, key))
	}
	return err
}

func (p *port) attach(slot, peer int, key []byte) error {
	if len(key) <= 8 {
		return &nic.PeerError{Peer: peer, Text: "a key that is too short"}
	}
	C.ucx_attach(p.handle, C.int(slot), C.int(peer), C.uint64_t(binary.LittleEndian.Uint64(key)), C.CBytes(key[8:]))
	return nil
}

func (p *port) Withdraw(slot int) error {
	C.ucx_withdraw(p.handle, C.int(slot))
	return nil
}

func (p *port) Submit(commands []nic.Command) (int, error) {
	taken := C.ucx_submit(p.handle, (*C.struct_nic_command)(unsafe.Pointer(&commands[0])), C.int(len(commands)), p.failure)
	if p.failure.text[0] != 0 {
		return int(taken), failureOf(p.failure)
	}
	return int(taken), nil
}

func (p *port) Reap(tags []uint32) (int, error) {
	count := C.ucx_reap(p.handle, (*C.uint32_t)(&tags[0]), C.int(len(tags)), p.failure)
	if count < 0 {
		return 0, failureOf(p.failure)
	}
	return int(count), nil
}

func (p *port) Close() {
	C.ucx_close(p.handle)
	p.handle = nil
}
