package cuda

import (
	"runtime"
	"unsafe"
)

// MemoryType is where the driver has memory.
type MemoryType uint32

// The types, as in CUmemorytype.
const (
	UnknownMemory MemoryType = iota
	PinnedMemory
	DeviceMemory
)

// Pointer describes the allocation or registration around an address.
type Pointer struct {
	Type    MemoryType
	Ordinal int32
	Managed uint32 // not 0 if the driver moves the pages
	Base    Address
	Bytes   uint64
}

// Query takes any address, whoever allocated it.
func (c *Context) Query(address Address) (Pointer, error) {
	const memoryType, isManaged, deviceOrdinal, rangeStart, rangeSize = 2, 8, 9, 11, 12
	p := new(Pointer)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(p)
	names := []int32{memoryType, deviceOrdinal, isManaged, rangeStart, rangeSize}
	values := []unsafe.Pointer{unsafe.Pointer(&p.Type), unsafe.Pointer(&p.Ordinal), unsafe.Pointer(&p.Managed), unsafe.Pointer(&p.Base), unsafe.Pointer(&p.Bytes)}
	err := c.call("cuPointerGetAttributes", func() result { return api.queryPointer(uint32(len(names)), &names[0], &values[0], address) })
	return *p, err
}
