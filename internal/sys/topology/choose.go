package topology

import (
	"cmp"
	"slices"
)

// PassedOver says why no rank is given a port unless it asks, or nothing for a port of the compute fabric.
// It passes over:
//
//   - a port that is down, or that NCCL_IB_HCA leaves out;
//   - a plane of a ConnectX-8, and a virtual function of a NIC that is itself there;
//   - a port whose link layer is not the fabric's;
//   - a port that has under half the rate of another, or is slower and of another model. The only port on a GPU's switch
//     must be both under half and of another model;
//   - a port of a rarer model on a GPU's switch, if a model that is as fast has exactly one port for each GPU;
//   - a port on no GPU's switch, if every GPU has one on its own.
func (h *Host) PassedOver(p *Port) string {
	if p.Down() {
		return "it is " + p.State
	}
	if why := h.LeftOut(p); why != "" {
		return why
	}
	if p.PlaneOf != nil && h.LeftOut(p.PlaneOf) == "" {
		return "it is a plane of " + p.PlaneOf.Name()
	}
	if p.spare() {
		return "it is a virtual function of " + p.NIC.Owner.Name
	}
	layer := h.fabricLayer()
	fellows := slices.DeleteFunc(h.AllowedPorts(), func(q *Port) bool { return q.spare() || q.LinkLayer != "" && q.LinkLayer != layer })
	if !slices.Contains(fellows, p) {
		return "the fabric is " + layer
	}
	alone, besideGPU, everyGPUHasOne := false, false, len(h.GPUs) > 0
	for _, gpu := range h.GPUs {
		beside := h.beside(gpu, fellows)
		alone = alone || len(beside) == 1 && beside[0] == p
		besideGPU, everyGPUHasOne = besideGPU || slices.Contains(beside, p), everyGPUHasOne && len(beside) > 0
	}
	for _, q := range fellows {
		otherModel := p.NIC.Board != "" && q.NIC.Board != "" && p.NIC.Board != q.NIC.Board
		own, theirs := p.rate(), q.rate()
		lesser := 2*own < theirs || own < theirs && otherModel
		if alone { // if a GPU's own port is slow, that should show in the figures
			lesser = 2*own < theirs && otherModel
		}
		if !q.Down() && own > 0 && lesser {
			return "it is slower than " + q.Name()
		}
	}
	ofBoard := func(board string) []*Port {
		return slices.DeleteFunc(slices.Clone(fellows), func(q *Port) bool { return q.NIC.Board != board || board == "" })
	}
	for _, q := range fellows {
		if own, set := len(ofBoard(p.NIC.Board)), ofBoard(q.NIC.Board); own > 0 && own < len(set) && len(set) == len(h.GPUs) && h.servedGPUs(set) == len(set) &&
			!q.Down() && q.rate() >= p.rate() && besideGPU {
			return "every GPU has a NIC of another model"
		}
	}
	if everyGPUHasOne && !besideGPU && h.servedGPUs(slices.DeleteFunc(fellows, (*Port).Down)) > 0 {
		return "every GPU has a nearer NIC"
	}
	return ""
}

// rate is that of all the members of a bond.
func (p *Port) rate() float64 {
	if p.members > 1 {
		return max(p.lineRate, p.Gbps)
	}
	return p.Gbps
}

// beside keeps the ports that share a switch with a GPU.
func (h *Host) beside(gpu *Device, ports []*Port) []*Port {
	return slices.DeleteFunc(slices.Clone(ports), func(p *Port) bool { return h.Distance(gpu, p.NIC.PCI) > PXB })
}

func (h *Host) servedGPUs(ports []*Port) (n int) {
	for _, gpu := range h.GPUs {
		n += min(1, len(h.beside(gpu, ports)))
	}
	return n
}

// fabricLayer leans to InfiniBand, since any Ethernet NIC may show up as an RDMA device without being set up as one.
func (h *Host) fabricLayer() string {
	total, ports := map[string]float64{}, map[string][]*Port{}
	for _, p := range h.AllowedPorts() {
		if !p.Down() && p.NIC.Owner == nil { // planes add up to their whole
			total[p.LinkLayer] += max(p.rate(), 1)
			ports[p.LinkLayer] = append(ports[p.LinkLayer], p)
		}
	}
	ethernet, infiniBand := total["Ethernet"], total["InfiniBand"]
	if ethernet > 2*infiniBand || ethernet > infiniBand && h.servedGPUs(ports["Ethernet"]) > 2*h.servedGPUs(ports["InfiniBand"]) {
		return "Ethernet"
	}
	return "InfiniBand"
}

// Rank is what a rank wants its NIC to be near.
type Rank struct {
	GPU   string `json:",omitempty"` // a PCI address
	Nodes []int  `json:",omitempty"` // the NUMA nodes that it may run on
}

// Fit keeps the best of the ports that a library offers. Those that are passed over serve only if there is no other, as
// when a variable has named one.
func (h *Host) Fit(offered []*Port) []*Port {
	ports := slices.DeleteFunc(h.Ports(), func(p *Port) bool { return !slices.Contains(offered, p) })
	for _, unfit := range []func(*Port) bool{func(p *Port) bool { return h.LeftOut(p) != "" }, (*Port).Down, func(p *Port) bool { return h.PassedOver(p) != "" }} {
		if fit := slices.DeleteFunc(slices.Clone(ports), unfit); len(fit) > 0 {
			ports = fit
		}
	}
	return ports
}

// Choose gives each of a host's ranks one of the nearest ports that are fit, and ranks share those evenly.
func (h *Host) Choose(ranks []Rank, offered []*Port) []*Port {
	ports := h.Fit(offered)
	if len(ports) == 0 {
		return nil
	}
	nearest, order := make([][]*Port, len(ranks)), make([]int, len(ranks))
	for i, rank := range ranks {
		nearest[i], order[i] = h.nearest(rank, ports), i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(len(nearest[a]), len(nearest[b])) })
	chosen, users := make([]*Port, len(ranks)), map[*Port]int{}
	closeness := func(i int, p *Port) int { return closeness(h.Device(ranks[i].GPU), p.NIC.PCI) }
	for _, i := range order {
		chosen[i] = slices.MinFunc(nearest[i], func(a, b *Port) int {
			return cmp.Or(cmp.Compare(users[a], users[b]), cmp.Compare(closeness(i, b), closeness(i, a)))
		})
		users[chosen[i]]++
	}
	// An early rank may have taken the port beside a later one's GPU.
	for i := range chosen {
		for j := range i {
			if a, b := chosen[i], chosen[j]; slices.Contains(nearest[i], b) && slices.Contains(nearest[j], a) &&
				closeness(i, b)+closeness(j, a) > closeness(i, a)+closeness(j, b) {
				chosen[i], chosen[j] = b, a
			}
		}
	}
	return chosen
}

func (h *Host) nearest(rank Rank, ports []*Port) (nearest []*Port) {
	gpu, least := h.Device(rank.GPU), Unknown
	for _, p := range ports {
		distance := h.Distance(gpu, p.NIC.PCI)
		for i := 0; gpu == nil && p.NIC.PCI != nil && i < len(rank.Nodes); i++ {
			distance = min(distance, h.between(rank.Nodes[i], p.NIC.PCI.NUMA))
		}
		if distance < least {
			nearest, least = nil, distance
		}
		if distance == least {
			nearest = append(nearest, p)
		}
	}
	return nearest
}

// closeness tells apart devices at one Distance.
func closeness(a, b *Device) int {
	if a == nil || b == nil || a.hostBridge == "" || a.hostBridge != b.hostBridge {
		return 0
	}
	return 1 + sharedSwitches(a, b)
}

// CPUsNear lists those of a device's NUMA node.
func (h *Host) CPUsNear(d *Device) (cpus []int) {
	for cpu, node := range h.nodeOfCPU {
		if d != nil && node == d.NUMA {
			cpus = append(cpus, cpu)
		}
	}
	slices.Sort(cpus)
	return cpus
}

// Missing lists the ports that jobs would take if they were active: those that have a link but no subnet manager, and
// those that leave a GPU without a port on its switch. Any other is likely to have no cable.
func (h *Host) Missing() []*Port {
	ports := h.AllowedPorts()
	active := slices.DeleteFunc(slices.Clone(ports), (*Port).Down)
	return slices.DeleteFunc(ports, func(p *Port) bool {
		strands := func(gpu *Device) bool { return h.Distance(gpu, p.NIC.PCI) <= PXB && len(h.beside(gpu, active)) == 0 }
		return p.State != "INIT" && p.State != "ARMED" && (!p.Down() || !slices.ContainsFunc(h.GPUs, strands))
	})
}
