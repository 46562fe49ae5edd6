package expect

import (
	"math"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/results"
)

// Class is a kind of link. The links of one class should be alike.
type Class string

// The classes.
const (
	Network  Class = "between hosts"
	ViaCPU   Class = "between hosts, through the CPU"
	NVLink   Class = "between GPUs over NVLink"
	PCIe     Class = "between GPUs without NVLink"
	InMemory Class = "within hosts"
)

// Classes lists them.
var Classes = []Class{Network, ViaCPU, NVLink, PCIe, InMemory}

// Across reports whether the links join two hosts.
func (c Class) Across() bool { return c == Network || c == ViaCPU }

// These shares of a part's nominal rate are left for data. A link of 400 Gb/s carries 380.
const nicShare, pcieShare, nvlinkShare = 0.95, 0.85, 0.8

// cpuShare is what is left of that on the way through a CPU, where a machine is built to take it for some transfers.
const cpuShare = 0.5

// Each put or copy costs so many seconds besides its bytes. Below minPutBytes, that decides the rate.
const putSeconds, copySeconds, minPutBytes = 1e-6, 5e-6, 256 << 10

// ClassOf takes a row of pairs.
func (m *Machine) ClassOf(row *results.Row) Class {
	a, b := row.Pair[0], row.Pair[1]
	across := m.record.Ranks[a].Host != m.record.Ranks[b].Host
	switch {
	case across && OnGPU(row) && m.viaCPU[a]+m.viaCPU[b] != "":
		return ViaCPU
	case across:
		return Network
	case !OnGPU(row) || !strings.HasPrefix(row.Transport, "shm"):
		return InMemory
	case m.nvlinks(a, b) > 0:
		return NVLink
	}
	return PCIe
}

// nvlinks is the share of one rank's NVLinks that lead to another.
func (m *Machine) nvlinks(from, to int) float64 {
	links, all := m.gpu(from).NVLinks, 0
	for _, count := range links {
		all += count
	}
	return float64(links[results.NVSwitch]+links[m.gpu(to).PCI]) / float64(max(all, 1))
}

// narrowest collects the parts of a path.
type narrowest results.Expectation

func unbounded() narrowest { return narrowest{BytesPerS: math.Inf(1)} }

// add passes over a part whose rate is unknown.
func (n *narrowest) add(part results.Part, gbitPerS *float64, share float64) {
	if gbitPerS != nil && *gbitPerS > 0 {
		n.addBytes(part, *gbitPerS*share*1e9/8)
	}
}

func (n *narrowest) addBytes(part results.Part, bytesPerS float64) {
	if bytesPerS < n.BytesPerS {
		n.BytesPerS, n.Part = bytesPerS, part
	}
}

func (n *narrowest) addPort(port *results.Port, onGPU bool) {
	n.add(results.PartNIC, port.GbitPerS, nicShare)
	n.add(results.PartPCIe, port.PCIeGbitPerS, pcieShare)
	if !onGPU {
		n.add(results.PartPCIe, port.CPUGbitPerS, pcieShare)
	}
}

func isRated(port *results.Port) bool { return port != nil && port.GbitPerS != nil && !port.Virtual }

// Link is what to expect of a row of pairs. It is nil where that cannot be known: in host memory within a host, on a
// NIC without a real rate, and for small puts.
func (m *Machine) Link(row *results.Row) *results.Expectation {
	path, seconds := m.path(row)
	bytes := float64(row.Options.StreamBytes)
	if path.Part == "" || bytes < minPutBytes {
		return nil
	}
	path.BytesPerS = bytes / (bytes/path.BytesPerS + seconds)
	return (*results.Expectation)(&path)
}

// path also gives the cost of each transfer. It has no part if it is unknown.
func (m *Machine) path(row *results.Row) (_ narrowest, seconds float64) {
	n, class := unbounded(), m.ClassOf(row)
	for side, end := range m.Ends(row) {
		gpu, port := m.gpu(row.Pair[side]), m.port(end)
		switch {
		case class == NVLink:
			n.add(results.PartNVLink, gpu.NVLinkGbitPerS, nvlinkShare*m.nvlinks(row.Pair[side], row.Pair[1-side]))
		case class == PCIe && gpu.NVLinkGbitPerS != nil:
			n.add(results.PartCPU, gpu.PCIeGbitPerS, pcieShare*cpuShare)
			n.AtMost = true
		case !class.Across() || !isRated(port):
			return narrowest{}, 0
		default:
			n.addPort(port, OnGPU(row))
			if port.Members > 1 {
				n.add(results.PartMember, port.GbitPerS, nicShare/float64(port.Members))
			}
			if OnGPU(row) {
				n.add(results.PartPCIe, gpu.PCIeGbitPerS, pcieShare)
			}
			// One stream need not fill a NIC over TCP, EFA or Slingshot.
			n.AtMost = n.AtMost || port.LinkLayer == "" || class == ViaCPU
		}
	}
	if !class.Across() {
		return n, copySeconds
	}
	if class == ViaCPU && slices.Contains(m.viaCPU, "") { // where all GPUs take that way, it is built for the whole rate
		n.addBytes(results.PartCPU, n.BytesPerS*cpuShare)
	}
	return n, putSeconds
}
