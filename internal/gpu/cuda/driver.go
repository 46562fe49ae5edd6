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
	"github.com/ginbench/ginbench/internal/sys/symbols"
)

// Address is an address as a kernel sees it.
type Address uint64

type (
	result = int32
	handle = uintptr
)

// The names are those that cuda.h maps the API to, since the unsuffixed ones take 32-bit sizes.
var api struct {
	init             func(flags uint32) result                                                                                                    `c:"cuInit"`
	errorString      func(code result, text **byte) result                                                                                        `c:"cuGetErrorString"`
	version          func(version *int32) result                                                                                                  `c:"cuDriverGetVersion"`
	deviceCount      func(count *int32) result                                                                                                    `c:"cuDeviceGetCount"`
	device           func(device *int32, ordinal int32) result                                                                                    `c:"cuDeviceGet"`
	deviceName       func(name *byte, room, device int32) result                                                                                  `c:"cuDeviceGetName"`
	deviceUUID       func(uuid *[16]byte, device int32) result                                                                                    `c:"cuDeviceGetUuid_v2"`
	devicePCI        func(address *byte, room, device int32) result                                                                               `c:"cuDeviceGetPCIBusId"`
	deviceAttribute  func(value *int32, attribute, device int32) result                                                                           `c:"cuDeviceGetAttribute"`
	peerAttribute    func(value *int32, attribute, from, to int32) result                                                                         `c:"cuDeviceGetP2PAttribute"`
	retainContext    func(context *handle, device int32) result                                                                                   `c:"cuDevicePrimaryCtxRetain"`
	releaseContext   func(device int32) result                                                                                                    `c:"cuDevicePrimaryCtxRelease_v2"`
	setContext       func(context handle) result                                                                                                  `c:"cuCtxSetCurrent"`
	memoryInfo       func(free, total *uint64) result                                                                                             `c:"cuMemGetInfo_v2"`
	allocate         func(address *Address, bytes uint64) result                                                                                  `c:"cuMemAlloc_v2"`
	free             func(address Address) result                                                                                                 `c:"cuMemFree_v2"`
	register         func(memory unsafe.Pointer, bytes uint64, flags uint32) result                                                               `c:"cuMemHostRegister_v2"`
	unregister       func(memory unsafe.Pointer) result                                                                                           `c:"cuMemHostUnregister"`
	mappedAddress    func(address *Address, memory unsafe.Pointer, flags uint32) result                                                           `c:"cuMemHostGetDevicePointer_v2"`
	queryPointer     func(count uint32, names *int32, values *unsafe.Pointer, address Address) result                                             `c:"cuPointerGetAttributes"`
	copyToHost       func(to unsafe.Pointer, from Address, bytes uint64) result                                                                   `c:"cuMemcpyDtoH_v2"`
	copyToDevice     func(to Address, from unsafe.Pointer, bytes uint64) result                                                                   `c:"cuMemcpyHtoD_v2"`
	copyOnDevice     func(to, from Address, bytes uint64, stream handle) result                                                                   `c:"cuMemcpyDtoDAsync_v2"`
	awaitStream      func(stream handle) result                                                                                                   `c:"cuStreamSynchronize"`
	exportMemory     func(handle *IPCHandle, address Address) result                                                                              `c:"cuIpcGetMemHandle"`
	importMemory     func(address *Address, handle ipcWords, flags uint32) result                                                                 `c:"cuIpcOpenMemHandle_v2"`
	unimportMemory   func(address Address) result                                                                                                 `c:"cuIpcCloseMemHandle"`
	loadModule       func(module *handle, image *byte, options uint32, names *int32, values *uintptr) result                                      `c:"cuModuleLoadDataEx"`
	unloadModule     func(module handle) result                                                                                                   `c:"cuModuleUnload"`
	function         func(function *handle, module handle, name string) result                                                                    `c:"cuModuleGetFunction"`
	functionProperty func(value *int32, attribute int32, function handle) result                                                                  `c:"cuFuncGetAttribute"`
	launch           func(function handle, x, y, z, threadsX, threadsY, threadsZ, shared uint32, stream handle, arguments *unsafe.Pointer) result `c:"cuLaunchCooperativeKernel"`
	createStream     func(stream *handle, flags uint32) result                                                                                    `c:"cuStreamCreate"`
	destroyStream    func(stream handle) result                                                                                                   `c:"cuStreamDestroy_v2"`
	queryStream      func(stream handle) result                                                                                                   `c:"cuStreamQuery"`
	createEvent      func(event *handle, flags uint32) result                                                                                     `c:"cuEventCreate"`
	destroyEvent     func(event handle) result                                                                                                    `c:"cuEventDestroy_v2"`
	recordEvent      func(event, stream handle) result                                                                                            `c:"cuEventRecord"`
	elapsed          func(milliseconds *float32, start, end handle) result                                                                        `c:"cuEventElapsedTime"`
}

var start = sync.OnceValue(func() (err error) {
	var library dynlib.Library
	sys.Shielded(func() { library, err = dynlib.Open("libcuda.so.1") })
	if err != nil {
		return fmt.Errorf("no NVIDIA driver: %w", err)
	}
	if err := symbols.Bind(library, &api); err != nil {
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

// CanMap reports whether the GPU can map another's memory.
func (d Device) CanMap(peer Device) (bool, error) {
	const accessSupported = 2
	var supported int32
	err := check("cuDeviceGetP2PAttribute", api.peerAttribute(&supported, accessSupported, d.handle, peer.handle))
	return supported != 0, err
}

// Ability is an attribute of a GPU that is yes or no.
type Ability int32

// The abilities that NCCL's GIN asks for.
const (
	VirtualMemory Ability = 102
	VirtualRDMA   Ability = 110 // GPUDirect RDMA to that memory
	DMABuf        Ability = 124
)

// Has reports whether the GPU and its driver have an ability.
func (d Device) Has(a Ability) (bool, error) {
	supported, err := d.attribute(int32(a))
	return supported != 0, err
}

func (d Device) attribute(number int32) (int, error) {
	var value int32
	err := check("cuDeviceGetAttribute", api.deviceAttribute(&value, number, d.handle))
	return int(value), err
}
