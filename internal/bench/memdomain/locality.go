package memdomain

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/sys"
)

// Locality says where a device is. What the system does not say is nil.
type Locality struct {
	Device   string // its name or PCI address, if there is one
	Node     *int   // NUMA
	Distance *int   // from the node of this rank's first CPU, on the scale where 10 is local
}

// Locality is of the GPU for its kinds of memory, and otherwise of the transport's NIC.
func (d *Domain) Locality(kind Kind) Locality {
	device, cpu := d.abilities.NIC, 0
	if (kind == Device || kind == Pinned) && d.gpu != nil {
		device = d.gpu.Device.PCI
	}
	if allowed, err := sys.AllowedCPUs(); err == nil {
		cpu = allowed[0].ID
	}
	return locate(os.DirFS("/sys"), device, cpu)
}

func locate(sysfs fs.FS, device string, cpu int) Locality {
	l := Locality{Device: device}
	nic := strings.TrimSuffix(strings.TrimSuffix(device, "-rdm"), "-dgrm") // as EFA names its domains
	for _, folder := range []string{"bus/pci/devices/" + strings.ToLower(device), "class/infiniband/" + nic + "/device",
		"class/cxi/" + nic + "/device", "class/net/" + nic + "/device"} {
		text, _ := fs.ReadFile(sysfs, folder+"/numa_node")
		if node, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && node >= 0 && l.Node == nil {
			l.Node = &node
		}
	}
	// A node's distances are to each of the nodes in order, whose numbers may have gaps.
	nodes, own := nodesIn(sysfs, "devices/system/node"), nodesIn(sysfs, "devices/system/cpu/cpu"+strconv.Itoa(cpu))
	if l.Node == nil || len(own) == 0 {
		return l
	}
	text, _ := fs.ReadFile(sysfs, "devices/system/node/node"+strconv.Itoa(own[0])+"/distance")
	if distances, index := strings.Fields(string(text)), slices.Index(nodes, *l.Node); index >= 0 && index < len(distances) {
		if distance, err := strconv.Atoi(distances[index]); err == nil {
			l.Distance = &distance
		}
	}
	return l
}

func nodesIn(sysfs fs.FS, folder string) (nodes []int) {
	names, _ := fs.Glob(sysfs, folder+"/node[0-9]*")
	for _, name := range names {
		if node, err := strconv.Atoi(strings.TrimPrefix(path.Base(name), "node")); err == nil {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	return nodes
}
