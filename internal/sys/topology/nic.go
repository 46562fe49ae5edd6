package topology

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// NIC is an RDMA device.
type NIC struct {
	Name     string // such as mlx5_0
	Dir      string
	PCI      *Device // nil for one made in software
	Firmware string
	Board    string // its maker's name for the model
	Ports    []*Port
	Owner    *NIC // if it is a virtual function of another of the host's NICs, whose link it shares
}

// Port is a port of a NIC. What is unknown is empty or 0.
type Port struct {
	NIC       *NIC
	Number    int
	Dir       string
	State     string  // such as ACTIVE, INIT or DOWN
	PhysState string  // such as LinkUp, Polling or Disabled
	LinkLayer string  // InfiniBand or Ethernet; EFA has neither
	Gbps      float64 // as the port gives it; see LineRate
	Interface string  // the network interface on it
	PlaneOf   *Port   // if it is one plane of another, as on a ConnectX-8

	lineRate float64
	members  int // of its bond
	planes   int // that are up
}

// Software reports whether the kernel does the NIC's work, as for Soft-RoCE.
func (nic *NIC) Software() bool { return exists(nic.Dir, "parent") }

// Members counts the links of a bond or the planes, of which one stream may use only one. InfiniBand spreads
// every stream over its planes.
func (p *Port) Members() int {
	if p.LinkLayer == "InfiniBand" {
		return 1
	}
	return max(1, p.members, p.planes)
}

// spare reports whether the port is a virtual function that adds nothing to its owner's.
func (p *Port) spare() bool { return p.NIC.Owner != nil && p.planes == 0 }

// Name is that of the NIC, with the port's number if it has several: mlx5_0, or mlx4_0:2.
func (p *Port) Name() string {
	if len(p.NIC.Ports) == 1 {
		return p.NIC.Name
	}
	return p.NIC.Name + ":" + strconv.Itoa(p.Number)
}

// Down reports whether the port is known to carry no traffic.
func (p *Port) Down() bool { return slices.Contains([]string{"DOWN", "INIT", "ARMED", "NOP"}, p.State) }

// Ports lists the ports of all NICs.
func (h *Host) Ports() (ports []*Port) {
	for _, nic := range h.NICs {
		ports = append(ports, nic.Ports...)
	}
	return ports
}

// Port finds mlx5_0:1, or for mlx5_0 its first port that is not down. It returns nil if there is none.
func (h *Host) Port(name string) (found *Port) {
	device, number, numbered := strings.Cut(name, ":")
	for _, p := range h.Ports() {
		if p.NIC.Name == device && (!numbered || number == strconv.Itoa(p.Number)) && (found == nil || found.Down() && !p.Down()) {
			found = p
		}
	}
	return found
}

// Named is like Port, but also takes the name of a port's interface, such as ib0.
func (h *Host) Named(name string) *Port {
	ports := h.Ports()
	if i := slices.IndexFunc(ports, func(p *Port) bool { return p.Interface == name }); i >= 0 && name != "" {
		return cmp.Or(h.Port(name), ports[i])
	}
	return h.Port(name)
}

func (h *Host) readNICs() {
	folder := filepath.Join(h.Root, "class/infiniband")
	for _, name := range h.list(folder) {
		dir := filepath.Join(folder, name)
		nic := &NIC{Name: name, Dir: dir, PCI: h.behind(filepath.Join(dir, "device")), Firmware: Text(dir, "fw_ver"), Board: Text(dir, "board_id")}
		for _, port := range h.list(filepath.Join(dir, "ports")) {
			if number, err := strconv.Atoi(port); err == nil {
				nic.Ports = append(nic.Ports, h.readPort(nic, number, filepath.Join(dir, "ports", port)))
			}
		}
		if nic.PCI != nil || nic.Ports != nil {
			h.NICs = append(h.NICs, nic)
		}
	}
	for _, nic := range h.NICs {
		if physical := h.Physical(nic.PCI); physical != nic.PCI {
			if i := slices.IndexFunc(h.NICs, func(other *NIC) bool { return other.PCI == physical }); i >= 0 {
				nic.Owner = h.NICs[i]
			}
		}
	}
	for _, nic := range h.NICs {
		h.findPlanes(nic)
	}
	folder = filepath.Join(h.Root, "class/cxi") // Slingshot, whose one port has no folder
	for _, name := range h.list(folder) {
		nic := &NIC{Name: name, Dir: filepath.Join(folder, name), PCI: h.behind(filepath.Join(folder, name, "device"))}
		port := h.readPort(nic, 1, nic.Dir)
		port.State, nic.Ports = h.Interface(port.Interface).State(), []*Port{port}
		h.NICs = append(h.NICs, nic)
	}
}

// findPlanes takes a device's several ports for planes if the same function shows one port that is faster than each.
func (h *Host) findPlanes(nic *NIC) {
	if len(nic.Ports) < 2 || nic.PCI == nil {
		return
	}
	up := slices.DeleteFunc(slices.Clone(nic.Ports), (*Port).Down)
	for _, whole := range h.Ports() {
		if len(whole.NIC.Ports) == 1 && h.Physical(whole.NIC.PCI) == nic.PCI && !whole.Down() && len(up) > 0 &&
			!slices.ContainsFunc(up, func(p *Port) bool { return p.Gbps == 0 || p.Gbps >= whole.Gbps }) {
			whole.planes = len(up)
			for _, p := range nic.Ports {
				p.PlaneOf = whole
			}
			return
		}
	}
}

func (h *Host) readPort(nic *NIC, number int, dir string) *Port {
	state := func(name string) string { // "4: ACTIVE", or in a dump made by hand the word alone
		return strings.TrimLeft(Text(dir, name), "0123456789: ")
	}
	p := &Port{NIC: nic, Number: number, Dir: dir, State: state("state"), PhysState: state("phys_state"), Gbps: quantity(Text(dir, "rate")),
		Interface: Text(dir, "gid_attrs/ndevs/0")}
	if layer := Text(dir, "link_layer"); layer == "InfiniBand" || layer == "Ethernet" {
		p.LinkLayer = layer
	}
	if p.Interface == "" {
		interfaces := filepath.Join(nic.Dir, "device/net")
		for _, name := range h.list(interfaces) {
			if p.Interface == "" && integer(0, interfaces, name, "dev_port") == number-1 {
				p.Interface = name
			}
		}
	}
	p.lineRate, p.members = h.findLineRate(p), h.Interface(p.Interface).Members()
	return p
}

// Interface is a network interface. What is unknown is nil or 0.
type Interface struct {
	Dir  string
	PCI  *Device
	Gbps float64
	MTU  int
	// Hardware says that a NIC is behind it, perhaps through a bond or a VLAN.
	Hardware bool
}

// Interface reads the one with this name.
func (h *Host) Interface(name string) Interface {
	dir := filepath.Join(h.Root, "class/net", name)
	hardware := exists(dir, "device") || slices.ContainsFunc(lowest(dir, 8), func(dir string) bool { return exists(dir, "device") })
	return Interface{dir, h.behind(filepath.Join(dir, "device")), quantity(Text(dir, "speed")) / 1000, max(0, integer(0, dir, "mtu")), hardware}
}

// State is ACTIVE or DOWN as for a port, or nothing if the driver does not say.
func (i Interface) State() string {
	return map[string]string{"up": "ACTIVE", "down": "DOWN", "lowerlayerdown": "DOWN"}[Text(i.Dir, "operstate")]
}

// Members counts the links of a bond that carry traffic, also under a VLAN. It goes by speed, since a backup adds none.
func (i Interface) Members() int {
	one := 0.0
	for _, dir := range i.Lowest() {
		one = max(one, quantity(Text(dir, "speed"))/1000)
	}
	if one == 0 {
		return 1
	}
	return max(1, int(math.Round(i.Gbps/one)))
}

// Lowest gives the folders of the interfaces that this one is built on, or else its own.
func (i Interface) Lowest() []string { return lowest(i.Dir, 8) }

func lowest(dir string, depth int) (dirs []string) {
	lower, _ := filepath.Glob(filepath.Join(dir, "lower_*"))
	if lower == nil || depth == 0 {
		return []string{dir}
	}
	for _, dir := range lower {
		dirs = append(dirs, lowest(dir, depth-1)...)
	}
	return dirs
}

// LineRate is the most data that the port carries each way, in Gbit/s, or 0 if that is unknown.
func (p *Port) LineRate() float64 { return p.lineRate }

// findLineRate asks the interface too: Soft-RoCE rounds its rate to one of InfiniBand's, and a bond gives that of one member.
func (h *Host) findLineRate(p *Port) float64 {
	if p.Interface == "" || p.LinkLayer == "InfiniBand" {
		return p.Gbps
	}
	link := h.Interface(p.Interface)
	if p.NIC.Software() {
		return link.Gbps
	}
	return max(p.Gbps, link.Gbps)
}
