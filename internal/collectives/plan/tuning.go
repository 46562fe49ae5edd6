package plan

// tuning is all that differs between plans for a CPU and for a GPU. Sizes are in bytes.
type tuning struct {
	// Up to these sizes a second copy costs less than a rendezvous.
	eagerIfMapped, eagerOtherwise int
	// eagerFromRoot replaces eagerIfMapped where only the root sends. It then goes on while the others copy.
	eagerFromRoot int

	slotBudget  int // for all ports, unless that would make slots smaller than the smallest
	largestSlot int
	largestWork int
	pipeline    int // how much a rank receives before it passes that on
	railShare   int // the least that is worth a rail of its own

	// creditBatch is how many short messages of a rooted collective share one credit. It is a
	// power of two. No reply implies the credit, which would otherwise double the messages.
	creditBatch int

	memory, network path
	combineNs       float64 // to copy or reduce a byte of a rank's own memory
	// sharedCache says that ranks which read the same memory do not slow each other down.
	sharedCache bool
	sharedNIC   bool // the ranks of a host divide its bandwidth, rather than having a NIC each
}

// path is what the cost model knows of the way between two ranks, in nanoseconds.
type path struct {
	latency  float64 // of one hop
	overhead float64 // for each message or signal
	perByte  float64
	staging  float64 // for each byte that is read back from a slot, beyond combineNs
	// contention multiplies perByte unless every rank has one peer, or only talks to its neighbours in a ring.
	contention float64
}

// cpuTuning is fitted to two ranks in shared memory, and over TCP on loopback.
var cpuTuning = tuning{
	eagerIfMapped: 1 << 10, eagerFromRoot: 8 << 10, eagerOtherwise: 64 << 10,
	slotBudget: 4 << 20, largestSlot: 256 << 10, largestWork: 2 << 20, pipeline: 1 << 20, railShare: 4 << 10, creditBatch: 16,
	memory:    path{latency: 110, overhead: 20, perByte: 0.1, staging: 0.1, contention: 1},
	network:   path{latency: 4000, overhead: 5000, perByte: 0.3, contention: 1.25},
	combineNs: 0.016, sharedCache: true, sharedNIC: true,
}

// gpuTuning is an estimate for NVLink and a 400 Gb/s NIC for each GPU. Every piece of a message costs
// grid barriers and system fences, some microseconds in all, so pieces are long.
var gpuTuning = tuning{
	eagerIfMapped: 128 << 10, eagerFromRoot: 128 << 10, eagerOtherwise: 1 << 20,
	slotBudget: 128 << 20, largestSlot: 16 << 20, largestWork: 64 << 20, pipeline: 8 << 20, railShare: 32 << 10,
	creditBatch: 1, // the kernel has steps for only two calls
	memory:      path{latency: 2000, overhead: 100, perByte: 0.003, staging: 0.001, contention: 1},
	network:     path{latency: 5000, overhead: 1000, perByte: 0.025, contention: 1.25},
	combineNs:   0.001,
}

func (s Spec) tuning() *tuning {
	switch {
	case s.testTuning != nil:
		return s.testTuning
	case s.OnGPU:
		return &gpuTuning
	}
	return &cpuTuning
}

func (s Spec) eagerBytes() int {
	if s.Mapped && s.Kind.descriptor().root == rootSends {
		return s.tuning().eagerFromRoot
	} else if s.Mapped {
		return s.tuning().eagerIfMapped
	}
	return s.tuning().eagerOtherwise
}
