package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/sys/topology"
)

var pciClass, pciVendor = regexp.MustCompile(`^0x[0-9a-f]{6}$`), regexp.MustCompile(`^0x[0-9a-f]{4}$`)

func (n *node) countGPUs() {
	folder := filepath.Join(n.tree.Root, "bus/pci/devices")
	entries, err := os.ReadDir(folder)
	for _, e := range entries {
		if !pciClass.MatchString(topology.Text(folder, e.Name(), "class")) || !pciVendor.MatchString(topology.Text(folder, e.Name(), "vendor")) {
			n.unknownFunctions++
		}
	}
	n.allGPUs = err == nil && n.unknownFunctions == 0
	if n.allGPUs {
		n.noteAmount("the number of GPUs", strconv.Itoa(len(n.tree.GPUs)), float64(len(n.tree.GPUs)))
	} else {
		n.skip(devices, "cannot count the GPUs, since bus/pci/devices is missing or partly unreadable")
	}
}

var hypervisors = regexp.MustCompile(`QEMU|KVM|VMware|Xen|OpenStack|Virtual Machine|Google Compute Engine|Cloud Hypervisor|Amazon EC2`)

// virtual goes by the tree alone, so that it holds for a dump.
func (n *node) virtual() bool {
	const hypervisorFeature = ",009F" // X86_FEATURE_HYPERVISOR
	if cpu := n.text("devices/system/cpu/modalias"); strings.HasPrefix(cpu, "cpu:type:x86") {
		return strings.Contains(cpu, hypervisorFeature)
	}
	product := n.product()
	return n.text("hypervisor/type") != "" || hypervisors.MatchString(product) && !strings.Contains(product, ".metal")
}

func (n *node) product() string {
	return n.text("class/dmi/id/sys_vendor") + " " + n.text("class/dmi/id/product_name")
}

// endpoint is a GPU, or a NIC of the fabric.
type endpoint struct {
	name string
	gpu  bool
	path []*topology.Device // from the top of the tree down to itself
}

func pathTo(d *topology.Device) (path []*topology.Device) {
	for ; d != nil; d = d.Parent {
		path = slices.Insert(path, 0, d)
	}
	return path
}

func (n *node) endpoints() (all []endpoint) {
	add := func(name string, gpu bool, d *topology.Device) {
		if d != nil {
			all = append(all, endpoint{name, gpu, pathTo(n.tree.Physical(d))})
		}
	}
	for _, p := range slices.Concat(n.fabric, n.taken) {
		add(p.NIC.Name, false, p.NIC.PCI)
	}
	for _, gpu := range n.tree.GPUs {
		add("GPU "+gpu.Address, true, gpu)
	}
	return all
}

// onGrace reports whether the CPU is NVIDIA's. Its GPUs' data goes by NVLink, and their PCIe links are narrow by design.
func (e endpoint) onGrace() bool { return len(e.path) > 1 && e.path[0].Vendor == topology.NVIDIA }

// hop is a PCIe link, on the way to some endpoints.
type hop struct {
	upper, lower *topology.Device // upper is nil where the tree hides it
	serves       []string
	toNIC        bool
}

// hops pairs the bridges from the bottom, since the two ports of a switch have no link between them.
func hops(endpoints []endpoint) (all []*hop) {
	found := map[string]*hop{}
	for _, e := range endpoints {
		for i := len(e.path) - 1; i >= 0 && (!e.gpu || !e.onGrace() || len(e.path) > 2); i -= 2 {
			slot, _, _ := strings.Cut(e.path[i].Address, ".") // whose functions share the link
			h := found[slot]
			if h == nil {
				h = &hop{upper: e.path[i].Parent, lower: e.path[i]}
				found[slot], all = h, append(all, h)
			}
			h.toNIC = h.toNIC || !e.gpu
			if !slices.Contains(h.serves, e.name) {
				h.serves = append(h.serves, e.name)
			}
		}
	}
	return all
}

// measure is the width or the speed of links.
type measure struct {
	check, format string
	of            func(topology.Link) float64
	possible      []float64
	try           string
}

var measures = []measure{
	{pcieWidth, "x%g", func(l topology.Link) float64 { return float64(l.Width) }, []float64{1, 2, 4, 8, 12, 16, 32},
		"reseat the card and its riser or cable, and check the slot's bifurcation in the BIOS"},
	{pcieSpeed, "%g GT/s", func(l topology.Link) float64 { return l.GTs }, []float64{2.5, 5, 8, 16, 32, 64, 128},
		"check the slot's PCIe generation in the BIOS, look for AER errors in dmesg, and reseat the card"},
}

// read gives 0 for what is unknown.
func (m measure) read(d *topology.Device) (current, best float64) {
	if d == nil {
		return 0, 0
	}
	now, top := d.Link()
	plausible := func(l topology.Link) float64 {
		if slices.Contains(m.possible, m.of(l)) {
			return m.of(l)
		}
		return 0
	}
	return plausible(now), plausible(top)
}

func (n *node) checkLinks() {
	all, virtual := hops(n.endpoints()), n.virtual()
	for _, m := range measures {
		if all == nil {
			n.skip(m.check, "found no PCIe link to a GPU or an RDMA NIC")
			continue
		}
		var unread, hidden, idle []string
		for _, h := range all {
			current, best := m.read(h.lower)
			_, otherEnd := m.read(h.upper)
			if h.upper == nil || virtual && otherEnd >= best { // a guest's bridges may be made up
				otherEnd = m.reachedByMost(all, h)
			} else if virtual {
				otherEnd = 0
			}
			switch expected := min(best, otherEnd); {
			case current == 0 || best == 0:
				unread = append(unread, h.lower.Address)
			case current >= best || otherEnd > 0 && current >= expected:
			case m.check == pcieSpeed && !h.toNIC:
				idle = append(idle, h.lower.Address)
			case otherEnd == 0 && h.upper == nil && !virtual && !m.sharedByAll(all, h): // a dump without the bridges
				n.find(m.check, advice, strings.Join(h.serves, ","), fmt.Sprintf("the PCIe link %s runs at "+m.format, h, current),
					fmt.Sprintf(m.format+", unless its slot, which is not shown, has no more", best), m.try)
			case otherEnd == 0:
				hidden = append(hidden, h.lower.Address)
			default:
				n.find(m.check, drain, strings.Join(h.serves, ","), fmt.Sprintf("the PCIe link %s runs at "+m.format, h, current), fmt.Sprintf(m.format, expected), m.try)
			}
		}
		n.skipSome(m.check, "no link is shown, as is usual for a virtual function, at", unread)
		n.skipSome(m.check, "below the device's best, but the link's other end cannot be seen, at", hidden)
		n.skipSome(m.check, "an idle GPU lowers its link's speed, so look again under load at", idle)
		if !n.allGPUs {
			n.skip(m.check, "a GPU may have been missed, since bus/pci/devices is missing or partly unreadable")
		}
	}
}

// ofModel gives what the links of a device's model have trained to, its own included.
func (m measure) ofModel(all []*hop, h *hop) (values []float64) {
	for _, other := range all {
		if a, b := h.lower, other.lower; a.Vendor == b.Vendor && a.Model == b.Model && a.Class == b.Class {
			current, _ := m.read(b)
			values = append(values, current)
		}
	}
	return values
}

// reachedByMost stands in for a hidden end: it is the device's best if most of its model have reached that, and else 0.
func (m measure) reachedByMost(all []*hop, h *hop) float64 {
	_, best := m.read(h.lower)
	values := m.ofModel(all, h)
	if total := len(values); 2*len(slices.DeleteFunc(values, func(v float64) bool { return v != best })) <= total {
		return 0
	}
	return best
}

// sharedByAll reports whether there are several of a device's model and none does better, as if by design.
func (m measure) sharedByAll(all []*hop, h *hop) bool {
	current, _ := m.read(h.lower)
	values := m.ofModel(all, h)
	return len(values) > 1 && slices.Max(values) == current
}

func (h *hop) String() string {
	if h.upper == nil {
		return "of " + h.lower.Address
	}
	return "from " + h.upper.Address + " to " + h.lower.Address
}
