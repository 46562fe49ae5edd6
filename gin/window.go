package gin

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/ginbench/ginbench/internal/fabric"
)

// Window is memory of one size on every rank, which the other ranks can reach.
type Window struct {
	comm     *Comm // nil once freed
	id       fabric.WindowID
	region   fabric.Region
	bytes    []byte
	onDevice bool
	direct   [][]byte // by rank, for the peers that the direct engine serves
}

// Address is a place in a window: in the peer's part or in our own, depending on its use.
type Address struct {
	window *Window
	offset int
}

// Allocate returns a zeroed window of size bytes, which starts on a page boundary.
func (c *Comm) Allocate(size int) (*Window, error) {
	return c.newWindow(size, func(id fabric.WindowID) (fabric.Region, error) { return c.handle.Domain().Allocate(id, size) })
}

// RegisterDevice makes a window of memory on the CUDA device with an ordinal, if the transport can.
// It is collective, and freeing the window does not free the memory. The host cannot touch such a
// window: it has no Bytes, and its signals can be sent to, but not read or waited for.
func (c *Comm) RegisterDevice(address uintptr, size, ordinal int) (*Window, error) {
	w, err := c.newWindow(size, func(id fabric.WindowID) (fabric.Region, error) {
		network, able := c.handle.Domain().(fabric.DeviceNetwork)
		if !able {
			return nil, fmt.Errorf("transport %s cannot register device memory; ofi and ucx may", c.traits.Name)
		}
		return network.RegisterDevice(id, foreignBytes(address, size), ordinal)
	})
	if err == nil {
		w.onDevice = true
	}
	return w, err
}

func (c *Comm) newWindow(size int, makeRegion func(fabric.WindowID) (fabric.Region, error)) (*Window, error) {
	if c.windows == nil {
		return nil, errClosed
	}
	if err := c.agreeOn("window sizes", strconv.Itoa(size), nil); err != nil {
		return nil, err
	}
	if size <= 0 {
		return nil, fmt.Errorf("a window cannot have %d bytes", size)
	}
	id, err := c.handle.ReserveID()
	if err != nil {
		return nil, err
	}
	w := &Window{comm: c, id: id, direct: make([][]byte, c.size)}
	var key []byte
	err = c.alone(func() (err error) {
		if w.region, err = makeRegion(id); err == nil {
			w.bytes, key = w.region.Bytes(), w.region.Key()
		}
		return err
	})
	keys, err := fabric.Agree(c.AllGather, key, err)
	if err == nil {
		_, err = fabric.Agree(c.AllGather, nil, c.alone(func() error { return w.region.Attach(keys) }))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("allocate a window: %w", err), w.release())
	}
	if c.config.Engine.mayBeDirect() {
		for peer := range w.direct {
			w.direct[peer] = w.region.Mapped(peer)
		}
	}
	c.windows[w] = struct{}{}
	return w, nil
}

// Bytes is this rank's part of the window. It must not be touched once the window is freed.
func (w *Window) Bytes() []byte {
	if w.onDevice {
		return nil
	}
	return w.bytes
}

// Mapped is a peer's part of the window if this process can load and store in it, and otherwise nil.
func (w *Window) Mapped(peer int) []byte { return w.region.Mapped(peer) }

// At returns the address offset bytes into the window.
func (w *Window) At(offset int) Address { return Address{w, offset} }

// Free releases the window on every rank, once all operations have ended.
func (w *Window) Free() error {
	if w.comm == nil {
		return errors.New("the window has already been freed")
	}
	if err := w.comm.quiesce(); err != nil {
		return err
	}
	return w.release()
}

func (w *Window) release() (err error) {
	if w.region != nil {
		err = w.comm.alone(w.region.Close)
	}
	w.comm.handle.ReleaseID(w.id)
	delete(w.comm.windows, w)
	*w = Window{}
	return err
}

// holds reports whether length bytes from a lie in a live window of comm.
func (a Address) holds(comm *Comm, length int) bool {
	w := a.window
	return w != nil && w.comm == comm && a.offset|length >= 0 && length <= len(w.bytes)-a.offset
}

func (a Address) holdsWord(comm *Comm) bool { return a.holds(comm, 8) && a.offset%8 == 0 }

// readable is holdsWord for a word that this thread will load.
func (a Address) readable(comm *Comm) bool { return a.holdsWord(comm) && !a.window.onDevice }

// fault explains why holds or holdsWord refused an address.
func (a Address) fault(comm *Comm, role string, length int) error {
	switch w := a.window; {
	case w == nil:
		return fmt.Errorf("%w: the %s address is unset, or names a signal that the context lacks", ErrOutOfBounds, role)
	case w.comm != comm:
		return fmt.Errorf("%w: the %s window has been freed, or belongs to another communicator", ErrOutOfBounds, role)
	case a.holdsWord(comm) && length == 8:
		return fmt.Errorf("%w: the %s is in device memory", ErrOutOfBounds, role)
	case a.holds(comm, length):
		return fmt.Errorf("%w: the %s offset %d is not a multiple of 8", ErrOutOfBounds, role, a.offset)
	default:
		return fmt.Errorf("%w: %d bytes at %s offset %d of a window of %d", ErrOutOfBounds, length, role, a.offset, len(w.bytes))
	}
}
