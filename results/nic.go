package results

import "strconv"

// NIC describes what a rank reaches other hosts through: an RDMA port, or for TCP a network interface.
type NIC struct {
	// Name is such as mlx5_0 or eth0. Where a library spreads a rank over several, it lists them with commas.
	Name string `json:"name"`
	// GbitPerS is the line rate in each direction, if there is one NIC and the kernel gives it.
	GbitPerS  *float64 `json:"gbit_per_s,omitempty"`
	LinkLayer string   `json:"link_layer,omitempty"` // of an RDMA port: InfiniBand or Ethernet
	// Virtual says that no hardware is behind it, as with a veth, so that its rate is only what its driver claims.
	Virtual bool `json:"virtual,omitempty"`
	// Distance is from the rank's GPU, or without one from its CPU, in NCCL's words: PIX, PXB, PHB or SYS.
	Distance string `json:"distance,omitempty"`
	RDMA
}

// RDMA holds the settings of an InfiniBand or RoCE path. In a record, one is nil if it does not apply or is not known.
type RDMA struct {
	GIDIndex     *int `json:"gid_index,omitempty"`
	TrafficClass *int `json:"tclass,omitempty"`
	ServiceLevel *int `json:"sl,omitempty"`
	MTU          *int `json:"mtu,omitempty"` // in bytes
	QueuePairs   *int `json:"qps,omitempty"` // to each peer, on each context
}

// RDMASetting is one field of an RDMA, under the name that its flag and its JSON field have.
type RDMASetting struct {
	Name  string
	Value int
}

// Settings lists those that are not nil.
func (r RDMA) Settings() (all []RDMASetting) {
	names := []string{"gid_index", "tclass", "sl", "mtu", "qps"}
	for i, value := range []*int{r.GIDIndex, r.TrafficClass, r.ServiceLevel, r.MTU, r.QueuePairs} {
		if value != nil {
			all = append(all, RDMASetting{names[i], *value})
		}
	}
	return all
}

// String is such as "gid_index 3".
func (s RDMASetting) String() string { return s.Name + " " + strconv.Itoa(s.Value) }

// Counter is a count of faults or of congestion that rose while a row was measured. It belongs to a whole port, or
// for TCP to a whole host, so other programs' traffic moves it too.
type Counter struct {
	Host   string `json:"host"`
	Device string `json:"device"` // a NIC's name, or "tcp"
	Name   string `json:"name"`   // the kernel's, such as packet_seq_err
	Change int64  `json:"change"`
	// AtLeast says that the counter was reset meanwhile, or has stopped at its largest value.
	AtLeast bool `json:"at_least,omitempty"`
}
