package gpu

import (
	"errors"

	"github.com/ginbench/ginbench/internal/memory/pool"
)

// deviceBacking is one allocation of the driver's.
type deviceBacking struct {
	session *Session
	mapping Mapping
}

func (s *Session) reserveOnDevice(bytes int) (pool.Backing, error) {
	mapping, err := s.Allocate(bytes)
	return &deviceBacking{s, mapping}, err
}

func (*deviceBacking) Bytes() []byte            { return nil }
func (d *deviceBacking) DeviceAddress() uintptr { return uintptr(d.mapping.Address) }
func (d *deviceBacking) Close() error           { return d.mapping.Close() }

func (d *deviceBacking) Read(offset int, into []byte) error {
	return d.session.ToHost(into, d.mapping.Address+Address(offset))
}

func (d *deviceBacking) Write(offset int, from []byte) error {
	return d.session.ToDevice(d.mapping.Address+Address(offset), from)
}

// pinnedBacking is host memory that is mapped for the GPU as a whole, guards included.
type pinnedBacking struct {
	pool.Backing
	mapping Mapping
}

func (s *Session) reservePinned(bytes int) (pool.Backing, error) {
	host, err := pool.Host(bytes)
	if err != nil {
		return nil, err
	}
	mapping, err := s.Pin(host.Bytes())
	if err != nil {
		return nil, errors.Join(err, host.Close())
	}
	return &pinnedBacking{host, mapping}, nil
}

func (p *pinnedBacking) DeviceAddress() uintptr { return uintptr(p.mapping.Address) }
func (p *pinnedBacking) Close() error           { return errors.Join(p.mapping.Close(), p.Backing.Close()) }
