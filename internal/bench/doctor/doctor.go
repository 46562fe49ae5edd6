package doctor

import (
	"fmt"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/results"
)

// The names of the checks. Those under hosts/ set like against like.
const (
	pcieWidth  = "node/pcie_width"
	pcieSpeed  = "node/pcie_speed"
	portState  = "node/port_state"
	portRate   = "node/port_rate"
	linkFlaps  = "node/link_flaps"
	portErrors = "node/port_errors"
	pauses     = "node/pauses"
	acs        = "node/acs"
	gpuDirect  = "node/gpudirect"
	throttle   = "node/gpu_throttle"
	gpuMemory  = "node/gpu_memory"
	nvLinks    = "node/nvlinks"
	nvFabric   = "node/nvlink_fabric"
	topoFile   = "node/topology_file"
	governor   = "node/governor"
	memlock    = "node/locked_memory"
	rdma       = "node/rdma_transport"
	binding    = "node/binding"
	devices    = "hosts/devices"
	firmware   = "hosts/firmware"
	driver     = "hosts/driver"
	kernel     = "hosts/kernel"
	mtu        = "hosts/mtu"
)

var checks = []results.Check{
	{Name: pcieWidth, Claim: "each PCIe link to a GPU or NIC is as wide as its ends allow"},
	{Name: pcieSpeed, Claim: "each PCIe link to a GPU or NIC is as fast as its ends allow"},
	{Name: portState, Claim: "the fabric's RDMA ports are active"},
	{Name: portRate, Claim: "no port is slower than the others of its model"},
	{Name: linkFlaps, Claim: "no port's link keeps going down"},
	{Name: portErrors, Claim: "no port's error counters stand out, rise while it is idle, or are full"},
	{Name: pauses, Claim: "no port has had a pause storm, or is paused while it is idle"},
	{Name: acs, Claim: "no PCIe switch redirects a GPU's peer traffic to the CPU"},
	{Name: gpuDirect, Claim: "the NICs can reach GPU memory"},
	{Name: throttle, Claim: "no GPU is lost, or slowed by heat or its power supply"},
	{Name: gpuMemory, Claim: "no GPU has uncorrected ECC errors, or a bad row that is not remapped"},
	{Name: nvLinks, Claim: "each GPU has all its NVLinks up"},
	{Name: nvFabric, Claim: "each GPU has joined its NVSwitch fabric"},
	{Name: topoFile, Claim: "NCCL's topology file fits the host"},
	{Name: governor, Claim: "the CPUs' governor is performance"},
	{Name: memlock, Claim: "each rank may lock enough memory for RDMA"},
	{Name: rdma, Claim: "this build of ginbench can use the active RDMA ports"},
	{Name: binding, Claim: "each rank may run on the NUMA node of its GPU or NIC"},
	{Name: devices, Claim: "similar hosts have the same number of GPUs and active ports, at the same rate"},
	{Name: firmware, Claim: "NICs of one model have the same firmware"},
	{Name: driver, Claim: "the hosts have the same GPU and NIC drivers"},
	{Name: kernel, Claim: "the hosts run the same kernel"},
	{Name: mtu, Claim: "similar interfaces have the same MTU"},
}

// Report is what one rank saw.
type Report struct {
	Host     string
	Dump     string // the tree that was read in place of the host's own, if any
	Notes    []note
	Settings []setting
}

// note is a finding, a reason for a skip, or a remark on a pass.
type note struct {
	Check   string
	Outcome results.Outcome
	Device  string
	Text    string
	Drain   bool
}

// severity says what a finding calls for.
type severity bool

const (
	drain  severity = true
	advice severity = false
)

func (r *Report) find(check string, s severity, device, seen, expected, try string) {
	r.Notes = append(r.Notes, note{check, results.Fail, device, fmt.Sprintf("%s; expected %s; %s", seen, expected, try), bool(s)})
}

func (r *Report) skip(check, reason string) {
	r.Notes = append(r.Notes, note{Check: check, Outcome: results.Skip, Text: reason})
}

// skipSome does nothing if there are no devices.
func (r *Report) skipSome(check, reason string, devices []string) {
	if len(devices) > 0 {
		r.skip(check, reason+": "+some(devices))
	}
}

// some keeps a list short enough to read.
func some(names []string) string {
	const maxListed = 8
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}

// Request says what a rank is to look at.
type Request struct {
	Host            string
	Root            string // of sysfs. Any but topology.Sysfs is a dump, and then nothing else is read
	Rank, LocalRank int
	NamedTransport  bool // so the one that auto would take does not matter
}

// Look reads what differs by rank, and on a host's first rank all the rest. Call it before the thread is pinned.
func Look(request Request) Report {
	const patience = 10 * time.Second // reading a NIC's attribute waits for its firmware, which may be stuck
	report, answered := within(patience, func() Report {
		if request.Root != topology.Sysfs {
			return look(request, nil)
		}
		return look(request, thisProcess(request))
	})
	if !answered {
		report.Host = request.Host
		for _, c := range checks {
			report.skip(c.Name, fmt.Sprintf("reading %s did not end in %v; a driver or a file system may be stuck", request.Root, patience))
		}
	}
	return report
}

// within leaves a call that takes too long to finish by itself.
func within[Value any](limit time.Duration, call func() Value) (value Value, answered bool) {
	done := make(chan Value, 1)
	go func() { done <- call() }()
	select {
	case value = <-done:
		return value, true
	case <-time.After(limit):
		return value, false
	}
}

// node is a host under examination.
type node struct {
	Report
	tree *topology.Host

	unknownFunctions int              // on the PCI bus, whose class or maker is unreadable: each may be a GPU
	allGPUs          bool             // the tree's list of them is whole
	fabric           []*topology.Port // the ports that jobs are meant to use
	taken            []*topology.Port // others, which ranks are given all the same
}

// look takes no process for a dump.
func look(request Request, own *process) Report {
	n := &node{Report: Report{Host: request.Host}, tree: topology.Read(request.Root)}
	n.countGPUs()
	n.checkPorts()
	if own != nil && request.LocalRank > 0 {
		n.Report = Report{Host: request.Host}
	} else {
		n.checkLinks()
		n.checkCounters(n.readCounts())
		n.checkTopoFile()
		n.checkACS()
		n.checkGPUDirect()
		n.checkGovernor()
		n.noteVersions()
		n.noteMTUs()
	}
	if own == nil {
		n.Dump = request.Root
		for _, check := range []string{throttle, gpuMemory, nvLinks, nvFabric, memlock, rdma, binding, kernel} {
			n.skip(check, "a dump of sysfs does not show it")
		}
	} else {
		n.checkProcess(request, own)
	}
	return n.Report
}

// text reads an attribute by its path in the tree.
func (n *node) text(path string) string { return topology.Text(n.tree.Root, path) }
