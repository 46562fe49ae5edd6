package doctor

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/results"
)

func active(p *topology.Port) bool { return p.State == "ACTIVE" || p.State == "ACTIVE_DEFER" }

// slingshot has its state and rate from its interface.
func slingshot(p *topology.Port) bool { return p.Dir == p.NIC.Dir }

// rate is 0 unless the port is active and gives one as the kernel spells it.
func rate(p *topology.Port) float64 {
	if !active(p) || !slingshot(p) && !strings.Contains(topology.Text(p.Dir, "rate"), " Gb/sec") {
		return 0
	}
	return p.LineRate()
}

func gbps(rate float64) string { return fmt.Sprintf("%g Gb/s", rate) }

var boardID = regexp.MustCompile(`^\w{10,16}$`)

// model is the board's name, or else the chip's PCI numbers.
func model(nic *topology.NIC) string {
	switch {
	case boardID.MatchString(nic.Board):
		return nic.Board
	case nic.PCI == nil:
		return "an unnamed model"
	}
	return fmt.Sprintf("%04x:%04x", nic.PCI.Vendor, nic.PCI.Model)
}

// incomplete reports whether a port lacks something by which others of its driver are sorted into kinds.
func (n *node) incomplete(p *topology.Port) bool {
	family := func(p *topology.Port) string { return strings.TrimRight(p.NIC.Name, "0123456789") }
	identified := func(p *topology.Port) bool { return p.NIC.PCI != nil && p.NIC.PCI.Vendor > 0 }
	return slices.ContainsFunc(n.tree.Ports(), func(other *topology.Port) bool {
		return family(other) == family(p) && (other.LinkLayer != "" && p.LinkLayer == "" ||
			!boardID.MatchString(p.NIC.Board) && (boardID.MatchString(other.NIC.Board) || identified(other) && !identified(p)))
	})
}

const mellanox = 0x15b3

// kind is equal for the ports that one would cable alike: the same socket of the same model of card.
func (n *node) kind(p *topology.Port) string {
	function := "0"
	if d := n.tree.Physical(p.NIC.PCI); d != nil {
		function = d.Address[len(d.Address)-1:]
	}
	if n.uncabled(p) {
		return fmt.Sprintln(model(p.NIC), p.LinkLayer, "uncabled")
	}
	return fmt.Sprintln(model(p.NIC), p.LinkLayer, function, p.Number, strings.Contains(p.NIC.Name, "bond"))
}

// uncabled reports whether a port is the idle socket of a card, where each card of its model has one cable in either.
func (n *node) uncabled(p *topology.Port) bool {
	if !p.Down() || p.NIC.PCI == nil {
		return false
	}
	card := func(p *topology.Port) string { return strings.TrimRight(p.NIC.PCI.Address, "01234567") }
	cables := map[string]int{}
	for _, q := range n.tree.Ports() {
		if active(q) && q.NIC.PCI != nil && q.NIC.Owner == nil && q.LinkLayer == p.LinkLayer && model(q.NIC) == model(p.NIC) {
			cables[card(q)]++
			if cables[card(q)] > 1 {
				return false
			}
		}
	}
	return cables[card(p)] == 1
}

// sortPorts groups the ports by kind, and names those that cannot be judged. It leaves out the virtual functions of
// NICs that are here themselves, which are down until someone uses them.
func (n *node) sortPorts() (groups [][]*topology.Port, unknown []string) {
	index := map[string]int{}
	for _, nic := range n.tree.NICs {
		if nic.Owner != nil {
			continue
		}
		if nic.Ports == nil {
			unknown = append(unknown, nic.Name)
		}
		for _, p := range nic.Ports {
			if !active(p) && !p.Down() || n.incomplete(p) {
				unknown = append(unknown, p.Name())
				continue
			}
			kind := n.kind(p)
			if _, known := index[kind]; !known {
				index[kind], groups = len(groups), append(groups, nil)
			}
			groups[index[kind]] = append(groups[index[kind]], p)
		}
	}
	return groups, unknown
}

// fabricGroups picks the kinds of port that jobs are meant to use. The rest are for management or storage, or were never
// cabled. Any of the unknown ports may belong to the largest kind.
func (n *node) fabricGroups(groups [][]*topology.Port, unknown int) [][]*topology.Port {
	var live, dead [][]*topology.Port
	maxLive, liveInfiniBand, fastest := 0, false, 1.0
	for _, group := range groups {
		if !slices.ContainsFunc(group, active) {
			dead = append(dead, group)
			continue
		}
		live, maxLive, fastest = append(live, group), max(maxLive, len(group)), max(fastest, topRate(group))
		liveInfiniBand = liveInfiniBand || group[0].LinkLayer == "InfiniBand"
	}
	dead = slices.DeleteFunc(dead, func(group []*topology.Port) bool {
		size, gpus := len(group), len(n.tree.GPUs)
		theInfiniBand := group[0].LinkLayer == "InfiniBand" && !liveInfiniBand && size > maxLive
		aSetForTheGPUs := size > max(1, 2*maxLive) && gpus > 1 && 2*size >= gpus
		return unknown > 0 || !theInfiniBand && !aSetForTheGPUs
	})
	if len(dead) > 0 {
		return [][]*topology.Port{slices.MaxFunc(dead, func(a, b []*topology.Port) int { return len(a) - len(b) })}
	}
	bandwidth := func(group []*topology.Port) float64 { return float64(len(group)) * cmp.Or(topRate(group), fastest) }
	return slices.DeleteFunc(slices.Clone(live), func(group []*topology.Port) bool {
		return slices.ContainsFunc(live, func(other []*topology.Port) bool {
			rival := group[0].LinkLayer != "InfiniBand" || other[0].LinkLayer == "InfiniBand"                    // which nobody has by accident
			rival = rival || slices.ContainsFunc(other, n.besideGPU) && !slices.ContainsFunc(group, n.besideGPU) // but for storage, or to manage NVSwitches
			return rival && 2*bandwidth(group) <= bandwidth(other)+float64(unknown)*fastest
		})
	})
}

// standsIn reports whether a port of another kind is the fabric's all the same, as a card that has been replaced is.
func (n *node) standsIn(p *topology.Port, fabric []*topology.Port) bool {
	if n.unknownFunctions > 0 {
		return false
	}
	// Ranks take it. But where the GPUs have their own, one elsewhere must not make up the number for one that is lost.
	if best := topRate(fabric); best > 0 && rate(p) >= best && n.tree.PassedOver(p) == "" {
		return n.besideGPU(p) || !slices.ContainsFunc(fabric, n.besideGPU)
	}
	// Or its GPU would, if it were well.
	sameChip := func(q *topology.Port) bool {
		return q.NIC.PCI.Vendor == p.NIC.PCI.Vendor && q.NIC.PCI.Model == p.NIC.PCI.Model && q.NIC.PCI.Model != 0 && n.besideGPU(q)
	}
	return !slices.ContainsFunc(n.tree.Ports(), func(q *topology.Port) bool { return q.NIC.PCI == nil }) && slices.ContainsFunc(fabric, sameChip) &&
		slices.ContainsFunc(n.tree.GPUs, func(gpu *topology.Device) bool {
			return shareSwitch(gpu, p) && !slices.ContainsFunc(n.tree.Ports(), func(q *topology.Port) bool {
				return q != p && q.NIC.Owner == nil && shareSwitch(gpu, q) && (active(q) || slices.Contains(fabric, q))
			})
		})
}

func (n *node) besideGPU(p *topology.Port) bool {
	return slices.ContainsFunc(n.tree.GPUs, func(gpu *topology.Device) bool { return shareSwitch(gpu, p) })
}

func topRate(ports []*topology.Port) (top float64) {
	for _, p := range ports {
		top = max(top, rate(p))
	}
	return top
}

func (n *node) checkPorts() {
	groups, unknown := n.sortPorts()
	for _, err := range n.tree.Unread {
		unknown = append(unknown, err.Error())
	}
	for _, check := range []string{portState, portRate} {
		n.skipSome(check, "cannot read the state or the model of", unknown)
	}
	fabric := n.fabricGroups(groups, len(unknown))
	for _, p := range slices.Concat(groups...) {
		i := slices.IndexFunc(fabric, func(group []*topology.Port) bool { return group[0].LinkLayer == p.LinkLayer })
		if all := slices.Concat(fabric...); i >= 0 && unknown == nil && !slices.Contains(all, p) && n.standsIn(p, all) {
			fabric[i] = append(fabric[i], p)
		}
	}
	for _, group := range fabric {
		n.checkGroup(group, len(unknown))
	}
	if unknown == nil && n.allGPUs {
		n.checkTaken()
	}
	var others []string
	for _, p := range slices.Concat(groups...) {
		if !slices.Contains(n.fabric, p) && !slices.Contains(n.taken, p) {
			others = append(others, p.Name())
		}
	}
	if others != nil {
		n.Notes = append(n.Notes, note{Check: portState, Outcome: results.Pass, Text: "ignored, because they seem to be unused or for management: " + some(others)})
	}
	n.notePorts(others, unknown == nil)
}

// checkTaken sees that no port is passed over here which ranks are given. They choose among the ports as they are, and
// the fabric is what was meant to be, so one rule cannot serve both.
func (n *node) checkTaken() {
	ranks := make([]topology.Rank, cmp.Or(len(n.tree.GPUs), len(n.tree.Ports())))
	for i, gpu := range n.tree.GPUs {
		ranks[i].GPU = gpu.Address
	}
	for _, p := range n.tree.Choose(ranks, n.tree.Ports()) {
		if !active(p) || p.NIC.Owner != nil || slices.Contains(n.fabric, p) || slices.Contains(n.taken, p) || !slices.ContainsFunc(n.fabric, active) {
			continue
		}
		n.taken = append(n.taken, p)
		if rate(p) == 0 {
			n.skipSome(portRate, "no line rate is known for", []string{p.Name()})
		} else if best := topRate(n.fabric); rate(p) < best {
			n.find(portRate, advice, p.Name(), "ranks use this port, which runs at "+gbps(rate(p)), gbps(best)+", like the fabric's other ports",
				"check its cable, or if it is for storage or management, name the fabric's ports with --nic")
		}
	}
}

func (n *node) notePorts(others []string, complete bool) {
	up, best := 0, topRate(n.fabric)
	for _, p := range n.fabric {
		if active(p) {
			up++
		}
	}
	switch {
	case len(n.tree.NICs) == 0:
		n.skip(portState, "no RDMA device")
		n.skip(portRate, "no RDMA device")
	case n.fabric == nil:
		n.skipSome(portState, "found no fabric, since these ports are down and may be unused", others)
		fallthrough
	case up == 0:
		n.skip(portRate, "no active port")
	}
	if !complete || len(n.tree.NICs) == 0 && !n.tree.Has("class/net") { // which a dump of a part of the tree lacks
		n.skip(devices, "cannot count the active ports")
		return
	}
	n.noteAmount("the number of active RDMA ports", strconv.Itoa(up), float64(up))
	if best > 0 {
		n.noteAmount("the rate of the fastest port", gbps(best), best)
	}
}

// usualRate is the highest that a quarter of the ports have, so that neither many slow ones nor one fast one sets it.
func usualRate(rates map[*topology.Port]float64) (usual float64, holders int) {
	counts := map[float64]int{}
	for _, r := range rates {
		counts[r]++
	}
	for r, count := range counts {
		if r > usual && 4*count >= len(rates) {
			usual, holders = r, count
		}
	}
	return usual, holders
}

func (n *node) checkGroup(group []*topology.Port, unknown int) {
	rates := map[*topology.Port]float64{}
	var unrated []string
	for _, p := range group {
		if r := rate(p); r > 0 {
			rates[p] = r
		} else if active(p) {
			unrated = append(unrated, p.Name())
		}
	}
	usual, holders := usualRate(rates)
	good := slices.DeleteFunc(slices.Clone(group), func(p *topology.Port) bool { return p.Down() || rates[p] > 0 && rates[p] < usual })
	for _, p := range group {
		switch {
		case slices.Contains(good, p):
		case n.spare(p, good, unknown):
			continue
		case p.Down():
			try := "check the cable, the transceiver and the switch's port"
			if p.State != "DOWN" && p.LinkLayer == "InfiniBand" {
				try = "the link is up but not configured, so check the subnet manager with sminfo"
			} else if p.LinkLayer == "Ethernet" || slingshot(p) {
				try = "bring its interface up, and " + try
			}
			detail := "physical state " + cmp.Or(p.PhysState, "unknown")
			if slingshot(p) {
				detail = "interface " + p.Interface
			}
			n.find(portState, drain, p.Name(), fmt.Sprintf("the port is %s (%s)", p.State, detail), "ACTIVE", try)
		default:
			n.find(portRate, drain, p.Name(), "the port runs at "+gbps(rates[p]), fmt.Sprintf("%s, as on %d of %d similar ports", gbps(usual), holders, len(group)),
				"reseat or replace the cable, and check the speed that the switch's port is set to")
		}
		n.fabric = append(n.fabric, p)
	}
	n.skipSome(portRate, "no line rate is known for", unrated)
	if len(rates) == 1 {
		n.skipSome(portRate, "no similar port to compare with", []string{good[0].Name()})
	}
}

// shareSwitch goes by the tree alone. Host.Distance follows NCCL_TOPO_FILE, which is this machine's and not a dump's.
func shareSwitch(gpu *topology.Device, p *topology.Port) bool {
	a, b := pathTo(gpu), pathTo(p.NIC.PCI)
	return len(a) > 2 && len(b) > 2 && a[1] == b[1]
}

// switchIsShort reports whether a GPU's switch has fewer ports than GPUs, which a port on another cannot make up for.
func (n *node) switchIsShort(gpu *topology.Device, ports []*topology.Port) bool {
	ports = slices.DeleteFunc(slices.Clone(ports), func(p *topology.Port) bool { return !shareSwitch(gpu, p) })
	return len(ports) < len(slices.DeleteFunc(slices.Clone(n.tree.GPUs), func(other *topology.Device) bool { return !shareSwitch(other, ports[0]) }))
}

// spare reports whether the GPUs may be fully served without a port, though it is of the same kind as theirs.
func (n *node) spare(p *topology.Port, good []*topology.Port, unknown int) bool {
	certain := unknown == 0 && !slices.ContainsFunc(good, func(other *topology.Port) bool { return other.NIC.PCI == nil })
	byTree, beside := false, false
	for _, gpu := range n.tree.GPUs {
		served := slices.ContainsFunc(good, func(other *topology.Port) bool { return shareSwitch(gpu, other) })
		if shareSwitch(gpu, p) && certain && (!served || n.allGPUs && n.switchIsShort(gpu, good)) {
			return false
		}
		byTree, beside = byTree || served, beside || shareSwitch(gpu, p)
	}
	if beside && certain && n.allGPUs { // a port for storage does not make up the number
		good = slices.DeleteFunc(slices.Clone(good), func(other *topology.Port) bool { return !n.besideGPU(other) })
	}
	gpus := len(n.tree.GPUs)
	switch {
	case byTree && !beside && n.allGPUs && p.NIC.PCI != nil, gpus > 1 && gpus == len(good) && n.allGPUs:
		return true
	case !beside && (byTree || n.unknownFunctions > 0), gpus > 1 && gpus <= len(good)+unknown && len(good) <= gpus+n.unknownFunctions:
		check := portRate
		if p.Down() {
			check = portState
		}
		n.skip(check, "cannot tell whether a GPU needs "+p.Name()+", which is down or slow")
		return true
	}
	return false
}
