package ginready

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/ebitengine/purego"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/dynlib"
)

// Machine is all that sysfs does not show.
type Machine struct {
	Kernel string
	NCCL   string // the version that the loader finds
	NoNCCL error
	GPUs   []GPU
	NoGPUs error // why the driver gave none, or would not describe one

	DriverOptions string // /proc/driver/nvidia/params, or empty if that cannot be read
	VerbsDevices  bool   // /dev/infiniband has one that can be opened

	// Lacks loads a library, and returns those of the symbols that neither it nor the libraries below it have.
	Lacks func(library string, symbols ...string) ([]string, error)
	// Libfabric gives the version that a library is linked to.
	Libfabric func(library string) (major, minor int, err error)
}

// GPU is what the CUDA driver says of one.
type GPU struct {
	PCI                                string
	ComputeMajor                       int
	VirtualMemory, VirtualRDMA, DMABuf bool
	Unreachable                        []string // the GPUs whose memory it cannot map
}

// ThisMachine leaves NCCL and the GPUs to the caller.
func ThisMachine() *Machine {
	options, _ := os.ReadFile("/proc/driver/nvidia/params")
	return &Machine{Kernel: sys.KernelRelease(), DriverOptions: string(options), VerbsDevices: canOpenAny("/dev/infiniband/uverbs*"), Lacks: lacks, Libfabric: libfabric}
}

// canOpenAny does as libibverbs will. A device that is there may still be refused, by its mode or by a cgroup.
func canOpenAny(pattern string) bool {
	devices, _ := filepath.Glob(pattern)
	return slices.ContainsFunc(devices, func(device string) bool {
		file, err := os.OpenFile(device, os.O_RDWR, 0)
		return err == nil && file.Close() == nil
	})
}

func open(name string) (library dynlib.Library, err error) {
	sys.Shielded(func() { library, err = dynlib.Open(name) })
	return library, err
}

func lacks(name string, symbols ...string) (missing []string, err error) {
	library, err := open(name)
	if err != nil {
		return nil, err
	}
	for _, symbol := range symbols {
		if _, err := purego.Dlsym(library.Handle, symbol); err != nil {
			missing = append(missing, symbol)
		}
	}
	return missing, nil
}

func libfabric(name string) (major, minor int, err error) {
	var version func() uint32
	library, err := open(name)
	if err == nil {
		err = dynlib.Bind(library, "fi_version", &version)
	}
	if err != nil {
		return 0, 0, err
	}
	return int(version() >> 16), int(version() & 0xffff), nil
}
