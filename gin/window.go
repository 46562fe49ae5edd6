package gin

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/ginbench/ginbench/internal/fabric"
)

// Window is memory of one size on every rank, which the other ranks can reach.
type Window struct {
	comm   *Comm // nil once freed
	id     fabric.WindowID
	region fabric.Region
	bytes  []byte
	direct [][]byte // by rank, for the peers that the direct engine serves
}

// Address is a place in a window: in the peer's part or in our own, depending on its use.
type Address struct {
	window *Window
	offset int
}

// Allocate returns a zeroed window of size bytes, which starts on a page boundary.
func (c *Comm) Allocate(size int) (*Window, error) {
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
	if w.region, err = c.handle.Domain().Allocate(id, size); err == nil {
		w.bytes, key = w.region.Bytes(), w.region.Key()
	}
	keys, err := fabric.Agree(c.AllGather, key, err)
	if err == nil {
		_, err = fabric.Agree(c.AllGather, nil, w.region.Attach(keys))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("allocate a window: %w", err), w.release())
	}
	if c.config.Engine != Queue {
		for peer := range w.direct {
			w.direct[peer] = w.region.Mapped(peer)
		}
	}
	c.windows[w] = struct{}{}
	return w, nil
}

// Bytes is this rank's part of the window. It must not be touched once the window is freed.
func (w *Window) Bytes() []byte { return w.bytes }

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
		err = w.region.Close()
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

// fault explains why holds or holdsWord refused an address.
func (a Address) fault(comm *Comm, role string, length int) error {
	switch w := a.window; {
	case w == nil:
		return fmt.Errorf("%w: the %s address is unset, or names a signal that the context lacks", ErrOutOfBounds, role)
	case w.comm != comm:
		return fmt.Errorf("%w: the %s window has been freed, or belongs to another communicator", ErrOutOfBounds, role)
	case a.holds(comm, length):
		return fmt.Errorf("%w: the %s offset %d is not a multiple of 8", ErrOutOfBounds, role, a.offset)
	default:
		return fmt.Errorf("%w: %d bytes at %s offset %d of a window of %d", ErrOutOfBounds, length, role, a.offset, len(w.bytes))
	}
}
