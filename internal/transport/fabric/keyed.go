package fabric

import (
	"errors"
	"os"
)

// Registrar registers memory one range at a time, on this rank alone, and uses the keys of single peers.
// Windows need none of this, since all ranks make them together. What it cannot do is an error that
// wraps errors.ErrUnsupported.
type Registrar interface {
	Abilities() Abilities
	// AllocateMappable returns memory that peers may be able to map, and what frees it.
	AllocateMappable(size int) (Buffer, func() error, error)
	// Pin registers memory under an id of this rank's choosing. Lazily, it leaves the pages for later.
	Pin(id WindowID, buffer Buffer, lazily bool) (Pinned, error)
	// Import takes a key from Pinned.Key, and an id that is free here.
	Import(id WindowID, key RemoteKey) (Imported, error)
}

// Abilities is what a Registrar says that it can do.
type Abilities struct {
	Foreign   bool // registers host memory that has no file
	Device    bool // registers GPU memory
	HostKeys  bool // a key to host memory is of use to a peer
	Pointers  bool // a peer on this host may be able to map what a key names
	MultiHost bool // the job is on several hosts, between which keys are of no use
	Lazy      bool
	Revokes   bool   // a key is refused once its memory is no longer registered
	NIC       string // the device behind it, by its name in sysfs, if any
}

// OnHost is the ordinal of no GPU.
const OnHost = -1

// Buffer is memory to register. The host cannot touch the Bytes of a GPU.
type Buffer struct {
	Bytes  []byte
	Device int // a CUDA ordinal, or OnHost
	// Offset is where Bytes starts in its allocation. That is the whole of File, if there is one, or of Native.
	Offset int
	File   *os.File
	Native Pinned // the registration that came with memory from AllocateMappable, if one did
}

// Pinned is a registration.
type Pinned interface {
	Key() []byte
	// Prefetch advises that a range of a lazy registration will be used soon.
	Prefetch(offset, bytes int) error
	Close() error
}

// RemoteKey is all that is known of a peer's registration.
type RemoteKey struct {
	Peer  int
	ID    WindowID // there
	Bytes int
	Key   []byte
}

// Imported is a peer's registration, ready for use.
type Imported interface {
	// Window names it in an Op.
	Window() WindowID
	// Map gives the memory itself, which lasts until Close.
	Map() ([]byte, error)
	Close() error
}

// ErrRevoked says that a key's memory is no longer registered.
var ErrRevoked = errors.New("the key has been revoked")
