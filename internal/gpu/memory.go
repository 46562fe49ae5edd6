package gpu

import (
	"errors"
	"unsafe"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Address is an address as a kernel sees it.
type Address = cuda.Address

// Key names an allocation to another process on this host.
type Key = cuda.IPCHandle

// Bytes is the memory of values, which must hold no pointers.
func Bytes[Value any](values []Value) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(values[0])))
}

// Bit is a flag as a kernel's argument has it.
func Bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// WholeBlocks rounds up the size of memory that is to be exported. A smaller allocation is part of a
// block, all of which a Key would share.
func WholeBlocks(bytes int) int {
	const block = 2 << 20
	return (bytes + block - 1) / block * block
}

// Mapping is memory that the GPU can reach. It must be closed before its session.
type Mapping struct {
	Address Address
	Close   func() error
}

func (s *Session) locked(call func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return call()
}

func (s *Session) mapping(create func() (Address, func() error, error)) (Mapping, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	address, release, err := create()
	return Mapping{address, func() error { return s.locked(release) }}, err
}

// Allocate takes device memory from the driver. Like the other methods in this file, any goroutine may call it.
func (s *Session) Allocate(bytes int) (Mapping, error) {
	return s.mapping(func() (Address, func() error, error) { return s.context.Allocate(WholeBlocks(bytes)) })
}

// Pin lets kernels reach host memory, which must not be on the Go heap.
func (s *Session) Pin(memory []byte) (Mapping, error) {
	return s.mapping(func() (Address, func() error, error) { return s.context.Pin(memory) })
}

// Import maps another process's allocation.
func (s *Session) Import(key Key) (Mapping, error) {
	return s.mapping(func() (Address, func() error, error) { return s.context.Import(key) })
}

// Export takes the start of an allocation.
func (s *Session) Export(base Address) (Key, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.context.Export(base)
}

// ToHost copies from device memory. The stream must be idle.
func (s *Session) ToHost(into []byte, from Address) error {
	return s.locked(func() error { return s.context.Read(into, from) })
}

// ToDevice copies to device memory. The stream must be idle.
func (s *Session) ToDevice(to Address, from []byte) error {
	return s.locked(func() error { return s.context.Write(to, from) })
}

// Allocation is the device or pinned memory around an address.
type Allocation struct {
	Base           Address
	Bytes, Ordinal int
	Pinned         bool
}

// ErrNotMapped is Query's error for an address that the driver does not know.
var ErrNotMapped = errors.New("the GPU does not know the address")

// Query takes any address, whoever allocated it.
func (s *Session) Query(address Address) (Allocation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch p, err := s.context.Query(address); {
	case err != nil:
		return Allocation{}, err
	case p.Managed != 0:
		return Allocation{}, fabric.Unsupported("managed memory is neither host nor device memory")
	case p.Type != cuda.PinnedMemory && p.Type != cuda.DeviceMemory:
		return Allocation{}, ErrNotMapped
	default:
		return Allocation{p.Base, int(p.Bytes), int(p.Ordinal), p.Type == cuda.PinnedMemory}, nil
	}
}

// Do is for calls of a library that uses the GPU. It keeps them on one thread, on which the GPU is current.
func (s *Session) Do(calls func() error) error { return s.context.Do(calls) }

// Register makes a window of device memory. It is collective.
func (s *Session) Register(comm *gin.Comm, at Address, bytes int) (window *gin.Window, err error) {
	err = s.Do(func() error {
		window, err = comm.RegisterDevice(uintptr(at), bytes, s.Device.Ordinal)
		return err
	})
	return window, err
}
