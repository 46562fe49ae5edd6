package memdomain

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Attributes describes the allocation around an address.
type Attributes struct {
	Kind   Kind
	Base   uintptr
	Bytes  int
	Device int // a CUDA ordinal, or fabric.OnHost
	// Foreign memory is not the domain's. Its range is CUDA's allocation or the kernel's mapping, which may hold more.
	Foreign bool
}

// Query takes any address. Of one that the domain has not allocated it asks CUDA, if it has a GPU, and then the kernel.
func (d *Domain) Query(address uintptr) (attributes Attributes, err error) {
	if own, found := d.queryOwn(address); found {
		return own, nil
	}
	attributes, err = d.queryForeign(address)
	if err != nil {
		return Attributes{}, fmt.Errorf("query %#x: %w", address, err)
	}
	return attributes, nil
}

func (d *Domain) queryOwn(address uintptr) (Attributes, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	a := d.holding(address)
	if a == nil {
		return Attributes{}, false
	}
	attributes := Attributes{Kind: a.kind, Base: a.base(), Bytes: len(a.Bytes), Device: a.Device}
	if a.kind == Pinned {
		attributes.Device = d.gpu.Device.Ordinal
	}
	return attributes, true
}

func (d *Domain) queryForeign(address uintptr) (Attributes, error) {
	if d.gpu != nil && address != 0 {
		if found, err := d.gpu.Query(gpu.Address(address)); !errors.Is(err, gpu.ErrNotMapped) {
			attributes := Attributes{Kind: Device, Base: uintptr(found.Base), Bytes: found.Bytes, Device: found.Ordinal, Foreign: true}
			if found.Pinned {
				attributes.Kind = Pinned
			}
			return attributes, err
		}
	}
	mappings, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		return Attributes{}, err
	}
	return findMapping(string(mappings), address)
}

// findMapping reads the text of smaps. A range that cannot be read is only reserved, as CUDA's are.
func findMapping(mappings string, address uintptr) (Attributes, error) {
	var start, end uintptr
	var access string
	for line := range strings.Lines(mappings) {
		name, value, _ := strings.Cut(line, " ")
		if !strings.HasSuffix(name, ":") {
			if _, err := fmt.Sscanf(line, "%x-%x %s", &start, &end, &access); err != nil {
				return Attributes{}, fmt.Errorf("smaps has the line %q: %w", line, err)
			}
		} else if name == "VmFlags:" && start <= address && address < end && access[0] == 'r' {
			found := Attributes{Kind: Host, Base: start, Bytes: int(end - start), Device: fabric.OnHost, Foreign: true}
			if slices.Contains(strings.Fields(value), "ht") {
				found.Kind = Huge
			}
			return found, nil
		}
	}
	return Attributes{}, ErrUnknown
}
