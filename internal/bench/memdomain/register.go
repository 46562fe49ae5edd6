package memdomain

import (
	"cmp"
	"fmt"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// region is one registration with the transport, which many handles may share.
type region struct {
	fabric.Pinned
	id          fabric.WindowID
	bytes       []byte
	kind        Kind
	lazy        bool
	allocation  *allocation // nil for memory of the caller's own
	handles     int
	invalid     bool
	completions []func()
}

// Handle is a hold on registered memory.
type Handle struct {
	domain        *Domain
	region        *region // nil once it is given up
	offset, bytes int     // in the region
}

// Register makes memory ready for the transport. It may be any part of an allocation or, if the
// transport allows, host memory of the caller's own that Go does not manage. A range that is registered
// already gets one more handle on that region.
func (d *Domain) Register(memory []byte) (*Handle, error) { return d.register(memory, false) }

// RegisterLazily leaves the pages to be made ready on first use, or by Prefetch.
func (d *Domain) RegisterLazily(memory []byte) (*Handle, error) { return d.register(memory, true) }

func (d *Domain) register(memory []byte, lazily bool) (*Handle, error) {
	if len(memory) == 0 {
		return nil, fmt.Errorf("%w: no bytes to register", ErrInvalid)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.regions {
		if offset, inside := within(memory, r.bytes); inside && !r.invalid && r.lazy == lazily {
			r.handles++
			return &Handle{d, r, offset, len(memory)}, nil
		}
	}
	r := &region{bytes: memory, kind: Host, lazy: lazily, handles: 1, allocation: d.holding(sys.Address(memory))}
	buffer, err := d.describe(r)
	if err != nil {
		return nil, err
	}
	if r.id, err = d.ids.ReserveID(); err != nil {
		return nil, err
	}
	if r.Pinned, err = d.pin(r.id, buffer, lazily); err != nil {
		d.ids.ReleaseID(r.id)
		return nil, fmt.Errorf("register %d bytes of %s memory with %s: %w", len(memory), r.kind, d.Name, err)
	}
	d.regions[r.id] = r
	if r.allocation != nil {
		r.allocation.registrations++
	}
	return &Handle{d, r, 0, len(memory)}, nil
}

// pin makes the GPU's context current for its memory, or the library could not export that as a dma-buf.
func (d *Domain) pin(id fabric.WindowID, buffer fabric.Buffer, lazily bool) (pinned fabric.Pinned, err error) {
	if buffer.Device == fabric.OnHost {
		return d.registrar.Pin(id, buffer, lazily)
	}
	err = d.gpu.Do(func() (err error) {
		pinned, err = d.registrar.Pin(id, buffer, lazily)
		return err
	})
	return pinned, err
}

func within(part, whole []byte) (offset int, inside bool) {
	distance := sys.Address(part) - sys.Address(whole)
	return int(distance), distance <= uintptr(len(whole)) && len(part) <= len(whole)-int(distance)
}

// describe finds out what a new region's memory is, and whether the transport takes it.
func (d *Domain) describe(r *region) (fabric.Buffer, error) {
	buffer := fabric.Buffer{Device: fabric.OnHost}
	if a := r.allocation; a != nil {
		offset, inside := within(r.bytes, a.Bytes)
		if !inside {
			return buffer, fmt.Errorf("%w: %d bytes at offset %d of an allocation of %d", ErrOutOfBounds, len(r.bytes), offset, len(a.Bytes))
		}
		buffer, r.kind = a.Buffer, a.kind
		buffer.Offset = offset
	} else if !sys.IsMapped(r.bytes) {
		return buffer, fmt.Errorf("register %#x: %w, and is not mapped", sys.Address(r.bytes), ErrUnknown)
	}
	buffer.Bytes = r.bytes
	if r.kind != Device && buffer.File == nil && buffer.Native == nil && !d.abilities.Foreign {
		return buffer, fabric.Unsupported("%s cannot register private memory", d.Name)
	}
	able := d.able[r.kind]
	if r.lazy {
		return buffer, able.Lazy
	}
	return buffer, able.Register
}

var errGivenUp = fmt.Errorf("%w: the handle has been deregistered", ErrInvalid)

// live must be called with the lock held.
func (h *Handle) live() error {
	if h.region == nil || h.domain.regions[h.region.id] != h.region {
		return errGivenUp
	}
	return nil
}

func checkRange(offset, bytes, size int) error {
	if offset < 0 || bytes < 0 || offset > size || bytes > size-offset {
		return fmt.Errorf("%w: %d bytes at offset %d of %d", ErrOutOfBounds, bytes, offset, size)
	}
	return nil
}

// Prefetch advises that a range will be used soon.
func (h *Handle) Prefetch(offset, bytes int) error {
	h.domain.mu.Lock()
	defer h.domain.mu.Unlock()
	if err := cmp.Or(h.live(), checkRange(offset, bytes, h.bytes)); err != nil || bytes == 0 {
		return err
	}
	if err := h.domain.able[h.region.kind].Lazy; err != nil {
		return err
	}
	return h.region.Prefetch(h.offset+offset, bytes)
}

// Deregister gives the handle up. The region goes with its last handle.
func (h *Handle) Deregister() error { return h.giveUp(nil) }

// Invalidate gives the handle up and ends its region: that gives no more handles or keys. Once its other
// handles are gone too, the old keys are refused and completion is called, exactly once, by whoever gave
// up the last.
func (h *Handle) Invalidate(completion func()) error {
	if completion == nil {
		return fmt.Errorf("%w: invalidation needs a completion", ErrInvalid)
	}
	return h.giveUp(completion)
}

func (h *Handle) giveUp(completion func()) error {
	due, err := h.release(completion)
	for _, complete := range due { // without the lock, so that it may register anew
		complete()
	}
	return err
}

func (h *Handle) release(completion func()) (due []func(), err error) {
	d := h.domain
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := h.live(); err != nil {
		return nil, err
	}
	r := h.region
	if completion != nil {
		if err := d.able[r.kind].Invalidate; err != nil {
			return nil, err
		}
		r.invalid, r.completions = true, append(r.completions, completion)
	}
	h.region, r.handles = nil, r.handles-1
	if r.handles > 0 {
		return nil, nil
	}
	if err := d.unpin(r); err != nil {
		return nil, err // the key may still work, so nobody is told otherwise
	}
	return r.completions, nil
}

func (d *Domain) unpin(r *region) error {
	delete(d.regions, r.id)
	if r.allocation != nil {
		r.allocation.registrations--
	}
	d.ids.ReleaseID(r.id)
	return r.Close()
}
