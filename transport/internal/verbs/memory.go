//go:build cgo

package verbs

// #include "../nic/dmabuf.h"
// #include "library.h"
import "C"

import (
	"errors"
	"fmt"
	"syscall"
	"unsafe"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

const remoteAccess = C.IBV_ACCESS_REMOTE_WRITE | C.IBV_ACCESS_REMOTE_READ | C.IBV_ACCESS_REMOTE_ATOMIC

type memory struct {
	bytes           []byte
	strict, relaxed *C.struct_ibv_mr // which may be the same
}

func (m *memory) Bytes() []byte { return m.bytes }

func (m *memory) Close() (err error) {
	if m.relaxed != m.strict {
		err = check("ibv_dereg_mr", C.ibv_dereg_mr(m.relaxed))
	}
	return errors.Join(err, check("ibv_dereg_mr", C.ibv_dereg_mr(m.strict)))
}

func (*driver) Allocate(int) (nic.Memory, error) { return nil, nil }

func (d *driver) relaxes() bool {
	return d.route.RelaxedOrdering && bool(C.has_relaxed_ordering())
}

func (d *driver) Register(bytes []byte, ordinal int) (nic.Memory, error) {
	strict, err := d.register(bytes, ordinal, 0)
	m := &memory{bytes, strict, strict}
	if err == nil && d.relaxes() {
		if m.relaxed, err = d.register(bytes, ordinal, C.IBV_ACCESS_RELAXED_ORDERING); err != nil {
			C.ibv_dereg_mr(strict)
		}
	}
	if failure := (*nic.Failure)(nil); errors.As(err, &failure) && d.relaxes() {
		failure.Pinning = 2 * len(bytes)
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

// Pin registers once, so that reg times one call.
func (d *driver) Pin(buffer fabric.Buffer, _ bool) (nic.Memory, error) {
	region, err := d.register(buffer.Bytes, buffer.Device, 0)
	if err != nil {
		return nil, err
	}
	return &memory{buffer.Bytes, region, region}, nil
}

// register tries a dma-buf for GPU memory first, as NCCL does, and then leaves it to a peer-memory module.
func (d *driver) register(bytes []byte, ordinal int, access C.int) (region *C.struct_ibv_mr, errno error) {
	access |= C.IBV_ACCESS_LOCAL_WRITE | remoteAccess
	start, address, size := unsafe.Pointer(unsafe.SliceData(bytes)), C.uint64_t(sys.Address(bytes)), C.size_t(len(bytes))
	var noDMABuf error
	if ordinal != fabric.OnHost {
		region, noDMABuf = d.registerDMABuf(address, size, access)
	}
	if region == nil && access&C.IBV_ACCESS_RELAXED_ORDERING != 0 {
		region, errno = C.ibv_reg_mr_iova2(d.pd, start, size, address, C.uint(access))
	} else if region == nil {
		region, errno = C.ibv_reg_mr(d.pd, start, size, access)
	}
	switch {
	case region != nil:
		return region, nil
	case ordinal != fabric.OnHost:
		return nil, fmt.Errorf("%s takes the GPU's memory neither as a dma-buf (%w) nor as peer memory (ibv_reg_mr: %w); "+
			"install NVIDIA's open kernel modules, or load nvidia_peermem", d.own.Device, noDMABuf, errno)
	}
	return nil, failed("ibv_reg_mr", errno)
}

func (d *driver) registerDMABuf(address C.uint64_t, size C.size_t, access C.int) (*C.struct_ibv_mr, error) {
	if !C.has_dmabuf() {
		return nil, errors.New("libibverbs is too old")
	}
	var offset C.uint64_t
	fd := C.nic_export_dmabuf(address, size, &offset)
	if fd < 0 {
		return nil, errors.New("the CUDA driver does not export one")
	}
	defer func() { _ = syscall.Close(int(fd)) }() // the registration holds the buffer
	region, errno := C.ibv_reg_dmabuf_mr(d.pd, offset, size, address, fd, access)
	if region == nil {
		return nil, fmt.Errorf("ibv_reg_dmabuf_mr: %w", errno)
	}
	return region, nil
}

// takesDMABufs asks with a bad descriptor, which only a driver that knows the call complains of.
func (d *driver) takesDMABufs() bool {
	if !C.has_dmabuf() {
		return false
	}
	_, errno := C.ibv_reg_dmabuf_mr(d.pd, 0, 0, 0, -1, 0)
	return !errors.Is(errno, syscall.EOPNOTSUPP) && !errors.Is(errno, syscall.EPROTONOSUPPORT)
}

func (d *driver) Abilities() fabric.Abilities {
	return fabric.Abilities{Foreign: true, HostKeys: true, Revokes: true, NIC: d.port.NIC.Name, Device: d.host.HasPeerMemory() || d.takesDMABufs()}
}

func (*driver) Prefetch(nic.Memory, int, int) error {
	return fabric.Unsupported("verbs pins all pages when it registers them")
}
