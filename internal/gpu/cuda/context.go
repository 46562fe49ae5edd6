package cuda

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Context is a device's primary context, which NCCL uses too, with one stream. Any goroutine may
// call it, one at a time. Closing it frees its stream, events and modules. Memory comes with a function that frees it.
type Context struct {
	device         Device
	handle, stream handle
	start, end     Event
	cleanups       []func() error
}

// Open retains the device's context.
func (d Device) Open() (*Context, error) {
	c := &Context{device: d}
	if err := check("cuDevicePrimaryCtxRetain", api.retainContext(&c.handle, d.handle)); err != nil {
		return nil, err
	}
	const nonBlocking = 1 // or a copy on the default stream would wait for a spinning kernel
	err := c.make("cuStreamCreate", func() result { return api.createStream(&c.stream, nonBlocking) }, func() result { return api.destroyStream(c.stream) })
	for _, event := range []*Event{&c.start, &c.end} {
		if err == nil {
			*event, err = c.NewEvent()
		}
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Do runs calls with the context current. The driver keeps that for each thread, not each goroutine.
func (c *Context) Do(calls func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := check("cuCtxSetCurrent", api.setContext(c.handle)); err != nil {
		return err
	}
	return calls()
}

func (c *Context) call(name string, function func() result) error {
	return c.Do(func() error { return check(name, function()) })
}

// acquire makes a call, and returns the one that undoes it.
func (c *Context) acquire(name string, create, destroy func() result) (release func() error, err error) {
	return func() error { return c.call("undoing "+name, destroy) }, c.call(name, create)
}

// make is acquire for what lasts as long as the context.
func (c *Context) make(name string, create, destroy func() result) error {
	release, err := c.acquire(name, create, destroy)
	if err == nil {
		c.cleanups = append(c.cleanups, release)
	}
	return err
}

// Close releases the context. No kernel may be running.
func (c *Context) Close() (err error) {
	for _, cleanup := range slices.Backward(c.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return errors.Join(err, check("cuDevicePrimaryCtxRelease", api.releaseContext(c.device.handle)))
}

// FreeMemory is the bytes that no process has taken on the GPU.
func (c *Context) FreeMemory() (int, error) {
	var free, total uint64
	err := c.call("cuMemGetInfo", func() result { return api.memoryInfo(&free, &total) })
	return int(free), err
}

// CheckMemory fails if the GPU has fewer bytes free.
func (c *Context) CheckMemory(bytes int) error {
	free, err := c.FreeMemory()
	if err != nil {
		return err
	}
	if uint64(bytes) > uint64(free) {
		return fmt.Errorf("not enough GPU memory: %d bytes needed, %d bytes free", bytes, free)
	}
	return nil
}

// Allocate returns device memory.
func (c *Context) Allocate(bytes int) (address Address, free func() error, err error) {
	if err := c.CheckMemory(bytes); err != nil {
		return 0, nil, err
	}
	free, err = c.acquire("cuMemAlloc", func() result { return api.allocate(&address, uint64(bytes)) }, func() result { return api.free(address) })
	return address, free, err
}

// Pin lets kernels reach host memory, which must not be on the Go heap.
func (c *Context) Pin(memory []byte) (address Address, unpin func() error, err error) {
	const deviceMap = 2
	first := unsafe.Pointer(&memory[0])
	unpin, err = c.acquire("cuMemHostRegister", func() result { return api.register(first, uint64(len(memory)), deviceMap) },
		func() result { return api.unregister(first) })
	if err != nil {
		return 0, nil, err
	}
	if err := c.call("cuMemHostGetDevicePointer", func() result { return api.mappedAddress(&address, first, 0) }); err != nil {
		return 0, nil, errors.Join(err, unpin())
	}
	return address, unpin, nil
}

// Read copies from device memory. The stream must be idle.
func (c *Context) Read(to []byte, from Address) error {
	if len(to) == 0 {
		return nil
	}
	return c.call("cuMemcpyDtoH", func() result { return api.copyToHost(unsafe.Pointer(&to[0]), from, uint64(len(to))) })
}

// Write copies to device memory. The stream must be idle.
func (c *Context) Write(to Address, from []byte) error {
	if len(from) == 0 {
		return nil
	}
	return c.call("cuMemcpyHtoD", func() result {
		if code := api.copyToDevice(to, unsafe.Pointer(&from[0]), uint64(len(from))); code != 0 {
			return code
		}
		return api.awaitStream(0) // the bytes may only have been staged, and our stream does not wait for the default one
	})
}

// Copy puts a copy within the device on the stream.
func (c *Context) Copy(to, from Address, bytes int) error {
	if bytes == 0 {
		return nil
	}
	return c.call("cuMemcpyDtoDAsync", func() result { return api.copyOnDevice(to, from, uint64(bytes), c.stream) })
}

// IPCHandle names device memory to another process.
type IPCHandle [64]byte

// ipcWords is an IPCHandle as it is passed, by value.
type ipcWords struct{ A, B, C, D, E, F, G, H uint64 }

// Export names memory from Allocate.
func (c *Context) Export(address Address) (exported IPCHandle, err error) {
	err = c.call("cuIpcGetMemHandle", func() result { return api.exportMemory(&exported, address) })
	return exported, err
}

// Import maps another process's memory, with peer access if it is on another GPU.
func (c *Context) Import(exported IPCHandle) (address Address, unmap func() error, err error) {
	const enablePeerAccess = 1
	var words ipcWords
	*(*IPCHandle)(unsafe.Pointer(&words)) = exported
	unmap, err = c.acquire("cuIpcOpenMemHandle", func() result { return api.importMemory(&address, words, enablePeerAccess) },
		func() result { return api.unimportMemory(address) })
	return address, unmap, err
}

// Module is loaded code.
type Module struct {
	context *Context
	handle  handle
}

// Load compiles PTX.
func (c *Context) Load(ptx []byte) (*Module, error) {
	const errorLog, errorLogBytes = 5, 6
	m, image, log := &Module{context: c}, slices.Concat(ptx, []byte{0}), make([]byte, 2048)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(&log[0])
	names, values := []int32{errorLog, errorLogBytes}, []uintptr{uintptr(unsafe.Pointer(&log[0])), uintptr(len(log) - 1)}
	err := c.make("cuModuleLoadDataEx", func() result { return api.loadModule(&m.handle, &image[0], 2, &names[0], &values[0]) },
		func() result { return api.unloadModule(m.handle) })
	if err != nil {
		return nil, fmt.Errorf("%w %s", err, unix.ByteSliceToString(log))
	}
	return m, nil
}

// Function is a kernel.
type Function struct {
	handle     handle
	MaxThreads int // in a block
}

// Function finds a kernel and has it loaded now. Loaded on first use, it could wait for one that spins.
func (m *Module) Function(name string) (f Function, err error) {
	const maxThreadsPerBlock = 0
	var threads int32
	if err = m.context.call("cuModuleGetFunction "+name, func() result { return api.function(&f.handle, m.handle, name) }); err == nil {
		err = m.context.call("cuFuncGetAttribute", func() result { return api.functionProperty(&threads, maxThreadsPerBlock, f.handle) })
	}
	f.MaxThreads = int(threads)
	return f, err
}

// Launch starts a kernel of one argument, which is copied. The launch is cooperative, so that it
// fails unless all blocks can run at once: blocks that wait for each other would otherwise hang.
func (c *Context) Launch(f Function, blocks, threads int, argument unsafe.Pointer) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(argument)
	return c.call(fmt.Sprintf("launch %d blocks of %d threads", blocks, threads), func() result {
		return api.launch(f.handle, uint32(blocks), 1, 1, uint32(threads), 1, 1, 0, c.stream, &argument)
	})
}

// Stream is the stream that Launch uses.
func (c *Context) Stream() uintptr { return c.stream }

// Idle reports whether all that was launched has ended, and gives the error of a kernel that faulted.
func (c *Context) Idle() (idle bool, err error) {
	const notReady = 600
	err = c.call("the kernel", func() result {
		code := api.queryStream(c.stream)
		idle = code == 0
		if code == notReady {
			return 0
		}
		return code
	})
	return idle, err
}
