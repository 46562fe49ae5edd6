package topology

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/sys/bounded"
)

// position is where NCCL's topology file puts a device. A VM's own tree may be flat, so clouds ship such a file.
type position struct {
	node     int
	switches []string
}

type xmlPCI struct {
	Address string   `xml:"busid,attr"`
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
	here := false
	for address := range positions {
		here = here || exists(h.Root, "bus/pci/devices", address)
	}
	if err == nil && !here {
		err = errors.New("it names no PCI device of this host")
	}
	if err != nil {
		h.TopoFileErr = fmt.Errorf("NCCL_TOPO_FILE=%q is not used: %w", name, err)
		return
	}
	h.TopoFile, h.positions = name, positions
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
				walk(pci.Below, position{at.node, append(slices.Clip(h.Device(address).switches), address)})
			case len(pci.Below) > 0:
				switches++ // whose addresses are made up, and need not differ
				walk(pci.Below, position{at.node, append(slices.Clip(at.switches), strconv.Itoa(switches))})
			case pciAddress.MatchString(address):
				positions[address] = at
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
