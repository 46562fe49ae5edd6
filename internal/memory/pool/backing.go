package pool

import (
	"fmt"
	"unsafe"

	"github.com/ginbench/ginbench/internal/sys"
)

// Backing is memory that the system has given.
type Backing interface {
	// Bytes is nil for memory that the host cannot touch.
	Bytes() []byte
	// DeviceAddress is where a GPU finds the first byte, or 0 if none can.
	DeviceAddress() uintptr
	Read(offset int, into []byte) error
	Write(offset int, from []byte) error
	Close() error
}

// Source reserves size bytes, aligned as the arena that asks for them.
type Source func(size int) (Backing, error)

// HostBytes is all of a Backing but Close, for memory that only the host uses.
type HostBytes []byte

// Bytes implements Backing.
func (h HostBytes) Bytes() []byte { return h }

// DeviceAddress implements Backing.
func (h HostBytes) DeviceAddress() uintptr { return 0 }

// Read implements Backing.
func (h HostBytes) Read(offset int, into []byte) error {
	copy(into, h[offset:][:len(into)])
	return nil
}

// Write implements Backing.
func (h HostBytes) Write(offset int, from []byte) error {
	copy(h[offset:][:len(from)], from)
	return nil
}

type segment struct {
	HostBytes
	owner *sys.Segment
}

func (s segment) Close() error { return s.owner.Close() }

// Host is a Source of page-aligned host memory, within the cgroup's limit.
func Host(size int) (Backing, error) {
	owner, err := sys.NewSegment(size)
	if err != nil {
		return nil, err
	}
	return segment{owner.Bytes, owner}, nil
}

// reservation is a backing in an arena's hands.
type reservation struct {
	Backing
	arena *Arena
	host  []byte
	size  int
}

// offsetOf takes a host or a device address.
func (r *reservation) offsetOf(address uintptr) (int, bool) {
	for _, base := range [...]uintptr{addressOf(r.host), r.DeviceAddress()} {
		if base != 0 && address-base < uintptr(r.size) {
			return int(address - base), true
		}
	}
	return 0, false
}

// view is nil for device memory, which the checkers then ignore.
func (r *reservation) view(offset, size int) []byte {
	if r.host == nil {
		return nil
	}
	return r.host[offset : offset+size : offset+size]
}

func addressOf(memory []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(memory))) }

// Block is an allocation from an Arena. Its offset is into its own Backing.
type Block struct {
	Span
	from   *reservation
	serial uint64 // tells it from a later block at the same offset
}

// Backing is the arena's, unless the block is Direct.
func (b Block) Backing() Backing { return b.from.Backing }

// Direct says that the block came straight from the system.
func (b Block) Direct() bool { return b.from != nil && b.from != b.from.arena.main }

// Bytes is nil for device memory.
func (b Block) Bytes() []byte { return b.from.view(b.Offset, b.Size) }

// DeviceAddress is 0 unless a GPU can reach the backing.
func (b Block) DeviceAddress() uintptr {
	if base := b.from.DeviceAddress(); base != 0 {
		return base + uintptr(b.Offset)
	}
	return 0
}

func (b Block) String() string {
	if b.Direct() {
		return fmt.Sprintf("block %d (%d bytes outside the arena)", b.serial, b.Size)
	}
	return fmt.Sprintf("block %d (%d bytes at arena offset %d)", b.serial, b.Size, b.Offset)
}
