package topology

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Device is a PCI function: a GPU, a NIC, or a port of a switch or of the CPU above one.
type Device struct {
	Address string  // such as 0000:1b:00.0
	Dir     string  // its folder
	Parent  *Device // the bridge above it, or nil at the top
	Class   int     // with subclass and interface, such as 0x030200. It, Vendor and Model are 0 if unknown
	Vendor  int
	Model   int
	Driver  string
	NUMA    int // -1 if unknown

	hostBridge string   // such as pci0000:00
	switches   []string // that it is behind, from the top
}

// Link is the state of a PCIe link. What is unknown is 0.
type Link struct {
	Width int
	GTs   float64 // gigatransfers a second, on each lane
}

// Gbps is what the link carries each way after its line code: 8b/10b, 128b/130b, or from 64 GT/s flits of 256 bytes.
func (l Link) Gbps() float64 {
	code := 128.0 / 130
	if l.GTs < 8 {
		code = 0.8
	} else if l.GTs >= 64 {
		code = 242.0 / 256
	}
	return float64(l.Width) * l.GTs * code
}

// Link reads what the device's link has trained to, and the most that this end can do.
func (d *Device) Link() (current, most Link) {
	read := func(prefix string) Link {
		width := integer(0, d.Dir, prefix+"_link_width")
		if width < 0 || width > 32 { // 63 or 255 from a device that does not answer
			width = 0
		}
		return Link{width, quantity(Text(d.Dir, prefix+"_link_speed"))}
	}
	return read("current"), read("max")
}

var pciAddress = regexp.MustCompile(`^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)

// canonical spells an address as the kernel does. CUDA and NVML write capitals, and NVML a longer domain.
func canonical(address string) string {
	address = strings.ToLower(strings.TrimSpace(address))
	for len(address) > len("0000:00:00.0") && address[0] == '0' {
		address = address[1:]
	}
	return address
}

// Device returns the function at a PCI address, or nil.
func (h *Host) Device(address string) *Device {
	address = canonical(address)
	if !pciAddress.MatchString(address) {
		return nil
	}
	if known := h.devices[address]; known != nil {
		return known
	}
	return h.behind(filepath.Join(h.Root, "bus/pci/devices", address))
}

// Physical is the function that owns a virtual one's link, or else the device itself.
func (h *Host) Physical(d *Device) *Device {
	if d == nil {
		return nil
	}
	target, _ := os.Readlink(filepath.Join(d.Dir, "physfn"))
	return cmp.Or(h.Device(filepath.Base(target)), d)
}

// behind follows a link to the PCI function that it leads to, or into, as a virtio NIC's does.
func (h *Host) behind(link string) *Device {
	dir, err := filepath.EvalSymlinks(link)
	if err != nil {
		return nil
	}
	if !pciAddress.MatchString(filepath.Base(dir)) {
		dir = filepath.Dir(dir)
	}
	return h.deviceAt(dir)
}

func (h *Host) deviceAt(dir string) *Device {
	address := filepath.Base(dir)
	if known := h.devices[address]; known != nil || !pciAddress.MatchString(address) {
		return known
	}
	d := &Device{Address: address, Dir: dir, Parent: h.deviceAt(filepath.Dir(dir)), Class: integer(0, dir, "class"),
		Vendor: integer(0, dir, "vendor"), Model: integer(0, dir, "device"), NUMA: max(-1, integer(-1, dir, "numa_node"))}
	if driver, err := os.Readlink(filepath.Join(dir, "driver")); err == nil {
		d.Driver = filepath.Base(driver)
	}
	if d.Parent != nil {
		d.hostBridge = d.Parent.hostBridge
		// A switch is two bridges: the port that a device is on, and above that the one that all its ports share.
		if upstream := d.Parent.Parent; upstream != nil {
			d.switches = append(slices.Clone(upstream.switches), upstream.Address)
		}
	} else if top := filepath.Base(filepath.Dir(dir)); strings.HasPrefix(top, "pci") {
		d.hostBridge = top
	}
	h.reposition(d)
	h.devices[address] = d
	return d
}

// The makers of GPUs.
const (
	NVIDIA = 0x10de
	AMD    = 0x1002
)

// InfiniBandCard gives the PCI address of one, whether or not it has a driver, or else nothing.
func (h *Host) InfiniBandCard() string { return h.find(0x0207, 0) }

// HasNVSwitch reports whether one is on the PCI bus, as they are up to Hopper.
func (h *Host) HasNVSwitch() bool { return h.find(0x0680, NVIDIA) != "" }

// find gives the first device of a class and subclass, from one maker or with 0 from any.
func (h *Host) find(class, vendor int) string {
	folder := filepath.Join(h.Root, "bus/pci/devices")
	for _, address := range h.list(folder) {
		if integer(0, folder, address, "class")>>8 == class && (vendor == 0 || integer(0, folder, address, "vendor") == vendor) {
			return address
		}
	}
	return ""
}

// readGPUs goes by maker too, since a server's management controller is also a display.
func (h *Host) readGPUs() {
	const display, headless, accelerator = 0x03, 0x0302, 0x12
	folder := filepath.Join(h.Root, "bus/pci/devices")
	for _, address := range h.list(folder) {
		if class := integer(0, folder, address, "class") >> 16; class != display && class != accelerator {
			continue
		}
		if d := h.Device(address); d != nil && (d.Vendor == NVIDIA || d.Vendor == AMD || d.Vendor == 0 && d.Class>>8 == headless) {
			h.GPUs = append(h.GPUs, d)
		}
	}
	slices.SortFunc(h.GPUs, func(a, b *Device) int { return strings.Compare(a.Address, b.Address) })
}
