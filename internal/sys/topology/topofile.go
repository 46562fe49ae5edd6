package topology

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/sys/bounded"
)

// position is where NCCL's topology file puts a device. A VM's own tree may be flat, so clouds ship such a file.
type position struct {
	node     int
	switches []string
	class    int // the first byte, such as 3 for a GPU; 0 if the file does not say
}

type xmlPCI struct {
	Address string   `xml:"busid,attr"`
	Class   string   `xml:"class,attr"`
	Below   []xmlPCI `xml:"pci"`
}

type xmlSystem struct {
	XMLName xml.Name `xml:"system"`
	CPUs    []struct {
		Node  string   `xml:"numaid,attr"`
		Below []xmlPCI `xml:"pci"`
	} `xml:"cpu"`
}

const maxTopoFileBytes = 4 << 20

// readTopoFile applies the file that NCCL would read. It warns if the file fits this host only in part. It ignores
// a file if the host lacks half of its devices, or a NUMA node that it puts one on.
func (h *Host) readTopoFile() {
	const usual = "/var/run/nvidia-topologyd/virtualTopology.xml"
	setting, set := h.NCCL.Lookup("NCCL_TOPO_FILE")
	name := setting.Value
	if !set && h.Root == Sysfs && exists(usual) {
		name = usual
	}
	if name == "" {
		return
	}
	positions, err := h.readPositions(name)
	var strangers []string
	for _, address := range slices.Sorted(maps.Keys(positions)) {
		at, class := positions[address], integer(0, h.Root, "bus/pci/devices", address, "class")>>16
		if !exists(h.Root, "bus/pci/devices", address) || class != 0 && at.class != 0 && class != at.class {
			strangers = append(strangers, address)
			delete(positions, address)
		} else if at.node >= 0 && h.nodes > 0 && !exists(h.Root, "devices/system/node", fmt.Sprint("node", at.node)) {
			err = cmp.Or(err, fmt.Errorf("it puts %s on NUMA node %d, which this host lacks", address, at.node))
		}
	}
	var misfit error
	if strangers != nil {
		misfit = fmt.Errorf("this host lacks %d of its %d devices, such as %s", len(strangers), len(strangers)+len(positions), strangers[0])
	}
	switch {
	case len(positions) == 0:
		err = cmp.Or(err, errors.New("it names no PCI device of this host"))
	case len(strangers) >= len(positions):
		err = misfit
	}
	if err != nil {
		h.TopoFileErr = fmt.Errorf("NCCL_TOPO_FILE=%q is not used: %w", name, err)
		return
	}
	h.TopoFile, h.positions = name, positions
	for _, d := range h.devices {
		h.reposition(d)
	}
	// A file may leave out all the GPUs, as AWS's for p5 does, but not some.
	unlisted := slices.DeleteFunc(slices.Clone(h.GPUs), func(gpu *Device) bool { _, listed := positions[gpu.Address]; return listed })
	if len(unlisted) > 0 && len(unlisted) < len(h.GPUs) {
		misfit = fmt.Errorf("it leaves out %d of this host's %d GPUs, such as %s", len(unlisted), len(h.GPUs), unlisted[0].Address)
	}
	if misfit != nil {
		h.TopoFileErr = fmt.Errorf("NCCL_TOPO_FILE=%q fits only in part: %w", name, misfit)
	}
}

func (h *Host) readPositions(name string) (map[string]position, error) {
	text, err := bounded.ReadText(name, maxTopoFileBytes)
	if err != nil {
		return nil, err
	}
	var system xmlSystem
	if err := xml.NewDecoder(strings.NewReader(text)).Decode(&system); errors.Is(err, io.EOF) {
		return nil, errors.New("it has no <system> element")
	} else if err != nil {
		return nil, err
	}
	positions, switches := map[string]position{}, 0
	var walk func(below []xmlPCI, at position)
	walk = func(below []xmlPCI, at position) {
		for _, pci := range below {
			switch address := canonical(pci.Address); {
			case len(pci.Below) > 0 && at.switches == nil && h.Device(address) != nil:
				// A real switch may have devices that the file leaves out, as AWS's for p5 does the GPUs.
				walk(pci.Below, position{node: at.node, switches: append(slices.Clip(h.Device(address).switches), address)})
			case len(pci.Below) > 0:
				switches++ // whose addresses are made up, and need not differ
				walk(pci.Below, position{node: at.node, switches: append(slices.Clip(at.switches), strconv.Itoa(switches))})
			case pciAddress.MatchString(address):
				class, _ := strconv.ParseInt(pci.Class, 0, 32) // or 0
				positions[address] = position{at.node, at.switches, int(class >> 16)}
			}
		}
	}
	for _, cpu := range system.CPUs {
		node, err := strconv.Atoi(strings.TrimSpace(cpu.Node))
		if err != nil {
			return nil, fmt.Errorf("a <cpu> has numaid %q", cpu.Node)
		}
		walk(cpu.Below, position{node: max(node, -1)})
	}
	return positions, nil
}

// reposition also moves the further functions of a card, of which NCCL lists only the first.
func (h *Host) reposition(d *Device) {
	for _, address := range []string{d.Address[:len(d.Address)-1] + "0", d.Address} {
		if at, listed := h.positions[address]; listed {
			d.NUMA, d.switches = at.node, at.switches
		}
	}
}
