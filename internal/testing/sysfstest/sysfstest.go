// Package sysfstest builds sysfs trees in the shapes of real nodes. Everything in a new tree is healthy.
package sysfstest

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

// Tree is a sysfs tree in a test's temporary folder. All paths are relative to Root.
type Tree struct {
	Root string
	GPUs []string // PCI addresses

	t     testing.TB
	buses int
	dirs  map[string]string // by PCI address, and by the name of a NIC
}

// New makes a host with 8 CPUs in each NUMA node, and no devices.
func New(t testing.TB, nodes int) *Tree {
	tree := &Tree{Root: t.TempDir(), t: t, dirs: map[string]string{}}
	for node := range nodes {
		tree.Write(fmt.Sprintf("devices/system/node/node%d/cpulist", node), fmt.Sprintf("%d-%d", 8*node, 8*node+7))
	}
	return tree
}

// Node has two sockets, 8 GPUs, and 4, 8 or 32 InfiniBand NICs of 400 Gb/s from mlx5_0 on. With 4, two GPUs
// share a switch and its NIC, and otherwise each GPU has a switch.
func Node(t testing.TB, nics int) *Tree {
	tree, switches := New(t, 2), min(nics, 8)
	for s := range switches {
		upstream := tree.Bridge(tree.RootPort(2 * s / switches))
		for range 8 / switches {
			tree.GPU(tree.Bridge(upstream))
		}
		for n := range nics / switches {
			tree.NIC(tree.Bridge(upstream), fmt.Sprintf("mlx5_%d", s*nics/switches+n), "InfiniBand", 400)
		}
	}
	return tree
}

// FlatVM has 8 GPUs and 8 NICs with no bridge above them, and no word of which of its two NUMA nodes they are on.
func FlatVM(t testing.TB) *Tree {
	tree := New(t, 2)
	for n := range 8 {
		tree.GPU("")
		tree.NIC("", fmt.Sprintf("mlx5_%d", n), "InfiniBand", 400)
	}
	return tree
}

// Write sets a file to a line.
func (tree *Tree) Write(path, line string) {
	tree.check(os.WriteFile(tree.prepare(path), []byte(line+"\n"), 0o644))
}

// Link makes a symbolic link to another path of the tree.
func (tree *Tree) Link(path, target string) {
	relative, err := filepath.Rel(filepath.Dir(path), target)
	tree.check(err)
	tree.check(os.Symlink(relative, tree.prepare(path)))
}

// Remove takes away a file or a folder.
func (tree *Tree) Remove(path string) { tree.check(os.RemoveAll(filepath.Join(tree.Root, path))) }

// Dir is the folder of the PCI function with this address, or this NIC's name. filepath.Dir of it is the bridge above.
func (tree *Tree) Dir(device string) string { return tree.dirs[device] }

// Port is the folder of a NIC's port.
func (tree *Tree) Port(nic string) string { return tree.dirs[nic] + "/infiniband/" + nic + "/ports/1" }

// RootPort adds a port of the CPU, on a host bridge of its own. Like the others, it returns the PCI address.
func (tree *Tree) RootPort(node int) string {
	return tree.add(fmt.Sprintf("devices/pci0000:%02x", tree.buses+1), strconv.Itoa(node), "0x060400", "0x8086", "pcieport")
}

// Bridge adds a port of a switch: below a root port or another switch the upstream one, and below that a downstream one.
func (tree *Tree) Bridge(parent string) string {
	return tree.below(parent, "0x060400", "0x1000", "pcieport")
}

// GPU adds one below a bridge, or below none.
func (tree *Tree) GPU(parent string) string {
	address := tree.below(parent, "0x030200", "0x10de", "nvidia")
	tree.GPUs = append(tree.GPUs, address)
	return address
}

// NIC adds one with an active port, and on that the interface "if_" + name.
func (tree *Tree) NIC(parent, name, linkLayer string, gbps int) string {
	address := tree.below(parent, "0x020700", "0x15b3", "mlx5_core")
	pci := tree.dirs[address]
	tree.dirs[name] = pci
	for class, dir := range map[string]string{"infiniband/" + name: pci + "/infiniband/" + name, "net/if_" + name: pci + "/net/if_" + name} {
		tree.Link("class/"+class, dir)
		tree.Link(dir+"/device", pci)
	}
	tree.fill(pci+"/infiniband/"+name, "fw_ver", "28.39.1002", "board_id", "MT_0000000838")
	tree.fill(tree.Port(name), "state", "4: ACTIVE", "phys_state", "5: LinkUp", "rate", fmt.Sprintf("%d Gb/sec (4X NDR)", gbps), "link_layer", linkLayer)
	tree.fill(pci+"/net/if_"+name, "speed", strconv.Itoa(1000*gbps), "mtu", "4092")
	return address
}

// Slingshot adds the NIC cxiN of 200 Gb/s, whose interface hsnN has this operstate.
func (tree *Tree) Slingshot(parent string, n int, state string) {
	pci, nic, link := tree.dirs[tree.below(parent, "0x020000", "0x17db", "cxi_ss1")], fmt.Sprint("cxi", n), fmt.Sprint("net/hsn", n)
	tree.dirs[nic] = pci
	for _, dir := range []string{"cxi/" + nic, link} {
		tree.Link("class/"+dir, pci+"/"+dir)
		tree.Link(pci+"/"+dir+"/device", pci)
	}
	tree.fill(pci+"/"+link, "operstate", state, "speed", "200000", "mtu", "9000")
}

func (tree *Tree) below(parent, class, vendor, driver string) string {
	if parent == "" {
		return tree.add("devices/pci0000:00", "-1", class, vendor, driver)
	}
	node, err := os.ReadFile(filepath.Join(tree.Root, tree.dirs[parent], "numa_node"))
	tree.check(err)
	return tree.add(tree.dirs[parent], string(node[:len(node)-1]), class, vendor, driver)
}

func (tree *Tree) add(above, node, class, vendor, driver string) string {
	tree.buses++
	address := fmt.Sprintf("0000:%02x:00.0", tree.buses)
	dir := above + "/" + address
	tree.dirs[address] = dir
	tree.fill(dir, "class", class, "vendor", vendor, "numa_node", node, "current_link_width", "16", "max_link_width", "16",
		"current_link_speed", "32.0 GT/s PCIe", "max_link_speed", "32.0 GT/s PCIe")
	tree.Link(dir+"/driver", "bus/pci/drivers/"+driver)
	tree.Link("bus/pci/devices/"+address, dir)
	return address
}

func (tree *Tree) fill(dir string, namesAndLines ...string) {
	for i := 0; i < len(namesAndLines); i += 2 {
		tree.Write(dir+"/"+namesAndLines[i], namesAndLines[i+1])
	}
}

func (tree *Tree) prepare(path string) string {
	path = filepath.Join(tree.Root, path)
	tree.check(os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

func (tree *Tree) check(err error) {
	tree.t.Helper()
	if err != nil {
		tree.t.Fatal(err)
	}
}
