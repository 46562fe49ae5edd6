package results

import "time"

// Verdict is what an acceptance, or one of its criteria, comes to.
type Verdict string

// The verdicts. An acceptance is rejected if any criterion is, and otherwise accepted unless one cannot tell.
const (
	Accepted   Verdict = "accepted"
	Rejected   Verdict = "rejected"
	CannotTell Verdict = "cannot_tell"
	// NotJudged is for a criterion that had nothing to be held to, and on which the verdict does not depend.
	NotJudged Verdict = "not_judged"
)

// Acceptance is what ginbench accept makes of the rest of its record.
type Acceptance struct {
	Verdict Verdict `json:"verdict"`
	Summary string  `json:"summary"`
	Drain   []Drain `json:"drain"`
	// DrainList has the nodes of Drain as a Slurm host list, such as n[2-3,7]. It leaves out a name that Slurm
	// would read as anything but that one node.
	DrainList string      `json:"drain_list"`
	Criteria  []Criterion `json:"criteria"`
	// TooNoisy says that the verdict is "cannot tell" because figures did not repeat.
	TooNoisy bool `json:"too_noisy,omitempty"`
	// Nodes has every host of the job. Records of older releases have none.
	Nodes []Node `json:"nodes,omitempty"`
}

// Drain is a node to take out of service.
type Drain struct {
	Node    string   `json:"node"` // Slurm's name for it, or else the host's
	Reasons []string `json:"reasons"`
}

// Criterion is one thing that was required, in words.
type Criterion struct {
	Name     string  `json:"name"`
	Verdict  Verdict `json:"verdict"`
	Measured string  `json:"measured"`
	Required string  `json:"required,omitempty"`
	// Figure has the numbers, if the criterion is the speed of a collective or of a class of links.
	Figure *Figure `json:"figure,omitempty"`
}

// Figure is a rate beside what it was held to. That of a collective is its bus bandwidth.
type Figure struct {
	Test  string `json:"test"`  // pairs, or a collective
	Bytes int64  `json:"bytes"` // of a put, or of the collective's array
	// BytesPerS is that of the slowest link or rail, and MedianBytesPerS the median, if there are several.
	BytesPerS       float64      `json:"bytes_per_s"`
	MedianBytesPerS *float64     `json:"median_bytes_per_s,omitempty"`
	Expected        *Expectation `json:"expected,omitempty"`          // nil if it cannot be known
	LimitBytesPerS  *float64     `json:"limit_bytes_per_s,omitempty"` // the user's floor
}

// Expectation is the rate that the narrowest part of a path allows.
type Expectation struct {
	BytesPerS float64 `json:"bytes_per_s"`
	Part      Part    `json:"part"`
	// AtMost says that a sound machine may be slower, so that falling short shows no fault.
	AtMost bool `json:"at_most,omitempty"`
}

// Part is a part of a machine that data passes through.
type Part string

// The parts.
const (
	PartNVLink Part = "nvlink"
	PartPCIe   Part = "pcie"
	PartCPU    Part = "cpu"    // the way through it, from a GPU to a NIC or to another GPU
	PartMember Part = "member" // one of a bond, or one plane of a NIC
	PartNIC    Part = "nic"
	PartMemory Part = "memory" // of a host, between its ranks
)

// Node is the verdict on one host.
type Node struct {
	Host string `json:"host"`
	Node string `json:"node"` // as in Drain
	// Verdict is Rejected for a node to drain. It is Accepted only if the node was covered, and all that is
	// wrong with the run is blamed on other nodes.
	Verdict Verdict `json:"verdict"`
	// Uncovered names the GPUs and ports that carried no checked traffic, such as "mlx5_3" and "GPU 0000:1b:00.0".
	Uncovered []string `json:"uncovered,omitempty"`
	// Rails has an entry for each of the host's Ports, in their order.
	Rails []Rail `json:"rails,omitempty"`
}

// Rail is what one port of a host carried to other hosts.
type Rail struct {
	Port    string  `json:"port"`
	Verdict Verdict `json:"verdict"`
	// BytesPerS is the median over the port's pairs, where a dead one counts as 0. It is nil if there was none.
	BytesPerS *float64     `json:"bytes_per_s,omitempty"`
	Expected  *Expectation `json:"expected,omitempty"`
}

// StageName names a part of ginbench accept.
type StageName string

// The stages, in their order.
const (
	StageDoctor      StageName = "doctor"
	StagePairs       StageName = "pairs"
	StageCheck       StageName = "check"
	StageCollectives StageName = "collectives"
	StageRails       StageName = "rails" // the collectives, on every rail at once
	StageWatch       StageName = "watch" // the pairs again, for as long as was asked or there is a cause to find
)

// Stage is a part of the schedule. Its times are zero until it has started, and has run to its end.
type Stage struct {
	Name      StageName `json:"name"`
	ExpectedS float64   `json:"expected_s"`
	Started   time.Time `json:"started,omitzero"`
	Finished  time.Time `json:"finished,omitzero"`
}

// PortUse is what a port's own counters showed during ginbench accept or pairs. A count is nil if it could not be read.
type PortUse struct {
	Host string `json:"host"`
	Port string `json:"port"`
	// PairsBytes is the lesser of what it sent and received while pairs were measured.
	PairsBytes *int64 `json:"pairs_bytes,omitempty"`
	// CollectivesBytes is the same for the collectives.
	CollectivesBytes *int64 `json:"collectives_bytes,omitempty"`
	// Incidents are the times at which it had no link.
	Incidents []Incident `json:"incidents,omitempty"`
}
