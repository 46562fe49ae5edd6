package results

// Outcome is how a check ended.
type Outcome string

// The outcomes. With the last two, Check.Reason says why.
const (
	Pass Outcome = "pass"
	Fail Outcome = "fail"
	Skip Outcome = "skip"
)

// Check is one promise of a transport, tried on all ranks, or one thing that ginbench doctor looked at.
type Check struct {
	Name      string  `json:"name"` // such as gin/strong_signal or memory/host/fork
	Claim     string  `json:"claim"`
	Transport string  `json:"transport"`
	Provider  string  `json:"provider,omitempty"`
	Outcome   Outcome `json:"outcome"`
	Reason    string  `json:"reason,omitempty"`
	Seconds   float64 `json:"seconds"`
	// Overtaken counts the weak signals that came before earlier puts, which is allowed, out of Chances.
	Overtaken *int `json:"overtaken,omitempty"`
	Chances   int  `json:"chances,omitempty"`
	// These describe a finding of doctor. Device may be several, with commas. Without Drain, the finding is only advice.
	Host   string `json:"host,omitempty"`
	Device string `json:"device,omitempty"`
	Drain  bool   `json:"drain,omitempty"`
}

// The names of doctor's checks that sum up whether NCCL's GIN can run.
const (
	GINBackEnd     = "gin/back_end" // whose Provider is the back end that NCCL should choose
	GINSameBackEnd = "gin/same_back_end"
)

// MemoryDomain is what a transport can do with one kind of memory, on rank 0.
type MemoryDomain struct {
	Transport string `json:"transport"`
	Kind      string `json:"kind"` // host, huge, pinned or device
	// Supported lists some of allocate, register, key, pointer, lazy and invalidate. Unsupported has the
	// reason for each of the others.
	Supported   []string          `json:"supported"`
	Unsupported map[string]string `json:"unsupported,omitempty"`
	// Device is the NIC or the GPU behind it. NUMADistance is from rank 0's CPU, where 10 is local.
	Device       string `json:"device,omitempty"`
	NUMANode     *int   `json:"numa_node,omitempty"`
	NUMADistance *int   `json:"numa_distance,omitempty"`
}
