package gpu

import (
	"errors"

	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/memory/pool"
)

// WholeBlocks rounds up the size of memory that is to be exported. A smaller allocation is part of a
// block, all of which a handle would share.
func WholeBlocks(bytes int) int {
	const block = 2 << 20
	return (bytes + block - 1) / block * block
}

// deviceBacking is one cuMemAlloc.
type deviceBacking struct {
	context *cuda.Context
	base    cuda.Address
	free    func() error
}

func (o Owner) reserveOnDevice(bytes int) (_ pool.Backing, err error) {
	d := &deviceBacking{context: o.Context}
	d.free, err = o.Context.Claim(func() (err error) {
		d.base, err = o.Context.Allocate(WholeBlocks(bytes))
		return err
	})
	return d, err
}

func (*deviceBacking) Bytes() []byte            { return nil }
func (d *deviceBacking) DeviceAddress() uintptr { return uintptr(d.base) }
func (d *deviceBacking) Close() error           { return d.free() }

func (d *deviceBacking) Read(offset int, into []byte) error {
	return d.context.Read(into, d.base+cuda.Address(offset))
}

func (d *deviceBacking) Write(offset int, from []byte) error {
	return d.context.Write(d.base+cuda.Address(offset), from)
}

// pinnedBacking is host memory that is mapped for the GPU as a whole, guards included.
type pinnedBacking struct {
	pool.Backing
	mapped cuda.Address
	unpin  func() error
}

func (o Owner) reservePinned(bytes int) (_ pool.Backing, err error) {
	p := &pinnedBacking{}
	if p.Backing, err = pool.Host(bytes); err != nil {
		return nil, err
	}
	p.unpin, err = o.Context.Claim(func() (err error) {
		p.mapped, err = o.Context.Pin(p.Bytes())
		return err
	})
	if err != nil {
		return nil, errors.Join(err, p.Backing.Close())
	}
	return p, nil
}

func (p *pinnedBacking) DeviceAddress() uintptr { return uintptr(p.mapped) }
func (p *pinnedBacking) Close() error           { return errors.Join(p.unpin(), p.Backing.Close()) }
