package topology

import (
	"path/filepath"
	"strconv"
	"strings"
)

// Distance is what lies between two devices, in NCCL's words. Less is nearer.
type Distance int

// The distances.
const (
	PIX     Distance = iota + 1 // one PCIe switch
	PXB                         // several switches
	PHB                         // the CPU, within a NUMA node
	SYS                         // the link between NUMA nodes
	Unknown                     // the tree does not say
)

// String is empty for Unknown.
func (d Distance) String() string {
	return map[Distance]string{PIX: "PIX", PXB: "PXB", PHB: "PHB", SYS: "SYS"}[d]
}

// Distance takes nil for a device that is not in the tree.
func (h *Host) Distance(a, b *Device) Distance {
	if a == nil || b == nil {
		return Unknown
	}
	switch shared := sharedSwitches(a, b); {
	case shared > 0 && shared == len(a.switches) && shared == len(b.switches):
		return PIX
	case shared > 0:
		return PXB
	case (a.NUMA < 0 || b.NUMA < 0) && a.hostBridge != "" && a.hostBridge == b.hostBridge:
		return PHB
	}
	return h.between(a.NUMA, b.NUMA)
}

func sharedSwitches(a, b *Device) (n int) {
	for n < len(a.switches) && n < len(b.switches) && a.switches[n] == b.switches[n] {
		n++
	}
	return n
}

// DistanceFromCPU is PHB, SYS or Unknown.
func (h *Host) DistanceFromCPU(cpu int, d *Device) Distance {
	if d == nil {
		return Unknown
	}
	return h.between(h.NodeOfCPU(cpu), d.NUMA)
}

func (h *Host) between(a, b int) Distance {
	switch {
	case a >= 0 && b >= 0 && a != b:
		return SYS
	case a >= 0 && a == b || h.nodes == 1:
		return PHB
	}
	return Unknown
}

// NodeOfCPU returns a CPU's NUMA node, or -1.
func (h *Host) NodeOfCPU(cpu int) int {
	if node, known := h.nodeOfCPU[cpu]; known {
		return node
	}
	return -1
}

func (h *Host) readNUMA() {
	const maxCPUs = 8192 // that Linux can be built for
	h.nodeOfCPU = map[int]int{}
	folder := filepath.Join(h.Root, "devices/system/node")
	for _, name := range h.list(folder) {
		node, err := strconv.Atoi(strings.TrimPrefix(name, "node"))
		if err != nil {
			continue
		}
		h.nodes++
		for span := range strings.SplitSeq(Text(folder, name, "cpulist"), ",") {
			from, to, _ := strings.Cut(span, "-")
			first, err := strconv.Atoi(from)
			last, _ := strconv.Atoi(to)
			for cpu := first; err == nil && cpu <= max(first, last) && cpu < maxCPUs; cpu++ {
				h.nodeOfCPU[cpu] = node
			}
		}
	}
}
