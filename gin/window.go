package gin

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/ginbench/ginbench/internal/memory/memcheck"
	"github.com/ginbench/ginbench/internal/memory/pool"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Window is memory of one size on every rank, which the other ranks can reach.
type Window struct {
	comm     *Comm // nil once freed
	id       fabric.WindowID
	origin   int // of the window, in what the transport knows by that id
	bytes    []byte
	onDevice bool
	direct   [][]byte // by rank, for the peers that the direct engine serves
	home     *registration
	block    pool.Block // unless on a device
}

// Address is a place in a window: in the peer's part or in our own, depending on its use.
type Address struct {
	window *Window
	offset int
}

// Allocate returns a zeroed window of size bytes, which starts on a page boundary. It comes from the
// arena if there is room, and is otherwise allocated and registered by itself.
func (c *Comm) Allocate(size int) (*Window, error) {
	if err := c.agreeOnSize(size); err != nil {
		return nil, err
	}
	block, err := c.arena.Allocate(size)
	if err == nil {
		clear(block.Bytes())
	} else if errors.Is(err, pool.ErrNotNow) || errors.Is(err, pool.ErrNeverFits) {
		block, err = c.arena.AllocateDirect(size)
	}
	if err != nil {
		return nil, fmt.Errorf("allocate a window: %w", err)
	}
	memcheck.Defined(block.Bytes())
	// No peer may write to the window before it is cleared.
	if _, err := c.AllGather(nil); err != nil {
		return nil, errors.Join(err, c.arena.Free(block))
	}
	w := c.newWindow(block.Backing().(*registration), block.Offset, size)
	w.block = block
	return w, nil
}

// RegisterDevice makes a window of memory on the CUDA device with an ordinal, if the transport can.
// It is collective, and freeing the window does not free the memory. The host cannot touch such a
// window: it has no Bytes, and its signals can be sent to, but not read or waited for.
func (c *Comm) RegisterDevice(address uintptr, size, ordinal int) (*Window, error) {
	if err := c.agreeOnSize(size); err != nil {
		return nil, err
	}
	home, err := c.register(func(id fabric.WindowID) (fabric.Region, error) {
		network, able := c.handle.Domain().(fabric.DeviceNetwork)
		if !able {
			return nil, fmt.Errorf("transport %s cannot register device memory; verbs, ofi and ucx may", c.traits.Name)
		}
		return network.RegisterDevice(id, sys.Foreign(address, size), ordinal)
	})
	if err != nil {
		return nil, fmt.Errorf("allocate a window: %w", err)
	}
	w := c.newWindow(home, 0, size)
	w.onDevice = true
	return w, nil
}

func (c *Comm) agreeOnSize(size int) error {
	if c.windows == nil {
		return errClosed
	}
	if err := c.agreeOn("window sizes", strconv.Itoa(size), nil); err != nil {
		return err
	}
	if size <= 0 {
		return fmt.Errorf("a window cannot have %d bytes", size)
	}
	return nil
}

func (c *Comm) newWindow(home *registration, origin, size int) *Window {
	w := &Window{comm: c, id: home.id, origin: origin, home: home, direct: make([][]byte, c.size),
		bytes: home.HostBytes[origin:][:size:size]}
	if c.config.Engine.mayBeDirect() {
		for peer := range w.direct {
			w.direct[peer] = w.Mapped(peer)
		}
	}
	c.windows[w] = struct{}{}
	return w
}

// Bytes is this rank's part of the window. It must not be touched once the window is freed.
func (w *Window) Bytes() []byte {
	if w.onDevice {
		return nil
	}
	return w.bytes
}

// Mapped is a peer's part of the window if this process can load and store in it, and otherwise nil.
func (w *Window) Mapped(peer int) []byte {
	if whole := w.home.region.Mapped(peer); whole != nil {
		return whole[w.origin:][:len(w.bytes):len(w.bytes)]
	}
	return nil
}

// At returns the address offset bytes into the window.
func (w *Window) At(offset int) Address { return Address{w, offset} }

// Free releases the window on every rank, once all operations have ended. With Config.Guard it
// also fails, on the rank concerned, if a guard of the window was overwritten.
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
	if w.onDevice {
		err = w.home.Close()
	} else {
		err = w.comm.arena.Free(w.block)
	}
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
