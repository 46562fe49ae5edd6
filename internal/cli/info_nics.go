package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/variables"
	"github.com/ginbench/ginbench/internal/sys/topology"
)

// nicTable sets a host's RDMA ports against its GPUs.
type nicTable struct {
	Sysfs    string    `json:"sysfs"`
	TopoFile string    `json:"topo_file,omitempty"`
	Warnings []string  `json:"warnings,omitempty"`
	GPUs     []string  `json:"gpus"` // PCI addresses
	NICs     []nicPort `json:"nics"`
}

type nicPort struct {
	Name       string  `json:"name"`
	PCI        string  `json:"pci,omitempty"`
	State      string  `json:"state,omitempty"`
	GbitPerS   float64 `json:"gbit_per_s,omitempty"`
	LinkLayer  string  `json:"link_layer,omitempty"`
	NUMANode   *int    `json:"numa_node,omitempty"`
	PassedOver string  `json:"passed_over,omitempty"`
	// These are by GPU. TakenBy is for a job with a rank on every one.
	Distances []string `json:"distances"`
	TakenBy   []bool   `json:"taken_by"`
}

func newNICTable(host *topology.Host) nicTable {
	table := nicTable{Sysfs: host.Root, TopoFile: variables.Value("NCCL_TOPO_FILE", host.TopoFile), GPUs: []string{}, NICs: []nicPort{}}
	for _, err := range append(host.Unread, host.TopoFileErr) {
		if err != nil {
			table.Warnings = append(table.Warnings, variables.Redact(err.Error(), variables.Own()))
		}
	}
	var ranks []topology.Rank
	for _, gpu := range host.GPUs {
		table.GPUs, ranks = append(table.GPUs, gpu.Address), append(ranks, topology.Rank{GPU: gpu.Address})
	}
	chosen := host.Choose(ranks, host.Ports())
	for _, p := range host.Ports() {
		row := nicPort{Name: p.Name(), State: p.State, GbitPerS: p.LineRate(), LinkLayer: p.LinkLayer, PassedOver: variables.Redact(host.PassedOver(p), variables.Own()),
			Distances: []string{}, TakenBy: []bool{}}
		if pci := p.NIC.PCI; pci != nil {
			row.PCI = pci.Address
			if pci.NUMA >= 0 {
				row.NUMANode = &pci.NUMA
			}
		}
		for i, gpu := range host.GPUs {
			row.Distances, row.TakenBy = append(row.Distances, host.Distance(gpu, p.NIC.PCI).String()), append(row.TakenBy, chosen[i] == p && !p.Down())
		}
		table.NICs = append(table.NICs, row)
	}
	return table
}

func (t nicTable) String() string {
	var page strings.Builder
	note := func(words string) { page.WriteString(text.Wrap("  ", "    ", text.Printable(words))) }
	page.WriteString("\nNICs")
	if t.Sysfs != topology.Sysfs {
		page.WriteString(" of the dump in " + text.Printable(t.Sysfs))
	}
	page.WriteString("\n")
	if len(t.NICs) == 0 {
		note("no RDMA device")
	} else {
		page.WriteString(t.grid())
	}
	for _, nic := range t.NICs {
		if nic.PassedOver != "" {
			note(nic.Name + " is passed over: " + nic.PassedOver)
		}
	}
	if len(t.NICs) > 0 && len(t.GPUs) > 0 {
		var gpus []string
		for i, address := range t.GPUs {
			gpus = append(gpus, fmt.Sprintf("GPU%d=%s", i, address))
		}
		note("* marks the NIC that a GPU's rank takes. PIX crosses one PCIe switch, PXB several, PHB the CPU, and SYS the link between NUMA nodes.")
		note(strings.Join(gpus, " "))
	}
	if t.TopoFile != "" {
		note("distances follow NCCL_TOPO_FILE=" + t.TopoFile)
	}
	for _, warning := range t.Warnings {
		note("warning: " + warning)
	}
	return page.String()
}

func (t nicTable) grid() string {
	var cells strings.Builder
	grid := tabwriter.NewWriter(&cells, 0, 0, 2, ' ', 0)
	line := func(fields []string) { _, _ = fmt.Fprintln(grid, "  "+strings.Join(fields, "\t")) } // to memory
	titles := []string{"NIC", "state", "Gb/s", "link", "NUMA"}
	for i := range t.GPUs {
		titles = append(titles, "GPU"+strconv.Itoa(i))
	}
	line(titles)
	for _, nic := range t.NICs {
		fields := []string{text.Printable(nic.Name), cmp.Or(nic.State, "-"), "-", cmp.Or(nic.LinkLayer, "-"), "-"}
		if nic.GbitPerS > 0 {
			fields[2] = strconv.FormatFloat(nic.GbitPerS, 'f', -1, 64)
		}
		if nic.NUMANode != nil {
			fields[4] = strconv.Itoa(*nic.NUMANode)
		}
		for i, distance := range nic.Distances {
			fields = append(fields, cmp.Or(distance, "-")+text.If(nic.TakenBy[i], "*"))
		}
		line(fields)
	}
	_ = grid.Flush()
	return cells.String()
}
