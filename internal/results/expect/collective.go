package expect

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

// A step of a ring takes so many seconds besides its bytes, within an NVLink domain and across NICs.
const insideStep, networkStep = 2e-6, 10e-6

// Saturates reports whether a collective on GPUs is large enough for bandwidth to decide its time.
func (m *Machine) Saturates(row *results.Row) bool {
	return float64(row.Bytes) >= min(max(8e6*float64(len(m.members(row))), 250e6), 4e9)
}

// SaturatingSize is well above that.
func SaturatingSize(ranks int) int {
	size := 1 << 30
	for size < ranks*32<<20 && size < 8<<30 {
		size *= 2
	}
	return size
}

func (m *Machine) members(row *results.Row) (ranks []int) {
	for i := range m.record.Ranks {
		if group := m.record.Ranks[i].Group; row.Group == nil || group != nil && *group == *row.Group {
			ranks = append(ranks, i)
		}
	}
	return ranks
}

// Parts is what a run's pairs measured, by class.
type Parts struct {
	*Machine
	measured map[Class]*measured
}

type measured struct {
	example   *results.Row
	bytesPerS float64 // the median
	share     float64 // of what was expected, at most 1; or 0 if that is unknown
}

// Parts reads the record's rows of pairs.
func (m *Machine) Parts() Parts {
	p, rates, shares := Parts{m, map[Class]*measured{}}, map[Class][]float64{}, map[Class][]float64{}
	for i := range m.record.Results {
		if row := &m.record.Results[i]; row.Pair != nil && row.BytesPerS != nil {
			class := m.ClassOf(row)
			p.measured[class], rates[class] = cmp.Or(p.measured[class], &measured{example: row}), append(rates[class], *row.BytesPerS)
			if expected := m.Link(row); expected != nil {
				shares[class] = append(shares[class], *row.BytesPerS/expected.BytesPerS)
			}
		}
	}
	for class, of := range p.measured {
		of.bytesPerS = stats.Median(rates[class])
		if shares[class] != nil {
			of.share = min(stats.Median(shares[class]), 1)
		}
	}
	return p
}

// Collective is the bus bandwidth that the pairs predict for a row, or nil if they did not measure its parts. On the
// host it is only an upper bound, since the CPUs do the work.
func (p Parts) Collective(row *results.Row) *results.Expectation {
	ranks, onHosts, inDomains := p.members(row), map[string]int{}, map[string]int{}
	for _, rank := range ranks {
		onHosts[p.record.Ranks[rank].Host]++
		inDomains[p.Domain(rank, OnGPU(row))]++
	}
	if len(ranks) < 2 {
		return nil
	}
	n, count, step := unbounded(), float64(len(ranks)), insideStep
	if len(inDomains) < len(ranks) && !p.addInside(&n, row, ranks[0]) {
		return nil
	}
	if len(inDomains) > 1 {
		network := p.network(row, onHosts)
		if network.Part == "" {
			return nil
		}
		if row.Test == "alltoall" { // in which each rank sends for itself, and only some blocks leave
			inside := float64(inDomains[p.Domain(ranks[0], OnGPU(row))])
			network.BytesPerS *= (count - 1) / (count - inside) / inside
		}
		n.addBytes(network.Part, network.BytesPerS)
		n.AtMost, step = n.AtMost || network.AtMost, networkStep
	}
	efficiency := 0.9
	switch row.Test {
	case "all_reduce":
		efficiency = 1
	case "alltoall": // which crosses every tier of switches, and those may be oversubscribed by design
		efficiency, n.AtMost = 0.8, n.AtMost || len(inDomains) > 1
	}
	block := float64(row.Bytes) / count // which each step moves
	n.BytesPerS = block / (block/(efficiency*n.BytesPerS) + step)
	n.AtMost = n.AtMost || !OnGPU(row)
	return (*results.Expectation)(&n)
}

// addInside adds what joins the ranks of a domain, and reports whether that is known.
func (p Parts) addInside(n *narrowest, row *results.Row, rank int) bool {
	inMemory, overPCIe, overNVLink := p.measured[InMemory], p.measured[PCIe], p.measured[NVLink]
	switch {
	case !OnGPU(row) && inMemory != nil:
		n.addBytes(results.PartMemory, inMemory.bytesPerS)
	case !OnGPU(row):
	case overPCIe != nil:
		if path, _ := p.path(overPCIe.example); overPCIe.share > 0 {
			n.addBytes(path.Part, path.BytesPerS*overPCIe.share)
			n.AtMost = true
		}
	case overNVLink != nil && overNVLink.share > 0: // a collective uses all of a GPU's links, whoever is at their ends
		n.add(results.PartNVLink, p.gpu(rank).NVLinkGbitPerS, nvlinkShare*overNVLink.share)
	default:
		n.add(results.PartNVLink, p.gpu(rank).NVLinkGbitPerS, nvlinkShare)
	}
	return n.Part != ""
}

// network is what the narrowest domain's NICs carry together for its ranks of a row. NCCL uses all of them, and the
// host's collectives those that the ranks have. It need not fill those of a domain of several hosts.
func (p Parts) network(row *results.Row, onHosts map[string]int) narrowest {
	n, links := unbounded(), cmp.Or(p.measured[Network], p.measured[ViaCPU])
	if links == nil {
		return n
	}
	ranksOf := map[string][]int{}
	for i := range p.record.Ranks {
		ranksOf[p.record.Ranks[i].Host] = append(ranksOf[p.record.Ranks[i].Host], i)
	}
	n.AtMost = p.measured[ViaCPU] != nil || !OnGPU(links.example)
	domains := map[string]narrowest{}
	for _, host := range p.record.Hosts {
		if ranks := ranksOf[host.Name]; onHosts[host.Name] > 0 {
			all, name := p.ports(host, ranks, links, OnGPU(row)), p.Domain(ranks[0], OnGPU(row))
			others, spans := domains[name]
			all.BytesPerS = others.BytesPerS + all.BytesPerS*float64(onHosts[host.Name])/float64(len(ranks))
			domains[name], n.AtMost = all, n.AtMost || spans
		}
	}
	for _, name := range slices.Sorted(maps.Keys(domains)) {
		n.addBytes(domains[name].Part, domains[name].BytesPerS)
	}
	return n
}

func (p Parts) ports(host results.Host, ranks []int, links *measured, onGPU bool) narrowest {
	all := narrowest{Part: results.PartNIC}
	for _, port := range host.Ports {
		taken := slices.ContainsFunc(ranks, func(rank int) bool {
			nic := p.record.Ranks[rank].NIC
			return nic != nil && nic.Name == port.Name
		})
		switch one := unbounded(); {
		case port.Down || !onGPU && !taken:
		case isRated(&port) && links.share > 0:
			one.addPort(&port, onGPU)
			all.BytesPerS, all.Part = all.BytesPerS+one.BytesPerS*links.share, one.Part
		default:
			all.BytesPerS += links.bytesPerS
		}
	}
	all.BytesPerS = cmp.Or(all.BytesPerS, links.bytesPerS)
	if onGPU {
		all.add(results.PartPCIe, p.gpu(ranks[0]).PCIeGbitPerS, pcieShare*float64(len(ranks)))
	}
	return all
}
