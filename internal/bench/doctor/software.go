package doctor

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/results/variables"
	"github.com/ginbench/ginbench/internal/sys/ranges"
	"github.com/ginbench/ginbench/internal/sys/topology"
)

func (n *node) hasNVIDIA() bool {
	return slices.ContainsFunc(n.tree.GPUs, func(d *topology.Device) bool { return d.Vendor == topology.NVIDIA })
}

// checkGPUDirect looks for the modules that NCCL looks for. Without one there is dma-buf, which the proprietary
// kernel module does not export.
func (n *node) checkGPUDirect() {
	var needing []string // EFA and others have ways of their own
	for _, p := range n.fabric {
		if p.NIC.PCI != nil && p.NIC.PCI.Vendor == mellanox {
			needing = append(needing, p.Name())
		}
	}
	switch {
	case !n.hasNVIDIA() || n.fabric == nil:
		n.skip(gpuDirect, "found no NVIDIA GPU, or no RDMA port in use")
	case n.tree.HasPeerMemory():
	case needing != nil && n.tree.HasProprietaryDriver():
		n.find(gpuDirect, drain, strings.Join(needing, ","), "nvidia_peermem is not loaded, and the proprietary nvidia module has no dma-buf", "nvidia_peermem or dma-buf",
			"modprobe nvidia_peermem, or install NVIDIA's open kernel modules")
	case !n.tree.Has("module/nvidia"):
		n.skip(gpuDirect, "found no nvidia module")
	default:
		n.skip(gpuDirect, "nvidia_peermem is not loaded, and only a registration shows whether dma-buf works instead: ginbench check --mem_type device")
	}
}

// checkTopoFile drains no node, since the file is the job's setting.
func (n *node) checkTopoFile() {
	if err := n.tree.TopoFileErr; err != nil {
		n.find(topoFile, advice, "", variables.Redact(err.Error(), variables.Own()), "a file for this kind of machine, since NCCL follows whatever part of it fits",
			"set NCCL_TOPO_FILE to the right one, or unset it")
	} else if n.tree.TopoFile == "" {
		n.skip(topoFile, "none is set")
	}
}

func (n *node) checkGovernor() {
	const folder = "devices/system/cpu/"
	entries, _ := os.ReadDir(filepath.Join(n.tree.Root, folder)) // without which there is no governor to see
	cpus := map[string][]int{}
	for _, entry := range entries {
		if cpu, err := strconv.Atoi(strings.TrimPrefix(entry.Name(), "cpu")); err == nil && n.text(folder+entry.Name()+"/online") != "0" {
			name := n.text(folder + entry.Name() + "/cpufreq/scaling_governor")
			if !slices.Contains([]string{"performance", "powersave", "ondemand", "conservative", "schedutil", "userspace"}, name) {
				name = ""
			}
			cpus[name] = append(cpus[name], cpu)
		}
	}
	if len(cpus) == 0 {
		n.skip(governor, "no governor is shown")
	}
	for _, name := range slices.Sorted(maps.Keys(cpus)) {
		slices.Sort(cpus[name])
		if which := "CPU " + ranges.Format(cpus[name]); name == "" {
			n.skip(governor, "no governor is shown, as is usual in a virtual machine, for "+which)
		} else if name != "performance" {
			n.find(governor, advice, which, "the governor is "+name, "performance", "cpupower frequency-set -g performance")
		}
	}
}

// noteAmount is compared only among hosts of one product, since a job may mix them.
func (n *node) noteAmount(what, value string, amount float64) {
	n.Settings = append(n.Settings, setting{Check: devices, What: what, Kind: n.product(), Value: value, Amount: amount, Drain: true})
}

var version = regexp.MustCompile(`^\d+\.\d[\w.+~ -]*$`)

func (n *node) noteVersions() {
	var unread, modules []string
	var nics []*topology.NIC
	if n.hasNVIDIA() {
		modules = append(modules, "nvidia")
	}
	for _, p := range n.fabric {
		if nic := p.NIC; !slices.Contains(nics, nic) {
			nics = append(nics, nic)
			if version.MatchString(nic.Firmware) {
				n.Settings = append(n.Settings, setting{Check: firmware, What: "the firmware of " + model(nic), Device: nic.Name, Value: nic.Firmware})
			} else {
				unread = append(unread, nic.Name)
			}
		}
		if d := p.NIC.PCI; d != nil && d.Driver != "" && !slices.Contains(modules, d.Driver) {
			modules = append(modules, d.Driver)
		}
	}
	n.skipSome(firmware, "no version is shown for", unread)
	if nics == nil {
		n.skip(firmware, "no RDMA port in use")
	}
	unread = nil
	if modules == nil {
		n.skip(driver, "found no driver of a GPU or an RDMA NIC")
	}
	for _, module := range modules {
		if v := n.text("module/" + module + "/version"); version.MatchString(v) {
			n.Settings = append(n.Settings, setting{Check: driver, What: "the version of " + module, Device: module, Value: v})
		} else {
			unread = append(unread, module)
		}
	}
	n.skipSome(driver, "no version is shown, as is usual for the kernel's own drivers, for", unread)
}

// roceMTU is the largest of InfiniBand's that fits in a frame with the headers, as in the kernel's iboe_get_mtu.
func roceMTU(ethernet int) int {
	const headers = 96
	for size := 4096; size >= 256; size /= 2 {
		if size+headers <= ethernet {
			return size
		}
	}
	return 0
}

// noteMTUs takes the fabric's interfaces, or without a fabric all that are up, by name.
func (n *node) noteMTUs() {
	const minMTU = 68 // that IPv4 allows
	var unread []string
	before := len(n.Settings)
	add := func(name, kind string, roce bool) {
		switch size := n.tree.Interface(name).MTU; {
		case size < minMTU:
			unread = append(unread, name)
		case roce:
			size = roceMTU(size)
			n.Settings = append(n.Settings, setting{Check: mtu, What: "RoCE's MTU", Kind: kind, Device: name, Value: strconv.Itoa(size), Amount: float64(size), Drain: true})
		default:
			n.Settings = append(n.Settings, setting{Check: mtu, What: "the MTU", Kind: kind, Device: name, Value: strconv.Itoa(size)})
		}
	}
	for _, p := range n.fabric {
		if active(p) && p.Interface != "" {
			add(p.Interface, n.kind(p), p.LinkLayer == "Ethernet") // that of IP over InfiniBand does not bind RDMA
		}
	}
	if n.fabric == nil {
		entries, _ := os.ReadDir(filepath.Join(n.tree.Root, "class/net")) // without which there is no interface to see
		for _, entry := range entries {
			if name := entry.Name(); n.text("class/net/"+name+"/operstate") == "up" {
				add(name, name, false)
			}
		}
	}
	n.skipSome(mtu, "cannot read the MTU of", unread)
	if len(n.Settings) == before && unread == nil {
		n.skip(mtu, "found no interface that is up")
	}
}
