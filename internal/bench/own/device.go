package own

import (
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/gpu"
)

// Device is a window in GPU memory. It is a bench.Backend.
type Device struct {
	session *gpu.Session
	memory  gpu.Mapping
	bytes   int
	window  *gin.Window
}

// NewDevice allocates the memory. It is collective.
func NewDevice(session *gpu.Session, bytes int) (d *Device, err error) {
	d = &Device{session: session, bytes: max(bytes, 1)}
	if d.memory, err = session.Allocate(d.bytes); err != nil {
		err = fmt.Errorf("a window of %d bytes does not fit the GPU: %w", bytes, err)
	}
	return d, gpu.Agree(session.Job, err)
}

// Attach registers it.
func (d *Device) Attach(comm *gin.Comm, _ *gin.Window) (err error) {
	d.window, err = d.session.Register(comm, d.memory.Address, d.bytes)
	return err
}

// Detach frees it.
func (d *Device) Detach() (err error) {
	if d.window != nil {
		err = d.session.Do(d.window.Free)
	}
	return errors.Join(err, d.memory.Close())
}

func (d *Device) write(offset int, data []byte) error {
	return d.session.ToDevice(d.memory.Address+gpu.Address(offset), data)
}

func (d *Device) read(offset int, into []byte) error {
	return d.session.ToHost(into, d.memory.Address+gpu.Address(offset))
}
