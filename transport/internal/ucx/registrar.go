//go:build ucx && cgo

package ucx

// #include <stdlib.h>
// #include "ucx.h"
import "C"

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/ginbench/ginbench/internal/fabric"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

// Abilities leaves out Revokes: UCP does not say what a key does after ucp_mem_unmap, and its software
// transports go on writing to the address.
func (d *driver) Abilities() fabric.Abilities {
	abilities := fabric.Abilities{Foreign: true, HostKeys: true, Pointers: true, Lazy: true, Device: C.ucx_has_cuda(d.context) != 0}
	text := C.ucx_describe(d.context)
	defer C.free(unsafe.Pointer(text))
	names := named(nil, resourceLine, text)
	index := slices.IndexFunc(names, overRDMA.MatchString)
	if index < 0 {
		index = slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, "tcp/") })
	}
	if index >= 0 {
		_, port, _ := strings.Cut(names[index], "/")
		abilities.Card, _, _ = strings.Cut(port, ":")
	}
	return abilities
}

func (d *driver) Pin(buffer fabric.Buffer, lazily bool) (nic.Memory, error) {
	m, err := d.mapMemory(unsafe.Pointer(unsafe.SliceData(buffer.Bytes)), len(buffer.Bytes), buffer.Device, lazily)
	if err != nil {
		return nil, err
	}
	m.mapping.borrowed = 0 // its pages must stay
	return m, nil
}

func (d *driver) Prefetch(m nic.Memory, offset, bytes int) error {
	var failure C.struct_nic_failure
	if C.ucx_prefetch(d.context, &m.(*memory).mapping, C.size_t(offset), C.size_t(bytes), &failure) < 0 {
		return failureOf(&failure)
	}
	return nil
}

func (p *port) Import(slot, peer int, key []byte) error {
	if C.ucx_expose(p.handle, C.int(slot), &C.struct_ucx_memory{}, 0, p.refusal) < 0 {
		return failureOf(p.refusal)
	}
	if err := p.attach(slot, peer, key); err != nil {
		return err
	}
	if C.ucx_unpack(p.handle, C.int(slot), C.int(peer), p.refusal) < 0 {
		return failureOf(p.refusal)
	}
	return nil
}

func (p *port) Map(slot, peer, bytes int) ([]byte, error) {
	address := C.ucx_pointer(p.handle, C.int(slot), C.int(peer))
	if address == nil {
		return nil, fabric.Unsupported("UCX maps only memory that it allocated, and only over a shared-memory transport")
	}
	return unsafe.Slice((*byte)(address), bytes), nil
}
