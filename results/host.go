package results

import "time"

// Probes say how fast the hosts themselves were while a row was measured. They are fixed loops that run between
// rounds and use no transport. Each figure is a mean over the ranks that have it.
type Probes struct {
	// FlagNs is the time for a flag in shared memory to pass from one rank's core to that of the next on its host.
	FlagNs    *float64 `json:"flag_ns,omitempty"`
	SyscallNs *float64 `json:"syscall_ns,omitempty"` // of getppid
	CopyNs    *float64 `json:"copy_ns,omitempty"`    // of 4 KiB, within the cache
	// Stolen is the share of the time in which the hypervisor or another thread had the rank's CPU.
	Stolen *float64 `json:"stolen,omitempty"`
	// Overhead is the share of the launch, up to the end of the row, that the probes themselves took.
	Overhead *float64 `json:"overhead,omitempty"`
}

// Period describes the cycles that a row of a burn-in stands for: its own, and the following ones whose rows were
// dropped to keep the record small. The row's other figures are those of its own cycle.
type Period struct {
	Cycles int `json:"cycles"`
	// Started is when the row began in the first of them, and Finished when it ended in the last.
	Started  time.Time `json:"started"`
	Finished time.Time `json:"finished"`
	MeanUS   *float64  `json:"mean_us"` // the mean of their means
	MaxUS    *float64  `json:"max_us,omitempty"`
	// LongestRoundS is the longest time from the end of one round to the end of the next, timed or not.
	LongestRoundS     float64   `json:"longest_round_s"`
	LongestRoundEnded time.Time `json:"longest_round_ended"`
}

// Host is what a host has, whether or not a rank uses it. All rates are for one direction, and nil if unknown.
type Host struct {
	Name string `json:"name"`
	Node string `json:"node,omitempty"` // Slurm's name for it
	// Switches are those above it in Slurm's topology, from the top down to its leaf.
	Switches []string  `json:"switches,omitempty"`
	GPUs     []HostGPU `json:"gpus,omitempty"`
	// Ports are those of the fabric: its RDMA ports, or else its network interfaces.
	Ports []Port `json:"ports,omitempty"`
}

// PCIe is what a device's PCIe links carry, after their line code and before the headers of packets.
type PCIe struct {
	// PCIeGbitPerS is the narrowest link on a GPU's way to the nearest NIC, or on a NIC's to the nearest GPU, as far
	// as the switch that the two share, or else the CPU.
	PCIeGbitPerS *float64 `json:"pcie_gbit_per_s,omitempty"`
	// CPUGbitPerS is the narrowest on the way to the CPU. Devices with the same RootPort share the last link.
	CPUGbitPerS *float64 `json:"cpu_gbit_per_s,omitempty"`
	RootPort    string   `json:"root_port,omitempty"`
}

// HostGPU is a GPU of a host.
type HostGPU struct {
	PCI  string `json:"pci"` // as the kernel spells it, in lower case
	UUID string `json:"uuid,omitempty"`
	PCIe
	// NVLinkGbitPerS is the sum of the links that are up, at the rate that NVML gives. It is 0 if there is none.
	NVLinkGbitPerS *float64 `json:"nvlink_gbit_per_s,omitempty"`
	// NVLinks counts those by their other end: a GPU's PCI address, or NVSwitch.
	NVLinks map[string]int `json:"nvlinks,omitempty"`
	// NVLinkDomain is the same for GPUs that reach each other by NVLink, on whichever host. It is empty on
	// machines whose NVLink cannot leave the host.
	NVLinkDomain string `json:"nvlink_domain,omitempty"`
}

// NVSwitch stands for any switch at the other end of an NVLink.
const NVSwitch = "switch"

// Port is an RDMA port or a network interface, under the name that a rank's NIC has.
type Port struct {
	Name string `json:"name"`
	// GbitPerS is that of the whole, with all members of a bond or all planes.
	GbitPerS *float64 `json:"gbit_per_s,omitempty"`
	// Members counts those, if there are several. One stream may get only one member's share.
	Members int `json:"members,omitempty"`
	PCIe
	RDMA      bool   `json:"rdma,omitempty"`
	LinkLayer string `json:"link_layer,omitempty"` // InfiniBand or Ethernet; EFA and Slingshot have neither
	Virtual   bool   `json:"virtual,omitempty"`    // as for a NIC
	Down      bool   `json:"down,omitempty"`
}
