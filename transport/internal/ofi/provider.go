//go:build ofi && cgo

package ofi

// #cgo LDFLAGS: -ldl
// #include "ofi.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/dynlib"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

// prefix is where make found the headers, if that was not on the compiler's path.
var prefix string

// load returns the library's name and version. ranks is 0 if the job's size is not known.
func load(ranks int) (version string, err error) {
	// rxm makes room in its completion queue for so many peers. The default can be more than a device has.
	// libfabric reads it once, when it is first asked for providers.
	if ranks > 0 {
		dynlib.SetDefault("FI_UNIVERSE_SIZE", strconv.Itoa(ranks+1)) // a connection to oneself has two ends
	}
	return loadOnce()
}

var loadOnce = sync.OnceValues(func() (version string, err error) {
	// A window is registered once, so the cache gains nothing, and it would not see Go unmap memory.
	dynlib.SetDefault("FI_MR_CACHE_MAX_COUNT", "0")
	// Before 2.1 cxi marks the last packet of a write, and so a signal, for PCIe relaxed ordering, whatever order it reports.
	if _, err := os.Stat("/sys/class/cxi"); err == nil {
		dynlib.SetDefault("FI_CXI_ENABLE_UNRESTRICTED_END_RO", "0")
	}
	dynlib.SetDefault("IPATH_NO_BACKTRACE", "1")
	var library dynlib.Library
	sys.Shielded(func() {
		library, err = dynlib.Open(dynlib.Choices("GINBENCH_OFI_LIBRARY", "libfabric.so.1", prefix)...)
	})
	if err != nil {
		return "", fmt.Errorf("%w; install libfabric (libfabric1 or libfabric), or name it in GINBENCH_OFI_LIBRARY", err)
	}
	if missing := C.ofi_bind(C.uintptr_t(library.Handle)); missing != nil {
		return "", fmt.Errorf("%s lacks %s", library.Name, C.GoString(missing))
	}
	return fmt.Sprintf("libfabric %d.%d", C.ofi_version()>>16, C.ofi_version()&0xffff), nil
})

// offer is one provider on one device, from a list that libfabric owns.
type offer struct{ info *C.struct_fi_info }

func (o offer) provider() string { return C.GoString(o.info.fabric_attr.prov_name) }
func (o offer) device() string   { return C.GoString(o.info.domain_attr.name) }

// nic is the kernel's name for the device. A domain's may end with its kind of endpoint.
func (o offer) nic() string {
	if o.core() == "shm" {
		return ""
	}
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(o.device(), "-rdm"), "-dgram"), "-xrc")
}

// core is the provider beneath any that is layered on it, as tcp is in "tcp;ofi_rxm".
func (o offer) core() string {
	core, _, _ := strings.Cut(o.provider(), ";")
	return core
}

// ip is the source address, for the providers that have one.
func (o offer) ip() (ip netip.Addr) {
	address := unsafe.Slice((*byte)(o.info.src_addr), o.info.src_addrlen)
	if o.info.addr_format == C.FI_SOCKADDR_IN && len(address) >= 8 {
		ip, _ = netip.AddrFromSlice(address[4:8])
	} else if o.info.addr_format == C.FI_SOCKADDR_IN6 && len(address) >= 24 {
		ip, _ = netip.AddrFromSlice(address[8:24])
	}
	return ip
}

func (o offer) routable() bool {
	return o.ip().IsValid() && (o.ip().Is4() || !o.ip().IsLinkLocalUnicast())
}

// catalog keeps the lists that offers point into.
type catalog struct {
	lists []*C.struct_fi_info
	caps  C.uint64_t // wanted of every offer
}

func (c *catalog) query(like offer, caps, order, opFlags C.uint64_t) (offers []offer) {
	var list *C.struct_fi_info
	sys.Shielded(func() { list = C.ofi_query(like.info, caps|c.caps, order, opFlags) })
	c.lists = append(c.lists, list)
	for info := list; info != nil; info = info.next {
		o := offer{info}
		if like.info == nil || o.provider() == like.provider() && o.device() == like.device() && o.ip() == like.ip() {
			offers = append(offers, o)
		}
	}
	return offers
}

func (c *catalog) close() {
	for _, list := range c.lists {
		C.ofi_free_list(list)
	}
	c.lists = nil
}

// preference puts RDMA first, and of the rest those that cross hosts and are best kept up.
var preference = slices.Concat(NativeRDMA, Verbs, []string{"tcp", "net", "sockets", "shm"})

// candidates lists what could serve, best provider first.
func (c *catalog) candidates(selection Selection) ([]offer, error) {
	order := preference
	if selection.DeviceMemory {
		c.caps = C.FI_HMEM
	}
	offers := c.query(offer{}, C.FI_ATOMIC, 0, 0)
	if len(selection.Only) > 0 {
		order = selection.Only
		offers = slices.DeleteFunc(offers, func(o offer) bool { return !slices.Contains(order, o.core()) })
	}
	if len(offers) == 0 {
		problem := "libfabric has no provider with reliable RMA and atomics here"
		if selection.DeviceMemory {
			problem += " that can register device memory (FI_HMEM)"
		}
		if chosen := os.Getenv("FI_PROVIDER"); chosen != "" {
			problem += " for FI_PROVIDER=" + chosen
		}
		return nil, nic.ExplainAbsence(errors.New(problem + "; fi_info -c 'FI_RMA|FI_ATOMIC' lists those that it has"))
	}
	// As unsigned, a provider that is not in the order comes last.
	slices.SortStableFunc(offers, func(a, b offer) int {
		return cmp.Compare(uint(slices.Index(order, a.core())), uint(slices.Index(order, b.core())))
	})
	return offers, nil
}

// Probe lists the providers that could serve.
func Probe(selection Selection) (string, error) {
	version, err := load(selection.Ranks)
	if err != nil {
		return "", err
	}
	var c catalog
	defer c.close()
	offers, err := c.candidates(selection)
	if err != nil {
		return "", err
	}
	var names []string
	for _, o := range offers {
		if !slices.Contains(names, o.provider()) {
			names = append(names, o.provider())
		}
	}
	return version + ": " + strings.Join(names, ", "), nil
}
