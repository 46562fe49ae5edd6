package doctor

import (
	"cmp"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/gpu/nvml"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/results"
)

// Inventory lists what a host has. Its ports are its network interfaces if it has no RDMA fabric, or with overTCP.
// Of a dump, only the tree is read.
func Inventory(name string, tree *topology.Host, overTCP bool) results.Host {
	if tree.Root != topology.Sysfs {
		return inventory(name, tree, overTCP, nil, nil)
	}
	gpus, _ := survey(thoroughSurvey, 10*time.Second) // without which the NVLinks are unknown
	host := inventory(name, tree, overTCP, gpus, addressedInterfaces())
	host.Node, host.Switches = os.Getenv("SLURMD_NODENAME"), switches(os.Getenv("SLURM_TOPOLOGY_ADDR"), os.Getenv("SLURM_TOPOLOGY_ADDR_PATTERN"))
	return host
}

// switches reads an address such as spine.leaf.n1, whose pattern is switch.switch.node. A node's name may have dots.
func switches(address, pattern string) (names []string) {
	parts, kinds := strings.Split(address, "."), strings.Split(pattern, ".")
	for i, part := range parts[:len(parts)-1] {
		if part != "" && (pattern == "" || i < len(kinds) && kinds[i] == "switch") {
			names = append(names, part)
		}
	}
	return names
}

// addressedInterfaces leaves out the sockets that nobody has set up, and the members of bonds. One that has gone down
// keeps its IPv4 address.
func addressedInterfaces() (names []string) {
	all, _ := net.Interfaces() // without which none is listed
	for _, i := range all {
		addresses, _ := i.Addrs()
		if i.Flags&net.FlagLoopback == 0 && slices.ContainsFunc(addresses, func(a net.Addr) bool {
			prefix, ok := a.(*net.IPNet)
			return ok && prefix.IP.IsGlobalUnicast()
		}) {
			names = append(names, i.Name)
		}
	}
	return names
}

func inventory(name string, tree *topology.Host, overTCP bool, gpus []nvml.Health, interfaces []string) results.Host {
	n := &node{tree: tree}
	n.countGPUs()
	n.checkPorts()
	host := results.Host{Name: name}
	var nics []*topology.Device
	for _, p := range tree.AllowedPorts() {
		if overTCP || tree.PassedOver(p) != "" && (!p.Down() || p.PlaneOf != nil || !slices.Contains(n.fabric, p)) {
			continue
		}
		port := results.Port{Name: p.Name(), RDMA: true, LinkLayer: p.LinkLayer, Down: p.Down(), PCIe: n.pcie(p.NIC.PCI, tree.GPUs),
			Virtual: p.NIC.PCI == nil && p.Interface != "" && !tree.Interface(p.Interface).Hardware}
		host.Ports, nics = append(host.Ports, rated(port, p.LineRate(), p.Members())), append(nics, p.NIC.PCI)
	}
	if host.Ports == nil {
		host.Ports = n.interfaces(interfaces)
	}
	for _, d := range tree.GPUs {
		host.GPUs = append(host.GPUs, results.HostGPU{PCI: d.Address, PCIe: n.pcie(d, nics)})
	}
	for _, gpu := range gpus {
		i := slices.IndexFunc(host.GPUs, func(g results.HostGPU) bool { return g.PCI == gpu.PCI })
		if i < 0 && gpu.PCI != "" {
			i, host.GPUs = len(host.GPUs), append(host.GPUs, results.HostGPU{PCI: gpu.PCI})
		}
		if i >= 0 {
			addNVML(&host.GPUs[i], gpu)
		}
	}
	return host
}

// rated leaves out the rate of a port that is down, which is only its driver's default.
func rated(port results.Port, gbps float64, members int) results.Port {
	if !port.Down && gbps > 0 {
		port.GbitPerS = &gbps
	}
	if !port.Down && members > 1 {
		port.Members = members
	}
	return port
}

// interfaces takes those that no NIC is behind only where there is no other, as in a container, and then no bridge.
func (n *node) interfaces(names []string) (ports []results.Port) {
	hardware := slices.ContainsFunc(names, func(name string) bool { return n.tree.Interface(name).Hardware })
	for _, name := range names {
		if link := n.tree.Interface(name); link.Hardware || !hardware && !n.tree.Has("class/net/"+name+"/bridge") {
			port := results.Port{Name: name, Virtual: !link.Hardware, Down: link.State() == "DOWN", PCIe: n.pcie(link.PCI, n.tree.GPUs)}
			ports = append(ports, rated(port, link.Gbps, link.Members()))
		}
	}
	return ports
}

func addNVML(to *results.HostGPU, gpu nvml.Health) {
	to.UUID = gpu.UUID
	if gpu.Fabric != nil {
		to.NVLinkDomain = gpu.Fabric.Domain
	}
	if gpu.Links == nil {
		return
	}
	if gbps := float64(gpu.Links.Up*gpu.Links.MBps) * 8 / 1000; gbps > 0 || gpu.Links.Up == 0 {
		to.NVLinkGbitPerS = &gbps
	}
	if gpu.Links.Up > 0 {
		to.NVLinks = map[string]int{}
	}
	for peer, links := range gpu.Links.Peers {
		to.NVLinks[strings.ToLower(peer)] = links
	}
}

// pcie follows a device's links up the tree. Its peers are the devices that it exchanges data with.
func (n *node) pcie(d *topology.Device, peers []*topology.Device) (p results.PCIe) {
	e := endpoint{gpu: slices.Contains(n.tree.GPUs, d), path: pathTo(n.tree.Physical(d))}
	if d == nil || e.gpu && e.onGrace() {
		return p
	}
	virtual, narrowest := n.virtual(), 0.0
	for _, h := range hops([]endpoint{e}) {
		link, best := h.lower.Link()
		if e.gpu { // which lowers its speed while it is idle
			link.GTs = best.GTs
			if h.upper != nil && !virtual {
				_, otherEnd := h.upper.Link()
				link.GTs = min(best.GTs, otherEnd.GTs)
			}
		}
		if link.Gbps() == 0 {
			return p
		}
		rate := min(cmp.Or(narrowest, link.Gbps()), link.Gbps())
		narrowest = rate
		if virtual || h.upper == nil { // the bridges above are made up, or not shown
			return results.PCIe{PCIeGbitPerS: cmp.Or(p.PCIeGbitPerS, &rate)}
		}
		if top := h.upper.Parent; top == nil {
			return results.PCIe{PCIeGbitPerS: cmp.Or(p.PCIeGbitPerS, &rate), CPUGbitPerS: &rate, RootPort: h.upper.Address}
		} else if slices.ContainsFunc(peers, func(peer *topology.Device) bool { return slices.Contains(pathTo(peer), top) }) {
			p.PCIeGbitPerS = cmp.Or(p.PCIeGbitPerS, &rate)
		}
	}
	return p
}
