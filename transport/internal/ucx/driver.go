//go:build ucx && cgo

package ucx

// #cgo LDFLAGS: -ldl
// #include <stdlib.h>
// #include "ucx.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/dynlib"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

// prefix is where make found the headers, if that was not on the compiler's path.
var prefix string

// load returns the library's name and version.
var load = sync.OnceValues(func() (version string, err error) {
	dynlib.SetDefault("UCX_LOG_FILE", "stderr")     // and not among the results
	dynlib.SetDefault("UCX_MM_ERROR_HANDLING", "y") // or peer-failure mode rules out shared memory
	dynlib.SetDefault("UCX_WARN_UNUSED_ENV_VARS", "n")
	var library dynlib.Library
	sys.Shielded(func() { library, err = dynlib.Open(dynlib.Choices("GINBENCH_UCX_LIBRARY", "libucp.so.0", prefix)...) })
	if err != nil {
		return "", fmt.Errorf("%w; install UCX (libucx0 or ucx), or name its libucp in GINBENCH_UCX_LIBRARY", err)
	}
	if missing := C.ucx_bind(C.uintptr_t(library.Handle)); missing != nil {
		return "", fmt.Errorf("%s lacks %s; UCX 1.10 or newer is needed", library.Name, C.GoString(missing))
	}
	return "ucx " + C.GoString(C.ucx_version()), nil
})

type driver struct {
	job     fabric.Job
	version string
	context C.ucp_context_h
	ports   []*port
	// resources are all the transports that UCX may use here.
	resources []string
	path      path
	messages  bool // signals may be active messages
}

func failureOf(failure *C.struct_nic_failure) error { return nic.FailureAt(unsafe.Pointer(failure)) }

func start(peers int, devices string, messages bool) (d *driver, err error) {
	d = &driver{messages: messages}
	if d.version, err = load(); err != nil {
		return nil, err
	}
	var failure C.struct_nic_failure
	list := C.CString(devices)
	defer C.free(unsafe.Pointer(list))
	sys.Shielded(func() { d.context = C.ucx_start(C.int(peers), list, C.bool(messages), &failure) })
	if d.context == nil {
		return nil, fmt.Errorf("%w; check UCX_TLS and UCX_NET_DEVICES against ucx_info -d", failureOf(&failure))
	}
	text := C.ucx_describe(d.context)
	defer C.free(unsafe.Pointer(text))
	d.resources = named(nil, resourceLine, text)
	return d, nil
}

// startOnChosenNIC first starts on all devices, since sysfs also shows those that a container may not open.
func startOnChosenNIC(peers int, choice nic.Choice) (*driver, error) {
	starting.Lock()
	defer starting.Unlock()
	if err := cmp.Or(export(nil), checkOwnGIDIndex(choice)); err != nil {
		return nil, err
	}
	all := "" // that UCX_NET_DEVICES and ucx.conf allow
	if choice.Named != "" {
		all = "all"
	}
	d, err := start(peers, all, false)
	if err != nil {
		return nil, err
	}
	offered := slices.Concat(portsOf(d.resources, overVerbs), portsOf(d.resources, overTCP))
	device, err := choice.Among(offered, os.Getenv("UCX_NET_DEVICES") != "")
	if err != nil {
		return d, err
	}
	chosen, err := pathThrough(device, choice, int(C.ucx_minor()))
	// Only TCP has a use for active messages, which could give an RDMA NIC's endpoints more lanes than a fence orders.
	messages := portsOf(d.resources, overTCP) != nil && portsOf(d.resources, overVerbs) == nil
	if err != nil || device == "" && !messages {
		return d, err
	}
	_ = d.Close() // which cannot fail
	if err := export(chosen.settings); err != nil {
		return nil, err
	}
	if d, err = start(peers, device, messages); err == nil {
		d.path = chosen
	}
	return d, err
}

// portsOf gives mlx5_0:1 for rc_mlx5/mlx5_0:1.
func portsOf(transports []string, wanted *regexp.Regexp) (ports []string) {
	for _, name := range transports {
		if _, port, _ := strings.Cut(name, "/"); wanted.MatchString(name) && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}

// nics lists the devices that UCX may send through. It takes TCP only if it has no other.
func (d *driver) nics() string {
	interfaces := portsOf(d.resources, overTCP)
	if d.job != nil && d.job.Host(0) != d.job.Host(d.job.Size()-1) {
		interfaces = slices.DeleteFunc(interfaces, func(name string) bool { return name == "lo" })
	}
	return cmp.Or(strings.Join(portsOf(d.resources, overVerbs), ","), strings.Join(interfaces, ","))
}

// Open is collective.
func Open(job fabric.Job, choice nic.Choice) (fabric.Network, error) {
	d, err := startOnChosenNIC(job.Size(), choice)
	if _, err = fabric.Agree(job.AllGather, nil, err); err != nil {
		if d != nil {
			_ = d.Close()
		}
		return nil, err
	}
	d.job = job
	return nic.NewDomain(job, d), nil
}

var (
	resourceLine = regexp.MustCompile(`(?m)resource .* (\w+/\S+)\s*$`)
	laneLine     = regexp.MustCompile(` lane\[\d+\]: +\d+:(\w+/\S+?)(?:\.\d+)? `)
	overRDMA     = regexp.MustCompile(`^(rc|dc|srd)`)
	overVerbs    = regexp.MustCompile(`^(rc|dc|srd|ud)`)
	overEFA      = regexp.MustCompile(`^srd`)
	overTCP      = regexp.MustCompile(`^tcp/`)
)

// named collects transports, such as "rc_mlx5/mlx5_0:1", from what UCP prints.
func named(names []string, pattern *regexp.Regexp, text *C.char) []string {
	for _, match := range pattern.FindAllStringSubmatch(C.GoString(text), -1) {
		if !slices.Contains(names, match[1]) {
			names = append(names, match[1])
		}
	}
	return names
}

// Probe lists the transports that UCX has here. With needRDMA it fails unless one is on an RDMA NIC.
func Probe(needRDMA bool) (string, error) {
	d, err := start(1, "", false)
	if err != nil {
		return "", err
	}
	if needRDMA && !slices.ContainsFunc(d.resources, overRDMA.MatchString) {
		err = nic.ExplainAbsence(errors.New("UCX has no RDMA transport here"))
	}
	return d.version + ": " + strings.Join(d.resources, ", "), errors.Join(err, d.Close())
}

// lanes names the transports of the endpoints made so far, and says whether a fence serves them all.
func (d *driver) lanes() (names []string, fenced bool) {
	fenced = true
	for _, p := range d.ports {
		for peer := 0; p.handle != nil && peer < d.job.Size(); peer++ {
			if description := C.ucx_describe_peer(p.handle, C.int(peer)); description != nil && peer != d.job.Rank() {
				names, fenced = named(names, laneLine, description), fenced && bool(C.ucx_is_fenced(p.handle, C.int(peer)))
			}
		}
	}
	return names, fenced
}

func (d *driver) Traits() fabric.Traits {
	names, fenced := d.lanes()
	if len(names) > 0 && fenced {
		names = append(names, "fenced")
	} else if len(names) > 0 {
		names = append(names, "flushed for order")
	}
	return fabric.Traits{Name: "ucx", Library: d.version, NIC: d.nics(), Provider: strings.Join(names, ", "), Unbatched: true,
		RDMA: d.path.inEffect, Warnings: d.path.warnings, Reorders: d.path.striped || slices.ContainsFunc(d.resources, overEFA.MatchString)}
}

// lockedBytes is what UCX pins for a worker on each NIC that it may use.
const lockedBytes = 57 << 20

func (d *driver) Rules() nic.Rules {
	nics := portsOf(d.resources, overVerbs)
	return nic.Rules{Ordering: nic.Probed, MaxBytes: math.MaxInt, LockedBytes: int64(len(nics)) * lockedBytes}
}

func (d *driver) Close() error {
	if !slices.ContainsFunc(d.ports, func(p *port) bool { return p.abandoned }) {
		C.ucx_stop(d.context)
	}
	return nil
}

type memory struct {
	context C.ucp_context_h
	mapping C.struct_ucx_memory
	failure C.struct_nic_failure
}

// Allocate leaves it to UCX, whose shared-memory transports can map only what it allocated.
func (d *driver) Allocate(size int) (nic.Memory, error) {
	if err := sys.CheckMemory(int64(size)); err != nil {
		return nil, err
	}
	m, err := d.mapMemory(nil, max(size, os.Getpagesize()), fabric.OnHost, false)
	if err != nil {
		return nil, err
	}
	m.mapping.bytes = C.size_t(size)
	clear(m.Bytes())
	return m, nil
}

func (d *driver) Register(bytes []byte, ordinal int) (nic.Memory, error) {
	m, err := d.mapMemory(unsafe.Pointer(unsafe.SliceData(bytes)), len(bytes), ordinal, false)
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (d *driver) mapMemory(address unsafe.Pointer, size, ordinal int, lazily bool) (*memory, error) {
	m := &memory{context: d.context}
	if C.ucx_map(d.context, address, C.size_t(size), C.int(min(ordinal+1, 1)), C.bool(lazily), &m.mapping, &m.failure) < 0 {
		return nil, errors.Join(failureOf(&m.failure), m.Close())
	}
	return m, nil
}

func (m *memory) Bytes() []byte { return unsafe.Slice((*byte)(m.mapping.address), m.mapping.bytes) }

func (m *memory) Close() error {
	if C.ucx_unmap(m.context, &m.mapping, &m.failure) < 0 {
		return fmt.Errorf("ucx: %w", failureOf(&m.failure))
	}
	return nil
}
