package results

import "time"

// SuspectKind says what ginbench pairs blames.
type SuspectKind string

// The kinds.
const (
	SuspectRank   SuspectKind = "rank"
	SuspectHost   SuspectKind = "host"
	SuspectLink   SuspectKind = "link"   // between two ranks, or with no Ranks between two hosts
	SuspectNIC    SuspectKind = "nic"    // one of a host's several
	SuspectRail   SuspectKind = "rail"   // the NICs of one name on all hosts, or what joins them
	SuspectSwitch SuspectKind = "switch" // the uplinks of a leaf switch
	SuspectFabric SuspectKind = "fabric" // nearly all links of a kind
)

// Suspect is the likely cause of some slow or dead pairs.
type Suspect struct {
	Kind   SuspectKind `json:"kind"`
	Ranks  []int       `json:"ranks,omitempty"`
	Hosts  []string    `json:"hosts"`
	NIC    string      `json:"nic,omitempty"` // of a NIC or a rail
	Pairs  int         `json:"pairs"`         // that it explains
	Dead   bool        `json:"dead,omitempty"`
	Reason string      `json:"reason"`
	// Incidents say when, in their order.
	Incidents []Incident `json:"incidents,omitempty"`
}

// IncidentKind says what was wrong with a link.
type IncidentKind string

// The kinds.
const (
	IncidentSlow  IncidentKind = "slow"
	IncidentLoss  IncidentKind = "loss"  // of packets
	IncidentStall IncidentKind = "stall" // nothing moved for seconds, and then it went on
	IncidentDown  IncidentKind = "down"
)

// Incident is a time during which something was seen to be wrong. A list of them is kept short: its last may
// stand for Count incidents, from the start of the first to the end of the last.
type Incident struct {
	Kind  IncidentKind `json:"kind"`
	From  time.Time    `json:"from"`
	To    time.Time    `json:"to"`
	Count int          `json:"count"`
	// BytesPerS is the rate of a slow link meanwhile.
	BytesPerS *float64 `json:"bytes_per_s,omitempty"`
}

// Link sums up the tries of a pair. Its row has the best figures of them all.
type Link struct {
	// NICs are those of the two ranks. Where a host has more NICs than ranks, two ranks have several rows.
	NICs  [2]string `json:"nics,omitzero"`
	Tries int       `json:"tries"`
	// Noise is the fraction by which three in four repeated tries of sound links like this one differed at most.
	Noise float64 `json:"noise"`
	// Confirmed says that the row's figures stayed too slow while another link kept its speed.
	Confirmed bool `json:"confirmed,omitempty"`
	// Unsteady says that it was often slow or lossy, but never for long enough to be sure of a fault.
	Unsteady bool `json:"unsteady,omitempty"`
	// TooNoisy says that it is no suspect, and was not shown to be sound either.
	TooNoisy  bool       `json:"too_noisy,omitempty"`
	Incidents []Incident `json:"incidents,omitempty"`
}
