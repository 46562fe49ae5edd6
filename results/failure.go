package results

// FailureKind says why a launch failed.
type FailureKind string

// The kinds. Later versions may add more.
const (
	// FailureWrongData is a payload, a guard, a counter or a count of signals that was not as it should be.
	FailureWrongData FailureKind = "wrong_data"
	// FailureDied names ranks whose processes ended.
	FailureDied FailureKind = "died"
	// FailureUnresponsive names ranks that were stopped, cut off, or stuck in a call.
	FailureUnresponsive FailureKind = "unresponsive"
	// FailureNotJoined names ranks that never joined the job. Their hosts are not known.
	FailureNotJoined FailureKind = "not_joined"
	// FailureLinkDown names a host on which a port of the fabric lost its link, which ends ginbench accept's collectives.
	FailureLinkDown FailureKind = "link_down"
	// FailureTooSlow is a run that ended, and was below the bandwidth of NCCL_TESTS_MIN_BW.
	FailureTooSlow FailureKind = "too_slow"
	// FailureInterrupted is a run that was ended from outside.
	FailureInterrupted FailureKind = "interrupted"
	// FailureUnfinished is in a record that was saved while its run went on, or read from a log that was cut short.
	FailureUnfinished FailureKind = "unfinished"
	// FailureOther is any other error.
	FailureOther FailureKind = "other"
)

// Failure is what a program can know of why a launch failed. Record.Error says it in words.
type Failure struct {
	Kind FailureKind `json:"kind"`
	// Ranks and Hosts are those that were lost, or else those that reported the failure.
	Ranks []int    `json:"ranks,omitempty"`
	Hosts []string `json:"hosts,omitempty"`
}

// Is reports whether there is a failure, and it is of a kind.
func (f *Failure) Is(kind FailureKind) bool { return f != nil && f.Kind == kind }
