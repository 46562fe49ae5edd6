package memdomain

import (
	"errors"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Kind is a kind of memory. Another, such as an AMD GPU's, needs a name here and a case in allocate.
type Kind string

// The kinds.
const (
	Host   Kind = "host"
	Huge   Kind = "huge"   // from the kernel's reserve of huge pages
	Pinned Kind = "pinned" // on the host, and locked for a CUDA device
	Device Kind = "device" // on a CUDA device
)

// Kinds lists them all.
var Kinds = []Kind{Host, Huge, Pinned, Device}

// Errors that calls wrap. What cannot be done wraps errors.ErrUnsupported.
var (
	ErrInvalid     = errors.New("invalid argument")
	ErrUnknown     = errors.New("the address is not in memory that the domain knows")
	ErrOutOfBounds = errors.New("out of bounds")
	ErrBusy        = errors.New("the memory is still registered")
	ErrBadKey      = errors.New("not a key of this domain")
	ErrRevoked     = fabric.ErrRevoked
)

// Capabilities says what a domain can do with a kind of memory. Each is nil, or the reason why not.
type Capabilities struct {
	Allocate, Register error
	Key                error // pack and unpack one
	Pointer            error // even so, a key gives one only if its owner is mappable
	Lazy               error
	Invalidate         error
}

// Capabilities asks the system and the transport.
func (d *Domain) Capabilities(kind Kind) Capabilities { return d.capabilities(kind, d.probe(kind)) }

func (d *Domain) capabilities(kind Kind, absent error) Capabilities {
	needs := func(earlier error, able bool, what string) error {
		if earlier == nil && !able {
			return fabric.Unsupported("%s cannot %s", d.Name, what)
		}
		return earlier
	}
	a, c := d.abilities, Capabilities{Allocate: absent}
	c.Register = needs(absent, kind != Device || a.Device, "register device memory here")
	c.Register = needs(c.Register, kind != Pinned || a.HostKeys, "register memory that is pinned already")
	c.Key = needs(c.Register, kind == Device || a.HostKeys, "give a peer a key to host memory")
	c.Key = needs(c.Key, !a.MultiHost, "reach another host")
	c.Pointer = needs(c.Key, a.Pointers, "give a pointer to a peer's memory")
	c.Lazy = needs(c.Register, a.Lazy, "register lazily")
	c.Invalidate = needs(c.Key, a.Revokes, "promise to refuse an old key")
	return c
}
