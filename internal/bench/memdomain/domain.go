package memdomain

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Domain is one rank's memory on one transport. Any goroutine may use it.
type Domain struct {
	Name      string
	job       fabric.Job
	registrar fabric.Registrar
	abilities fabric.Abilities
	able      map[Kind]Capabilities // given the memory; made once, so that registering costs only what the transport takes
	gpu       *gpu.Session          // or nil
	secret    []byte                // which signs keys

	mu          sync.Mutex
	ids         *fabric.Handle
	channel     channel
	allocations []*allocation // by address
	regions     map[fabric.WindowID]*region
	remotes     map[*Remote]struct{}
}

// Open makes a domain on a transport that has no other use until the domain is closed. The session may be nil.
// Of shared memory mixed with a network, it takes the network. It is collective.
func Open(job fabric.Job, transport fabric.Domain, session *gpu.Session) (*Domain, error) {
	if mixed, ok := transport.(interface{ Network() fabric.Network }); ok {
		transport = mixed.Network()
	}
	name := transport.Traits().Name
	registrar, able := transport.(fabric.Registrar)
	if !able {
		return nil, fabric.Unsupported("%s has no memory domain", name)
	}
	d, err := newDomain(name, job, registrar, session)
	if err == nil {
		d.channel.endpoint, err = fabric.OpenEndpoint(transport, channelDepth, job.AllGather)
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

func newDomain(name string, job fabric.Job, registrar fabric.Registrar, session *gpu.Session) (*Domain, error) {
	nonces, err := job.AllGather([]byte(rand.Text()))
	if err != nil {
		return nil, err
	}
	d := &Domain{Name: name, able: map[Kind]Capabilities{}, job: job, ids: fabric.NewHandle(job, nil), registrar: registrar, abilities: registrar.Abilities(), gpu: session,
		secret: job.Key("memory " + string(nonces[0])), regions: map[fabric.WindowID]*region{}, remotes: map[*Remote]struct{}{}}
	for _, kind := range Kinds {
		d.able[kind] = d.capabilities(kind, nil)
	}
	return d, nil
}

type allocation struct {
	fabric.Buffer
	kind          Kind
	free          func() error
	registrations int
}

func (a *allocation) base() uintptr { return sys.Address(a.Bytes) }

// Allocate returns zeroed host memory, or device memory as it comes. The host cannot touch the latter
// but through Read and Write.
func (d *Domain) Allocate(kind Kind, size int) ([]byte, error) {
	return d.adopt(kind, size, func(size int) (fabric.Buffer, func() error, error) { return d.allocate(kind, size) })
}

// AllocateForeign returns memory as another library would, which the domain keeps no record of, and what frees it.
func (d *Domain) AllocateForeign(kind Kind, size int) ([]byte, func() error, error) {
	if size <= 0 || size > largestAllocation {
		return nil, nil, fmt.Errorf("%w: %d bytes of %q memory", ErrInvalid, size, kind)
	}
	buffer, free, err := d.allocate(kind, size)
	return buffer.Bytes, free, err
}

// AllocateMappable returns host memory that the transport itself provides, so that keys to it give pointers.
func (d *Domain) AllocateMappable(size int) ([]byte, error) {
	return d.adopt(Host, size, func(size int) (fabric.Buffer, func() error, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		return d.registrar.AllocateMappable(size)
	})
}

// AllocatePrivate returns host memory as malloc does: absent until touched, and copied on write after a fork.
func (d *Domain) AllocatePrivate(size int) ([]byte, error) { return d.adopt(Host, size, privatePages) }

const largestAllocation = 1 << 46

func (d *Domain) adopt(kind Kind, size int, allocate func(int) (fabric.Buffer, func() error, error)) ([]byte, error) {
	if size <= 0 || size > largestAllocation {
		return nil, fmt.Errorf("%w: %d bytes", ErrInvalid, size)
	}
	buffer, free, err := allocate(size)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	a := &allocation{Buffer: buffer, kind: kind, free: free}
	d.allocations = slices.Insert(d.allocations, d.after(a.base()), a)
	return buffer.Bytes[:len(buffer.Bytes):len(buffer.Bytes)], nil
}

// after is the index of the first allocation that starts past an address.
func (d *Domain) after(address uintptr) int {
	index, _ := slices.BinarySearchFunc(d.allocations, address+1, func(a *allocation, at uintptr) int { return cmp.Compare(a.base(), at) })
	return index
}

func (d *Domain) holding(address uintptr) *allocation {
	if index := d.after(address) - 1; index >= 0 && address-d.allocations[index].base() < uintptr(len(d.allocations[index].Bytes)) {
		return d.allocations[index]
	}
	return nil
}

// Free takes memory just as one of the Allocate methods gave it.
func (d *Domain) Free(memory []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch a := d.holding(sys.Address(memory)); {
	case a == nil:
		return fmt.Errorf("free %#x: %w", sys.Address(memory), ErrUnknown)
	case a.base() != sys.Address(memory):
		return fmt.Errorf("%w: %#x is not the start of an allocation", ErrInvalid, sys.Address(memory))
	case a.registrations > 0:
		return ErrBusy
	default:
		index := d.after(a.base()) - 1
		d.allocations = slices.Delete(d.allocations, index, index+1)
		if a.kind == Host && a.Native == nil && a.File == nil { // which no library has a part in, so that one may be registering meanwhile
			d.mu.Unlock()
			defer d.mu.Lock()
		}
		return a.free()
	}
}

// Read copies from memory of a kind, which may be a peer's that a key has mapped.
func (d *Domain) Read(kind Kind, into, from []byte) error {
	if kind != Device {
		copy(into, from[:len(into)])
		return nil
	}
	return d.gpu.ToHost(into, gpu.Address(sys.Address(from[:len(into)])))
}

// Write copies to memory of a kind.
func (d *Domain) Write(kind Kind, to, from []byte) error {
	if kind != Device {
		copy(to[:len(from)], from)
		return nil
	}
	return d.gpu.ToDevice(gpu.Address(sys.Address(to[:len(from)])), from)
}

// Close releases whatever is left. No peer may still be using it.
func (d *Domain) Close() (err error) {
	d.mu.Lock()
	remotes, regions := slices.Collect(maps.Keys(d.remotes)), slices.Collect(maps.Values(d.regions))
	d.mu.Unlock()
	for _, remote := range remotes {
		err = errors.Join(err, remote.Close())
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range regions {
		err = errors.Join(err, d.unpin(r))
	}
	err = errors.Join(err, d.channel.close(errors.New("the domain is closed")))
	for _, a := range d.allocations {
		err = errors.Join(err, a.free())
	}
	d.allocations = nil
	return err
}
