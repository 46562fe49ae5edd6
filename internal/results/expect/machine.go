// Package expect is a small model of a machine. From a record it gives the rate that the narrowest part allows a link
// or a collective. It knows parts, and no products.
package expect

import (
	"strings"

	"github.com/ginbench/ginbench/internal/results/linerate"
	"github.com/ginbench/ginbench/results"
)

// MinShare is how much of its expected rate a sound link or collective reaches.
const MinShare = 0.85

// Machine looks up the parts of a record's hosts.
type Machine struct {
	record *results.Record
	hosts  map[string]*results.Host
	// viaCPU is not empty for a rank whose GPU reaches its NIC through the CPU by design.
	viaCPU []string
}

// New does not copy the record.
func New(record *results.Record) *Machine {
	m := &Machine{record: record, hosts: map[string]*results.Host{}, viaCPU: linerate.ViaCPU(record.Ranks)}
	for i := range record.Hosts {
		m.hosts[record.Hosts[i].Name] = &record.Hosts[i]
	}
	return m
}

// End is where a pair's traffic leaves a host. NIC is empty if it is unknown, and may be a list.
type End struct{ Host, NIC string }

// Ends takes a row of pairs.
func (m *Machine) Ends(row *results.Row) (ends [2]End) {
	for side, number := range row.Pair {
		rank := &m.record.Ranks[number]
		ends[side].Host = rank.Host
		if row.Link != nil {
			ends[side].NIC = row.Link.NICs[side]
		} else if rank.NIC != nil {
			ends[side].NIC = rank.NIC.Name
		}
	}
	return ends
}

// port is nil if the host does not list it. Of a list, a library uses one or more, so the first stands for it.
func (m *Machine) port(e End) *results.Port {
	host := m.hosts[e.Host]
	for name := range strings.SplitSeq(e.NIC, ",") {
		for i := 0; host != nil && i < len(host.Ports); i++ {
			if port := &host.Ports[i]; port.Name == name || port.Name+":1" == name {
				return port
			}
		}
	}
	return nil
}

// gpu has nothing known if the rank has none, or its host does not list it.
func (m *Machine) gpu(number int) *results.HostGPU {
	rank := &m.record.Ranks[number]
	host := m.hosts[rank.Host]
	for i := 0; host != nil && rank.GPU != nil && i < len(host.GPUs); i++ {
		if Same(&host.GPUs[i], rank.GPU) {
			return &host.GPUs[i]
		}
	}
	return &results.HostGPU{}
}

// Same reports whether a host's GPU is a rank's.
func Same(listed *results.HostGPU, used *results.GPU) bool {
	return strings.EqualFold(listed.PCI, used.PCI) || listed.UUID != "" && listed.UUID == used.UUID
}

// OnGPU reports whether a row's data was in GPU memory.
func OnGPU(row *results.Row) bool { return row.Options.LocalMemory == "device" }

// Domain names the ranks between which a collective needs no NIC: those of an NVLink domain, or else of a host.
func (m *Machine) Domain(rank int, onGPU bool) string {
	if domain := m.gpu(rank).NVLinkDomain; onGPU && domain != "" && m.record.Environment["NCCL_MNNVL_ENABLE"] != "0" {
		return domain
	}
	return m.record.Ranks[rank].Host
}

// Uplinks gives the switches of each host of a pair, from below the lowest that they share down to the leaf. Both are
// empty on one leaf.
func (m *Machine) Uplinks(row *results.Row) (switches [2][]string, known bool) {
	ends := m.Ends(row)
	a, b := m.hosts[ends[0].Host], m.hosts[ends[1].Host]
	if a == nil || b == nil || len(a.Switches) == 0 || len(b.Switches) == 0 {
		return switches, false
	}
	shared := 0
	for shared < min(len(a.Switches), len(b.Switches)) && a.Switches[shared] == b.Switches[shared] {
		shared++
	}
	return [2][]string{a.Switches[shared:], b.Switches[shared:]}, true
}

// Words names a part.
func Words(part results.Part) string {
	return map[results.Part]string{results.PartNVLink: "NVLink", results.PartPCIe: "PCIe", results.PartCPU: "the way through the CPU",
		results.PartMember: "one member of a bond or one plane", results.PartNIC: "the NIC", results.PartMemory: "host memory"}[part]
}
