// Package results defines the record of one launch. It is what --format json prints and -J stores,
// and encoding/json reads it into a [Record].
//
// Later versions add fields but never change the meaning of one. A figure that is unknown is nil,
// never 0.
package results

import "time"

// FormatVersion is the version of the records that this package writes.
const FormatVersion = 1

// Status says how a launch ended.
type Status string

// The statuses. With the last two, Record.Error gives the reason and the rows are those finished.
const (
	OK          Status = "ok"
	Failed      Status = "failed"
	Interrupted Status = "interrupted"
)

// Record is all that is known of one launch.
type Record struct {
	FormatVersion int               `json:"format_version"`
	Status        Status            `json:"status"`
	Error         string            `json:"error,omitempty"`
	Failure       *Failure          `json:"failure,omitempty"` // nil in a record from before this field, and if the status is ok
	Lease         *Lease            `json:"lease,omitempty"`   // nil once the launch has ended
	Started       time.Time         `json:"started,omitzero"`
	Finished      time.Time         `json:"finished,omitzero"`
	Command       []string          `json:"command,omitempty"`
	Launcher      string            `json:"launcher,omitempty"` // local, pmix, pmi, slurm, torchrun, nodes or ssh
	Labels        map[string]string `json:"labels"`
	Source        *Source           `json:"source,omitempty"` // nil for a record that ginbench made as it measured
	Build         Build             `json:"build,omitzero"`
	// Environment holds rank 0's values of a few variables, and of those that configure NCCL, UCX, libfabric and Open MPI.
	// A value that might be a secret is "(set)".
	Environment map[string]string `json:"environment,omitempty"`
	Ranks       []Rank            `json:"ranks"`
	Warnings    []string          `json:"warnings,omitempty"`
	// Checks and Memory come from ginbench check, which has no rows.
	Checks []Check        `json:"checks,omitempty"`
	Memory []MemoryDomain `json:"memory,omitempty"`
	// Suspects come from ginbench pairs.
	Suspects []Suspect `json:"suspects,omitempty"`
	// So do these, as well as from ginbench accept. RailOnly says that the rails do not reach each other.
	Hosts    []Host    `json:"hosts,omitempty"`
	PortUse  []PortUse `json:"port_use,omitempty"`
	RailOnly bool      `json:"rail_only,omitempty"`
	// Stages and Acceptance come from ginbench accept.
	Stages     []Stage     `json:"stages,omitempty"`
	Acceptance *Acceptance `json:"acceptance,omitempty"`
	// SlowestGroup is set for a collective that ran in several groups.
	SlowestGroup *SlowestGroup `json:"slowest_group,omitempty"`
	Results      []Row         `json:"results"`
}

// SlowestGroup is the group whose calls took longest.
type SlowestGroup struct {
	Group int      `json:"group"`
	Ranks []int    `json:"ranks"`
	Hosts []string `json:"hosts"`
	// Ratio is its mean time over the median of the other groups', as a geometric mean over the rows.
	Ratio float64 `json:"ratio"`
}

// Source says where a record was read from.
type Source struct {
	Tool string `json:"tool"` // such as nccl-tests, osu, ucx_perftest, perftest, or ginbench for its own CSV
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"` // where the table starts
	// Modified is the file's time, which stands in for Record.Started where a log has none.
	Modified time.Time `json:"modified,omitzero"`
}

// Build identifies the program that measured.
type Build struct {
	Version   string            `json:"version"`
	Go        string            `json:"go"`
	Libraries map[string]string `json:"libraries,omitempty"` // versions, by name
}

// Rank describes one process and where it ran.
type Rank struct {
	Rank int    `json:"rank"`
	Host string `json:"host"`
	PID  int    `json:"pid"`
	// CPUs holds the CPU of each measuring thread, chosen from AllowedCPUs.
	CPUs        []int  `json:"cpus,omitempty"`
	AllowedCPUs string `json:"allowed_cpus,omitempty"`
	Binding     string `json:"binding,omitempty"` // who chose the core: launcher or ginbench
	Yields      bool   `json:"yields,omitempty"`  // a CPU was shared, so waits gave it up between polls
	Arch        string `json:"arch,omitempty"`
	CPUModel    string `json:"cpu_model,omitempty"`
	Governor    string `json:"governor,omitempty"`
	Kernel      string `json:"kernel,omitempty"`
	Clock       Clock  `json:"clock,omitzero"`
	GPU         *GPU   `json:"gpu,omitempty"`
	NIC         *NIC   `json:"nic,omitempty"`
	Group       *int   `json:"group,omitempty"` // its colour, in a job that is split
}

// GPU describes a device. All but its name, ordinal, UUID, address and CUDA version come from NVML, if that answers.
type GPU struct {
	Name    string `json:"name"`
	Ordinal int    `json:"ordinal"` // among those that the rank can see
	UUID    string `json:"uuid"`
	PCI     string `json:"pci"`
	CUDA    string `json:"cuda"`
	Driver  string `json:"driver,omitempty"`

	NUMANode    *int     `json:"numa_node,omitempty"`
	NearCPUs    string   `json:"near_cpus,omitempty"`
	NVLinkPeers []string `json:"nvlink_peers,omitempty"` // PCI addresses, or "switch"

	Before *GPUState `json:"before,omitempty"`
	After  *GPUState `json:"after,omitempty"`

	MemoryUse *GPUMemoryUse `json:"memory_use,omitempty"`
}

// GPUState is how fast a device is running, and why no faster.
type GPUState struct {
	SMClockMHz     uint32   `json:"sm_clock_mhz"`
	MemoryClockMHz uint32   `json:"memory_clock_mhz"`
	Throttled      []string `json:"throttled"`
}

// GPUMemoryUse is by how much a GPU's free memory fell in each stage of a run of NCCL's collectives.
type GPUMemoryUse struct {
	StartBytes  int64 `json:"start_bytes"`  // making the communicator
	BufferBytes int64 `json:"buffer_bytes"` // allocating and registering the buffers
	CallBytes   int64 `json:"call_bytes"`   // the calls, for which NCCL makes its connections
}

// Clock describes the clock that a rank timed with.
type Clock struct {
	Source       string  `json:"source"`
	CostNs       float64 `json:"cost_ns"`
	ResolutionNs float64 `json:"resolution_ns"`
}

// Metric says what a row's times are times of.
type Metric string

// The metrics.
const (
	// HalfRoundTrip is half the time from sending to having the answer.
	HalfRoundTrip Metric = "half_round_trip"
	// LocalCompletion is the time from posting until the source is free, or fetched data is there.
	LocalCompletion Metric = "local_completion"
	// StreamIteration is the time of one iteration of a stream, timed until its last byte has landed.
	StreamIteration Metric = "stream_iteration"
	// SlowestRank is the time of one call of a collective, on the rank whose calls took longest.
	SlowestRank Metric = "slowest_rank"
	// MeanOfRanks is the time of one call of a collective, averaged over the ranks, as other tools print it.
	MeanOfRanks Metric = "mean_of_ranks"
	// CallTime is the time of one call that involves no other rank.
	CallTime Metric = "call"
)

// Row is one measurement: one test, in one variant, at one size.
type Row struct {
	Test      string  `json:"test"`
	Op        string  `json:"op,omitempty"` // what is sent, or a collective's reduction
	Transport string  `json:"transport,omitempty"`
	Provider  string  `json:"provider,omitempty"` // the interface, provider or lanes beneath the transport
	Path      string  `json:"path,omitempty"`     // for a GPU kernel: gpu_to_gpu, one_gpu or gpu_to_host
	Engine    string  `json:"engine,omitempty"`
	Bytes     int64   `json:"bytes"`
	Variant   Variant `json:"variant,omitzero"`
	Options   Options `json:"options,omitzero"`

	// These describe a collective. Bytes is then its whole array, and Count the elements in that, or in
	// one block if it has one for each rank.
	Type      string `json:"type,omitempty"`
	Count     *int64 `json:"count,omitempty"`
	Root      *int   `json:"root,omitempty"`
	InPlace   bool   `json:"in_place,omitempty"`
	Algorithm string `json:"algorithm,omitempty"`
	// Overlapping says that a library which cannot work in place sent from the buffer that it received in, as it
	// does in nccl-tests. That is less work than a true exchange, and leaves nothing to check. With
	// Options.DeviceImplementation, the out-of-place call was made again for the same traffic.
	Overlapping bool `json:"overlapping,omitempty"`

	// Group is the colour of the ranks that the row is of, in a job that Options.Split has divided. Root and the
	// lists by rank then count within the group, and Straggler.Rank within the job.
	Group *int `json:"group,omitempty"`

	// Load names the traffic of the other ranks, if the row was measured under any, and Impact says what it did.
	Load   string  `json:"load,omitempty"`
	Impact *Impact `json:"impact,omitempty"`
	// Senders is set for a bw with a pattern, whose rates are the total of them all.
	Senders []Sender `json:"senders,omitempty"`
	// Costs is set on one of the variants that took turns: that which checks credits and, if any does, signals strongly.
	// Of rows that differ in their Algorithm, all but the fastest have one.
	Costs []Cost `json:"costs,omitempty"`

	// These describe a row of pairs. Its times are of a signal, and BytesPerS is of puts of
	// Options.StreamBytes. A pair that failed has an Error, and no figures.
	Pair    *[2]int `json:"pair,omitempty"`
	Suspect bool    `json:"suspect,omitempty"`
	Error   string  `json:"error,omitempty"`
	Link    *Link   `json:"link,omitempty"`

	Cycle    int       `json:"cycle,omitempty"` // from 0, where a sweep is repeated within the launch
	Finished time.Time `json:"finished,omitzero"`
	Period   *Period   `json:"period,omitempty"` // in a burn-in
	Probes   *Probes   `json:"probes,omitempty"`
	// TookEffect says, for each option that the row depends on or asked for, whether it changes what
	// the engine executes. The keys are signal, credit, queue_depth, sharing and aggregate.
	TookEffect map[string]bool `json:"took_effect,omitempty"`

	Iters       int64  `json:"iters,omitempty"`
	WarmupIters *int64 `json:"warmup_iters,omitempty"`
	Samples     int64  `json:"samples,omitempty"`
	Batch       int64  `json:"batch,omitempty"` // iterations that one sample averages

	Metric Metric `json:"metric,omitempty"`
	TimeUS Times  `json:"time_us"`
	// CPUMeanUS is how long the CPU of the slowest rank took to issue one of NCCL's collectives.
	CPUMeanUS *float64 `json:"cpu_mean_us,omitempty"`
	// EventMeanUS is the mean by CUDA events, which also covers the launch and the untimed exchanges.
	EventMeanUS    *float64 `json:"event_mean_us,omitempty"`
	Histogram      []Bin    `json:"histogram,omitempty"`
	BytesPerS      *float64 `json:"bytes_per_s"`
	MsgsPerS       *float64 `json:"msgs_per_s"`
	DoorbellsPerOp *float64 `json:"doorbells_per_op,omitempty"`
	// RoundTripsPerOp is the share of the operations that waited for the target to answer an earlier one, because
	// the transport has no cheaper way to order them. At 1, each signal costs an extra round trip.
	RoundTripsPerOp *float64 `json:"round_trips_per_op,omitempty"`
	Wrong           *int64   `json:"wrong"` // nil where nothing was checked

	// LineRateShare is the row's figure over the most that its NICs' line rates allow. Above 1, the data
	// cannot all have crossed the wire.
	LineRateShare *float64 `json:"line_rate_share,omitempty"`
	// Counters are those that moved. It is empty if none did, and nil if none were read.
	Counters []Counter `json:"counters,omitzero"`

	// For a collective, BytesPerS is the algorithm bandwidth of nccl-tests and BusBytesPerS its bus bandwidth.
	BusBytesPerS *float64 `json:"bus_bytes_per_s,omitempty"`
	// RankMeanUS is each rank's own mean, and RankWaitingUS the part of it spent waiting for others.
	RankMeanUS    []float64  `json:"rank_mean_us,omitempty"`
	RankWaitingUS []float64  `json:"rank_waiting_us,omitempty"`
	Straggler     *Straggler `json:"straggler,omitempty"`
	MoE           *MoE       `json:"moe,omitempty"`
}

// Straggler is the rank that was busy for longest in a collective. That is the one that the others wait
// for, which their own times do not show, since waiting makes them all alike.
type Straggler struct {
	Rank int `json:"rank"`
	// ExcessUS is how much longer it was busy in a call than the median of the other ranks.
	ExcessUS float64 `json:"excess_us"`
}

// Variant is the pair of options that the default run compares.
type Variant struct {
	Signal string `json:"signal,omitempty"` // weak or strong; empty for an op without a signal
	Credit string `json:"credit,omitempty"` // check or skip
}

// Options are the other settings that a row was measured with.
type Options struct {
	Sharing       string `json:"sharing,omitempty"`
	QueueDepth    int    `json:"queue_depth,omitempty"`
	Contexts      int    `json:"contexts,omitempty"`
	Posts         int    `json:"posts,omitempty"` // by each context in an iteration
	Aggregate     bool   `json:"aggregate,omitempty"`
	Bidirectional bool   `json:"bidirectional,omitempty"`
	LocalMemory   string `json:"local_memory,omitempty"`
	RemoteMemory  string `json:"remote_memory,omitempty"`

	// PutOrder is set for ping-pong of plain puts. It is "relaxed" if one put is sent and its last word watched, and
	// "strict" if that word is a second put, ordered behind the rest. A ginbench from before this field was strict.
	PutOrder string `json:"put_order,omitempty"`

	Touch    bool `json:"touch,omitempty"`    // the input is written and the output read in every call
	Unalign  int  `json:"unalign,omitempty"`  // elements by which the buffers are shifted
	Blocking int  `json:"blocking,omitempty"` // as -z has it
	Calls    int  `json:"calls,omitempty"`    // of a collective in an iteration; the times are of one

	// Split is the expression that gave each process its colour, such as "MOD 8".
	Split string `json:"split,omitempty"`
	// Traffic is the pattern of an alltoallv, if not the usual one: "spread 0.5", or "matrix" and a digest of its numbers.
	// For bw it is pairs, ring or incast, and for moe the shape and the routing.
	Traffic string `json:"traffic,omitempty"`
	// MeasuredRanks is how many ranks the row is of, where the others are there to make a load.
	MeasuredRanks int `json:"measured_ranks,omitempty"`

	// Route is how ginbench's kernels reach each other on the transport nccl: by "gin", by "lsa", which is loads and
	// stores over NVLink or PCIe, or by "lsa+gin". It has "rail" in place of "gin" where GIN joins no two rails.
	Route string `json:"route,omitempty"`

	// These are for NCCL's own collectives.
	Registration  string `json:"registration,omitempty"`   // of the buffers: local or symmetric
	GraphLaunches int    `json:"graph_launches,omitempty"` // of a CUDA graph of the iterations; the times are of one call
	CTAPolicy     int    `json:"cta_policy,omitempty"`     // of the communicator, as -x has it

	// DeviceImplementation is the -D of nccl-tests that ginbench's kernel stood in for, and MaxCTAs its -V.
	DeviceImplementation int `json:"device_implementation,omitempty"`
	MaxCTAs              int `json:"max_ctas,omitempty"`

	// AutoAlgorithm says that the row's algorithm was chosen by size and rank count, and not asked for.
	AutoAlgorithm bool `json:"auto_algorithm,omitempty"`

	StreamBytes int64 `json:"stream_bytes,omitempty"`
}

// Times is a distribution in microseconds. Mean is elapsed time over iterations.
type Times struct {
	Mean   *float64 `json:"mean"`
	Min    *float64 `json:"min,omitempty"`
	Median *float64 `json:"median,omitempty"`
	// MedianLow and MedianHigh are the 95% confidence interval of the median within this launch.
	MedianLow  *float64 `json:"median_low,omitempty"`
	MedianHigh *float64 `json:"median_high,omitempty"`
	StdDev     *float64 `json:"stddev,omitempty"`
	P90        *float64 `json:"p90,omitempty"`
	P99        *float64 `json:"p99,omitempty"`
	P999       *float64 `json:"p99_9,omitempty"`
	Max        *float64 `json:"max,omitempty"`
}

// Bin counts the samples from LowUS up to, but not including, HighUS.
type Bin struct {
	LowUS  float64 `json:"low_us"`
	HighUS float64 `json:"high_us"`
	Count  int64   `json:"count"`
}
