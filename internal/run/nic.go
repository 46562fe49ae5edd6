package run

import (
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/linerate"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport"
)

// transportOptions has what every transport of this rank is opened with.
func (r *rank) transportOptions(name string, deviceMemory bool) transport.Options {
	options := transport.Options{Name: name, Interface: r.Interface, NIC: r.NIC, RDMA: r.RDMA, DeviceMemory: deviceMemory}
	if r.port != "" && r.overTCP {
		options.Interface = r.port
	} else if r.port != "" {
		options.NIC = r.port
	}
	// MPI has barriers of its own, and may bring a libibverbs that must not find another loaded.
	options.NoRDMA = r.Transport.OnlyLibrary
	var own ownGPU
	if work, chooses := r.Work.(interface{ intendedGPU(*rank) ownGPU }); chooses {
		own = work.intendedGPU(r)
	} else {
		own = pickGPU(r.job)
	}
	if own.device != nil {
		options.GPU = own.device.PCI
	}
	return options
}

func (b Benchmark) intendedGPU(r *rank) (own ownGPU) {
	if b.allowsGPU(r) {
		own = pickGPU(r.job)
	}
	return own
}

func (c Collective) intendedGPU(r *rank) (own ownGPU) {
	if c.allowsGPU(r) {
		own, _ = c.pickGPU(r) // which is called again to open it
	}
	return own
}

// useNIC has the next placement record the NIC that a domain sends through.
func (r *rank) useNIC(domain *transport.Domain) { r.recorder.path = fabricOf(domain).Traits() }

// useBackEnd records no NIC if the domain carries only barriers. MPI and NCCL do not say which NICs they take.
func (r *rank) useBackEnd(name string, domain *transport.Domain) {
	if name != domain.Describe().Name {
		r.recorder.path = fabric.Traits{}
	}
}

// nicInfo is a rank's NIC, before the rank has a CPU.
type nicInfo struct {
	NIC      *results.NIC `json:",omitempty"`
	NearCPUs []int        `json:"-"`
	// FromCPU says that the distance is to be found from the rank's CPU, and Local has the allowed ones at PHB.
	FromCPU  bool     `json:",omitempty"`
	Local    []int    `json:",omitempty"`
	Warnings []string `json:",omitempty"`
}

// describeNIC takes a name, or several with commas, of which nothing more can be said.
func describeNIC(host *topology.Host, name string, gpu *results.GPU, cpus []sys.CPU) (info nicInfo) {
	info.NIC = &results.NIC{Name: name}
	var pci *topology.Device
	var rate float64
	if port := host.Port(name); port != nil && !strings.Contains(name, ",") {
		info.NIC.Name, info.NIC.LinkLayer, pci, rate = port.Name(), port.LinkLayer, port.NIC.PCI, port.LineRate()
		info.NearCPUs, info.NIC.Virtual = host.CPUsNear(pci), pci == nil && port.Interface != "" && !host.Interface(port.Interface).Hardware
		if host.TopoFileErr != nil {
			info.Warnings = append(info.Warnings, host.TopoFileErr.Error())
		}
		// A library may offer no other, as verbs does where only a management NIC has an IP address.
		if why := host.PassedOver(port); why != "" && port.NIC.Owner == nil {
			info.Warnings = append(info.Warnings, "a rank is on "+port.Name()+", which is not the compute fabric's: "+why+"; see ginbench info")
		}
		if missing := host.Missing(); len(missing) > 0 {
			info.Warnings = append(info.Warnings, missing[0].Name()+" is "+missing[0].State+", so a rank may be using another NIC in its place; see ginbench info")
		}
	} else {
		link := host.Interface(name)
		pci, rate, info.NIC.Virtual = link.PCI, link.Gbps, link.MTU > 0 && !link.Hardware
	}
	if rate > 0 {
		info.NIC.GbitPerS = &rate
	}
	if gpu != nil {
		info.NIC.Distance = host.Distance(host.Device(gpu.PCI), pci).String()
		return info
	}
	info.FromCPU = true
	for _, cpu := range cpus {
		distance := host.DistanceFromCPU(cpu.ID, pci)
		info.FromCPU = info.FromCPU && distance != topology.Unknown
		if distance == topology.PHB {
			info.Local = append(info.Local, cpu.ID)
		}
	}
	return info
}

// from completes the description, for a rank that has been given these CPUs.
func (info nicInfo) from(cpus []int) *results.NIC {
	if info.FromCPU && len(cpus) > 0 {
		info.NIC.Distance = topology.SYS.String()
		if slices.Contains(info.Local, cpus[0]) {
			info.NIC.Distance = topology.PHB.String()
		}
	}
	return info.NIC
}

// addLineRates is called with the record locked.
func (r *recorder) addLineRates(rows []results.Row) {
	for i := range rows {
		row := &rows[i]
		row.LineRateShare = linerate.Share(r.record.Ranks, row)
		if linerate.Exceeded(row) {
			r.warn("a figure is above the line rate, so its data did not all cross the wire")
		}
		if r.NIC != "" && linerate.SharedMemory(row) {
			r.warn("UCX uses shared memory within a host, whatever --nic says; set UCX_TLS=rc to use only the NICs")
		}
	}
}

// noteCounters is for the formats that have no place for them.
func (r *recorder) noteCounters() {
	if name := r.Format.Name; name != format.Table.Name && name != "json" {
		for _, line := range format.CounterLines(r.record.Results) {
			r.remark("note", "a counter moved: "+line)
		}
	}
}

// noteRails explains a run that failed before its first row. Sysfs does not show which rails can reach each other.
func (r *recorder) noteRails() {
	if r.record.Status == results.Failed && len(r.record.Results) == 0 && crossesRails(r.record.Ranks) {
		r.remark("note", "the ranks are on different NICs; if rails cannot reach each other, use one rail with --nic, or a group for each rail with --split")
	}
}

func crossesRails(ranks []results.Rank) bool {
	hosts, nics := map[string]bool{}, map[string]bool{}
	for _, rank := range ranks {
		if rank.NIC != nil && rank.NIC.LinkLayer != "" {
			hosts[rank.Host], nics[rank.NIC.Name] = true, true
		}
	}
	return len(hosts) > 1 && len(nics) > 1
}
