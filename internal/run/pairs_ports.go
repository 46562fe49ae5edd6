package run

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/bench/doctor"
	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/bench/pairs"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/internal/transport/netaddr"
	"github.com/ginbench/ginbench/results"
)

// member is what a rank says of itself, so that rank 0 can share out the ports that no rank has taken.
type member struct {
	Rank int
	NIC  string // that the transport gave it
	// Distances are from its GPU to each RDMA port.
	Distances map[string]topology.Distance `json:",omitempty"`
	// These come from the first rank of each host.
	Host      *results.Host     `json:",omitempty"`
	Addresses []netaddr.Address `json:",omitempty"`
}

// reaches reports whether a port is near enough for the rank's GPU to fill it: behind a switch, or no further than its
// own NIC. A port beyond that would be blamed for the CPU's slowness.
func (m member) reaches(port string) bool {
	return m.Distances[port] <= max(m.Distances[m.NIC], topology.PXB)
}

// portPlan is what every rank needs to know of the fabric.
type portPlan struct {
	UnusedRails []pairs.UnusedRail
	// Interfaces are those of the fabric, if that is not RDMA.
	Interfaces []string
}

// planPorts is collective. It gives rank 0 what each host has, and every rank its own host's ports.
func (p *Pairs) planPorts(r *rank, path fabric.Traits, gpu ownGPU) (all []results.Host, own []results.Port, err error) {
	tree, name := topology.Read(topology.Sysfs), r.job.Host(r.job.Rank())
	here := member{Rank: r.job.Rank(), NIC: path.NIC, Distances: map[string]topology.Distance{}}
	if port := tree.Port(path.NIC); port != nil && !strings.Contains(path.NIC, ",") {
		here.NIC = port.Name()
	}
	for i, ports := 0, tree.Ports(); gpu.device != nil && i < len(ports); i++ {
		here.Distances[ports[i].Name()] = tree.Distance(tree.Device(gpu.device.PCI), ports[i].NIC.PCI)
	}
	p.nic, p.overTCP = here.NIC, path.Sockets
	if hosts.LocalRank(r.job) == 0 {
		host := doctor.Inventory(name, tree, false)
		if p.overTCP && slices.ContainsFunc(host.Ports, func(p results.Port) bool { return p.RDMA }) {
			host.Ports = append(host.Ports, doctor.Inventory(name, tree, true).Ports...)
		}
		host.Node, here.Host = slurmNode(), &host
		here.Addresses, _ = netaddr.Local() // without which no interface but the ranks' own is of the fabric
	}
	p.ports, err = fabric.AllReduce(r.job, here, func(members []member) (plan portPlan) {
		plan.Interfaces = fabricInterfaces(members)
		var ranks [][]member
		for _, onHost := range ranksByHost(r.job) {
			host := *members[onHost[0]].Host
			if !hosts.Single(r.job) { // where any of them may be the fabric
				host.Ports = plan.ofFabric(host.Ports)
			}
			if p.Between == pairs.Hosts {
				onHost = onHost[:1]
			}
			all, ranks = append(all, host), append(ranks, nil)
			for _, rank := range onHost {
				ranks[len(ranks)-1] = append(ranks[len(ranks)-1], members[rank])
			}
		}
		named := strings.FieldsFunc(r.Interface+r.NIC, func(c rune) bool { return c == ',' || c == ' ' })
		plan.UnusedRails = unusedRails(all, ranks, func(port results.Port) bool {
			return !port.Down && (!p.overTCP || !port.RDMA) && (len(named) == 0 || slices.Contains(named, port.Name))
		})
		return plan
	})
	if here.Host != nil && !hosts.Single(r.job) {
		own = p.ports.ofFabric(here.Host.Ports)
	}
	return all, own, err
}

func (p portPlan) ofFabric(ports []results.Port) []results.Port {
	return slices.DeleteFunc(slices.Clone(ports), func(port results.Port) bool { return !port.RDMA && !slices.Contains(p.Interfaces, port.Name) })
}

// fabricInterfaces names those that a rank has, or that may reach other hosts at half the rate of the fastest or more.
// A slower one is for management.
func fabricInterfaces(members []member) (names []string) {
	var stacks []netaddr.Host
	rates, fastest := map[string]float64{}, 0.0
	for _, m := range members {
		if m.Host == nil {
			continue
		}
		stacks = append(stacks, netaddr.Host{Stack: m.Host.Name, Addresses: m.Addresses})
		for _, port := range m.Host.Ports {
			if !port.RDMA {
				rates[port.Name] = max(rates[port.Name], *cmp.Or(port.GbitPerS, new(float64)))
			}
		}
	}
	names = netaddr.Reaching(stacks)
	for _, name := range names {
		fastest = max(fastest, rates[name])
	}
	names = slices.DeleteFunc(names, func(name string) bool { return rates[name] > 0 && 2*rates[name] < fastest })
	for _, m := range members {
		if _, listed := rates[m.NIC]; listed && !slices.Contains(names, m.NIC) {
			names = append(names, m.NIC)
		}
	}
	return names
}

// unusedRails shares out the rails that no rank of some host sends through. Each goes to the nearest local rank, or of
// several to the one with the fewest, and to the same local rank on every host.
// Ports are on one rail by their order if all hosts have as many, and otherwise by their names.
func unusedRails(all []results.Host, ranks [][]member, wanted func(results.Port) bool) (rails []pairs.UnusedRail) {
	alike := !slices.ContainsFunc(all, func(h results.Host) bool { return len(h.Ports) != len(all[0].Ports) })
	lanes := make([]int, len(slices.MinFunc(ranks, func(a, b []member) int { return len(a) - len(b) }))) // in use, by place
	covered := map[[2]string]bool{}
	for h, host := range all {
		for _, m := range ranks[h] {
			covered[[2]string{host.Name, m.NIC}] = true
		}
	}
	for h, host := range all {
		for i, port := range host.Ports {
			if !wanted(port) || covered[[2]string{host.Name, port.Name}] {
				continue
			}
			place := 0
			for other := range lanes {
				if cmp.Or(cmp.Compare(ranks[h][other].Distances[port.Name], ranks[h][place].Distances[port.Name]), lanes[other]-lanes[place]) < 0 {
					place = other
				}
			}
			rail := pairs.UnusedRail{Lane: lanes[place] + 1, NICs: map[int]string{}}
			for k, peer := range all {
				for j, theirs := range peer.Ports {
					if wanted(theirs) && ranks[k][place].reaches(theirs.Name) && (alike && j == i || !alike && theirs.Name == port.Name) {
						rail.NICs[ranks[k][place].Rank], covered[[2]string{peer.Name, theirs.Name}] = theirs.Name, true
					}
				}
			}
			if len(rail.NICs) > 1 {
				rails, lanes[place] = append(rails, rail), rail.Lane
			}
		}
	}
	return rails
}

// lanes gives the NIC of one rank on each lane after the first. It is empty where the rank has nothing to measure.
func (p portPlan) lanes(rank int) (nics []string) {
	for _, rail := range p.UnusedRails {
		if rail.Lane > len(nics) {
			nics = append(nics, "")
		}
		nics[rail.Lane-1] = cmp.Or(rail.NICs[rank], nics[rail.Lane-1])
	}
	return nics
}
