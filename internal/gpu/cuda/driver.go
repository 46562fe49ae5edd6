// Package cuda is the part of the CUDA driver API that ginbench uses, loaded at run time.
package cuda

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/dynlib"
)

// Address is an address as a kernel sees it.
type Address uint64

type (
	result = int32
	handle = uintptr
)

// The names are those that cuda.h maps the API to, since the unsuffixed ones take 32-bit sizes.
var api struct {
	init             func(flags uint32) result
	errorString      func(code result, text **byte) result
	version          func(version *int32) result
	deviceCount      func(count *int32) result
	device           func(device *int32, ordinal int32) result
	deviceName       func(name *byte, room, device int32) result
	deviceUUID       func(uuid *[16]byte, device int32) result
	devicePCI        func(address *byte, room, device int32) result
	deviceAttribute  func(value *int32, attribute, device int32) result
	peerAttribute    func(value *int32, attribute, from, to int32) result
	retainContext    func(context *handle, device int32) result
	releaseContext   func(device int32) result
	setContext       func(context handle) result
	memoryInfo       func(free, total *uint64) result
	allocate         func(address *Address, bytes uint64) result
	free             func(address Address) result
	register         func(memory unsafe.Pointer, bytes uint64, flags uint32) result
	unregister       func(memory unsafe.Pointer) result
	mappedAddress    func(address *Address, memory unsafe.Pointer, flags uint32) result
	queryPointer     func(count uint32, names *int32, values *unsafe.Pointer, address Address) result
	copyToHost       func(to unsafe.Pointer, from Address, bytes uint64) result
	copyToDevice     func(to Address, from unsafe.Pointer, bytes uint64) result
	copyOnDevice     func(to, from Address, bytes uint64, stream handle) result
	awaitStream      func(stream handle) result
	exportMemory     func(handle *IPCHandle, address Address) result
	importMemory     func(address *Address, handle ipcWords, flags uint32) result
	unimportMemory   func(address Address) result
	loadModule       func(module *handle, image *byte, options uint32, names *int32, values *uintptr) result
	unloadModule     func(module handle) result
	function         func(function *handle, module handle, name string) result
	functionProperty func(value *int32, attribute int32, function handle) result
	launch           func(function handle, x, y, z, threadsX, threadsY, threadsZ, shared uint32, stream handle, arguments *unsafe.Pointer) result
	createStream     func(stream *handle, flags uint32) result
	destroyStream    func(stream handle) result
	queryStream      func(stream handle) result
	createEvent      func(event *handle, flags uint32) result
	destroyEvent     func(event handle) result
	recordEvent      func(event, stream handle) result
	elapsed          func(milliseconds *float32, start, end handle) result
}

var start = sync.OnceValue(func() (err error) {
	var library dynlib.Library
	if sys.Shielded(func() { library, err = dynlib.Open("libcuda.so.1") }); err != nil {
		return fmt.Errorf("no NVIDIA driver: %w", err)
	}
	err = errors.Join(
		dynlib.Bind(library, "cuInit", &api.init),
		dynlib.Bind(library, "cuGetErrorString", &api.errorString),
		dynlib.Bind(library, "cuDriverGetVersion", &api.version),
		dynlib.Bind(library, "cuDeviceGetCount", &api.deviceCount),
		dynlib.Bind(library, "cuDeviceGet", &api.device),
		dynlib.Bind(library, "cuDeviceGetName", &api.deviceName),
		dynlib.Bind(library, "cuDeviceGetUuid_v2", &api.deviceUUID),
		dynlib.Bind(library, "cuDeviceGetPCIBusId", &api.devicePCI),
		dynlib.Bind(library, "cuDeviceGetAttribute", &api.deviceAttribute),
		dynlib.Bind(library, "cuDeviceGetP2PAttribute", &api.peerAttribute),
		dynlib.Bind(library, "cuDevicePrimaryCtxRetain", &api.retainContext),
		dynlib.Bind(library, "cuDevicePrimaryCtxRelease_v2", &api.releaseContext),
		dynlib.Bind(library, "cuCtxSetCurrent", &api.setContext),
		dynlib.Bind(library, "cuMemGetInfo_v2", &api.memoryInfo),
		dynlib.Bind(library, "cuMemAlloc_v2", &api.allocate),
		dynlib.Bind(library, "cuMemFree_v2", &api.free),
		dynlib.Bind(library, "cuMemHostRegister_v2", &api.register),
		dynlib.Bind(library, "cuMemHostUnregister", &api.unregister),
		dynlib.Bind(library, "cuMemHostGetDevicePointer_v2", &api.mappedAddress),
		dynlib.Bind(library, "cuPointerGetAttributes", &api.queryPointer),
		dynlib.Bind(library, "cuMemcpyDtoH_v2", &api.copyToHost),
		dynlib.Bind(library, "cuMemcpyHtoD_v2", &api.copyToDevice),
		dynlib.Bind(library, "cuMemcpyDtoDAsync_v2", &api.copyOnDevice),
		dynlib.Bind(library, "cuStreamSynchronize", &api.awaitStream),
		dynlib.Bind(library, "cuIpcGetMemHandle", &api.exportMemory),
		dynlib.Bind(library, "cuIpcOpenMemHandle_v2", &api.importMemory),
		dynlib.Bind(library, "cuIpcCloseMemHandle", &api.unimportMemory),
		dynlib.Bind(library, "cuModuleLoadDataEx", &api.loadModule),
		dynlib.Bind(library, "cuModuleUnload", &api.unloadModule),
		dynlib.Bind(library, "cuModuleGetFunction", &api.function),
		dynlib.Bind(library, "cuFuncGetAttribute", &api.functionProperty),
		dynlib.Bind(library, "cuLaunchCooperativeKernel", &api.launch),
		dynlib.Bind(library, "cuStreamCreate", &api.createStream),
		dynlib.Bind(library, "cuStreamDestroy_v2", &api.destroyStream),
		dynlib.Bind(library, "cuStreamQuery", &api.queryStream),
		dynlib.Bind(library, "cuEventCreate", &api.createEvent),
		dynlib.Bind(library, "cuEventDestroy_v2", &api.destroyEvent),
		dynlib.Bind(library, "cuEventRecord", &api.recordEvent),
		dynlib.Bind(library, "cuEventElapsedTime", &api.elapsed))
	if err != nil {
		return err
	}
	sys.Shielded(func() { err = check("cuInit", api.init(0)) })
	return err
})

func check(call string, code result) error {
	if code == 0 {
		return nil
	}
	var text *byte
	api.errorString(code, &text)
	return fmt.Errorf("%s: %s (CUDA error %d)", call, unix.BytePtrToString(text), code)
}

// Device is a GPU that this process may use.
type Device struct {
	Ordinal         int
	Name, UUID, PCI string
	CUDA            string // the newest version that the driver supports
	handle          int32
}

// Devices lists the GPUs, of which there is at least one. The driver has applied CUDA_VISIBLE_DEVICES.
func Devices() ([]Device, error) {
	if err := start(); err != nil {
		return nil, err
	}
	var count, version int32
	if err := errors.Join(check("cuDeviceGetCount", api.deviceCount(&count)), check("cuDriverGetVersion", api.version(&version))); err != nil {
		return nil, err
	}
	if count == 0 {
		return nil, errors.New("the driver shows no GPU; check CUDA_VISIBLE_DEVICES")
	}
	if version < 12000 {
		return nil, fmt.Errorf("the driver supports CUDA %d.%d, and 12.0 is needed", version/1000, version%1000/10)
	}
	devices := make([]Device, count)
	for ordinal := range devices {
		var name, pci [256]byte
		var id [16]byte
		d := &devices[ordinal]
		err := errors.Join(check("cuDeviceGet", api.device(&d.handle, int32(ordinal))),
			check("cuDeviceGetName", api.deviceName(&name[0], int32(len(name)), d.handle)),
			check("cuDeviceGetUuid", api.deviceUUID(&id, d.handle)),
			check("cuDeviceGetPCIBusId", api.devicePCI(&pci[0], int32(len(pci)), d.handle)))
		if err != nil {
			return nil, err
		}
		d.Ordinal, d.Name, d.PCI = ordinal, unix.ByteSliceToString(name[:]), unix.ByteSliceToString(pci[:])
		d.UUID = fmt.Sprintf("GPU-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
		d.CUDA = fmt.Sprintf("%d.%d", version/1000, version%1000/10)
	}
	return devices, nil
}

// ClockKHz is the peak rate of the GPU's cycle counter.
func (d Device) ClockKHz() (int, error) {
	const clockRate = 13
	return d.attribute(clockRate)
}

// Multiprocessors is how many blocks, of any kernel, are sure to run at once.
func (d Device) Multiprocessors() (int, error) {
	const multiprocessorCount = 16
	return d.attribute(multiprocessorCount)
}

// ComputeMajor is the first number of the compute capability.
func (d Device) ComputeMajor() (int, error) {
	const computeCapabilityMajor = 75
	return d.attribute(computeCapabilityMajor)
}

// HasHostAtomics reports whether the GPU's atomic operations hold in pinned host memory.
func (d Device) HasHostAtomics() (bool, error) {
	const hostNativeAtomicSupported = 86
	supported, err := d.attribute(hostNativeAtomicSupported)
	return supported != 0, err
}

// HasPeerAtomics reports whether they hold in another GPU's memory.
func (d Device) HasPeerAtomics(peer Device) (bool, error) {
	const nativeAtomicSupported = 3
	var supported int32
	err := check("cuDeviceGetP2PAttribute", api.peerAttribute(&supported, nativeAtomicSupported, d.handle, peer.handle))
	return supported != 0, err
}

func (d Device) attribute(number int32) (int, error) {
	var value int32
	err := check("cuDeviceGetAttribute", api.deviceAttribute(&value, number, d.handle))
	return int(value), err
}
