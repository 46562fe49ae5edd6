//go:build cgo

package verbs

// #cgo LDFLAGS: -ldl
// #include "library.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"github.com/ginbench/ginbench/internal/sys/dynlib"
	"github.com/ginbench/ginbench/internal/sys/ncclconf"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

var load = sync.OnceValue(func() error {
	library, err := dynlib.Open(dynlib.Choices("GINBENCH_VERBS_LIBRARY", "libibverbs.so.1", "")...)
	if err != nil {
		return fmt.Errorf("%w; install rdma-core (libibverbs1 and ibverbs-providers, or libibverbs), or name the library in GINBENCH_VERBS_LIBRARY", err)
	}
	if missing := C.verbs_bind(C.uintptr_t(library.Handle)); missing != nil {
		return fmt.Errorf("%s lacks %s", library.Name, C.GoString(missing))
	}
	return nil
})

// failed is the error of a call that has failed with errno.
func failed(call string, errno error) error {
	outOfMemory := errors.Is(errno, syscall.ENOMEM) || errors.Is(errno, syscall.EPERM) // the latter at a limit of 0
	return &nic.Failure{Peer: -1, Text: fmt.Sprintf("%s: %v", call, errno), OutOfMemory: outOfMemory}
}

// check takes the result of a call that returns 0 or an errno.
func check(call string, result C.int) error {
	if result == 0 {
		return nil
	}
	return failed(call, syscall.Errno(result))
}

// device is an open port of a NIC.
type device struct {
	port       *topology.Port
	context    *C.struct_ibv_context
	limits     C.struct_ibv_device_attr
	attributes C.struct_ibv_port_attr
}

// withDevices lists those that the library has a provider for, by name.
func withDevices(use func(map[string]*C.struct_ibv_device)) {
	var count C.int
	list := C.ibv_get_device_list(&count)
	devices := map[string]*C.struct_ibv_device{}
	if list != nil {
		defer C.ibv_free_device_list(list)
		for _, d := range unsafe.Slice(list, count) {
			devices[C.GoString(&d.name[0])] = d
		}
	}
	use(devices)
}

// offered lists the ports that the library can drive. It fails unless one of them is active.
func offered(host *topology.Host) (names []string, err error) {
	if err := load(); err != nil {
		return nil, err
	}
	var active, usable []string
	withDevices(func(devices map[string]*C.struct_ibv_device) {
		for _, p := range host.Ports() {
			if p.LinkLayer != "" && !p.Down() {
				active = append(active, p.Name())
			}
			// iWARP has an Ethernet link too, but connects only through rdma_cm.
			if d := devices[p.NIC.Name]; d != nil && d.transport_type == C.IBV_TRANSPORT_IB && p.LinkLayer != "" {
				names = append(names, p.Name())
				if !p.Down() {
					usable = append(usable, p.Name())
				}
			}
		}
	})
	files, _ := filepath.Glob("/dev/infiniband/uverbs*")
	switch {
	case len(usable) > 0:
		return names, nil
	case len(active) == 0:
		return nil, errors.New("no InfiniBand or RoCE port is active")
	case len(files) == 0:
		return nil, errors.New("there is no /dev/infiniband/uverbs*; load the module ib_uverbs, or pass /dev/infiniband to the container")
	}
	return nil, fmt.Errorf("libibverbs cannot drive %s as InfiniBand or RoCE; install its provider (ibverbs-providers), and see whether ibv_devices lists it", strings.Join(active, ", "))
}

func openDevice(port *topology.Port) (*device, error) {
	d := &device{port: port}
	errno := error(syscall.ENODEV)
	withDevices(func(devices map[string]*C.struct_ibv_device) {
		if listed := devices[port.NIC.Name]; listed != nil {
			d.context, errno = C.ibv_open_device(listed)
		}
	})
	if d.context == nil {
		return nil, fmt.Errorf("%s cannot be opened (%w); check the permissions of /dev/infiniband, and that the job or container may use the device", port.NIC.Name, errno)
	}
	var limits C.struct_ibv_device_attr
	err := check("ibv_query_device", C.ibv_query_device(d.context, &limits))
	d.limits = limits
	if err == nil {
		d.attributes, err = d.queryPort()
	}
	if err == nil && limits.atomic_cap == C.IBV_ATOMIC_NONE {
		err = fmt.Errorf("%s has no atomic operations, which signals need; --transport ucx can do them in software", port.NIC.Name)
	}
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *device) queryPort() (attributes C.struct_ibv_port_attr, err error) {
	err = check("ibv_query_port", C.ibv_query_port(d.context, C.uint8_t(d.port.Number), &attributes))
	return attributes, err
}

func (d *device) close() { C.ibv_close_device(d.context) }

func (d *device) routeBy(config ncclconf.Config, asked results.RDMA) (nic.Route, error) {
	return nic.NewRoute(config, d.port, d.attributes.flags&C.IBV_QPF_GRH_REQUIRED != 0, asked)
}

// mtu takes the flag, if there is one.
func (d *device) mtu(asked *int) (int, error) {
	active := 256 << (d.attributes.active_mtu - C.IBV_MTU_256)
	if asked != nil && *asked > active {
		return 0, fmt.Errorf("--mtu %d is above the active MTU of %s, which is %d; on RoCE that follows the MTU of the port's interface", *asked, d.port.Name(), active)
	}
	return *cmp.Or(asked, &active), nil
}

// onActivePorts calls visit for each port that jobs may take and that opens. It fails if there is none.
func onActivePorts(host *topology.Host, visit func(*device)) error {
	names, err := offered(host)
	if err != nil {
		return err
	}
	var first error
	opened := false
	for _, port := range host.Ports() {
		if port.Down() || !slices.Contains(names, port.Name()) {
			continue
		}
		d, err := openDevice(port)
		first = cmp.Or(first, err)
		if err == nil {
			opened = true
			visit(d)
			d.close()
		}
	}
	if opened {
		return nil
	}
	return first
}
