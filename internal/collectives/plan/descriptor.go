package plan

// descriptor is what the rest of the code knows of a collective. Only its definition in package oracle, and
// the calls of MPI and NCCL, are kept elsewhere.
type descriptor struct {
	kind     Kind
	summary  string
	examples []string

	shape         shape
	root          rootRole
	reduces       bool
	benchmarkOnly bool

	busFactor        func(ranks int) float64 // bus bandwidth over algorithm bandwidth
	countsRemoteOnly bool                    // the algorithm bandwidth leaves out the rank's own block

	implementations []implementation
	betweenHosts    []Algorithm // those that TwoLevel may run on its rails
}

// shape is how a rank's output relates to the inputs.
type shape int

const (
	noData     shape = iota + 1
	whole            // both are the whole array
	shifted          // likewise, and the output is the input of the rank before
	gathered         // the input is a block, and the output has one for each rank
	scattered        // the reverse
	transposed       // both have a block for each rank
	uneven           // likewise, with the sizes of Spec.Shares
)

type rootRole int

const (
	noRoot       rootRole = iota
	rootSends             // only the root has an input
	rootReceives          // only the root has an output
)

func unity(int) float64 { return 1 }

// remoteShare is the part of an array that belongs to other ranks.
func remoteShare(ranks int) float64 { return float64(ranks-1) / float64(ranks) }

// Kinds lists all collectives, in the order of --help.
var Kinds []Kind

var descriptors = map[Kind]*descriptor{}

// The algorithms consult the table that lists them, which Go does not allow in a variable's initializer.
func init() {
	for _, d := range collectives() {
		Kinds, descriptors[d.kind] = append(Kinds, d.kind), &d
	}
}

var unknownKind descriptor

// descriptor is empty for a kind that Spec.Check would refuse.
func (k Kind) descriptor() *descriptor {
	if d, known := descriptors[k]; known {
		return d
	}
	return &unknownKind
}

// Summary says in one line what the collective does.
func (k Kind) Summary() string { return k.descriptor().summary }

// Examples gives the flags of each example in the collective's --help.
func (k Kind) Examples() []string { return k.descriptor().examples }

// Reduces reports whether the collective takes an op.
func (k Kind) Reduces() bool { return k.descriptor().reduces }

// Rooted reports whether it takes a root.
func (k Kind) Rooted() bool { return k.descriptor().root != noRoot }

// BenchmarkOnly reports whether package collectives leaves it out.
func (k Kind) BenchmarkOnly() bool { return k.descriptor().benchmarkOnly }

func (k Kind) shape() shape { return k.descriptor().shape }

// HasData reports whether it takes a size and a type. An unknown kind does.
func (k Kind) HasData() bool { return k.shape() != noData }

// Blocked reports whether its array has a block for each rank.
func (k Kind) Blocked() bool {
	s := k.shape()
	return s == gathered || s == scattered || s == transposed || s == uneven
}

// Uneven reports whether its blocks have the sizes of Spec.Shares.
func (k Kind) Uneven() bool { return k.shape() == uneven }

// Permutes reports whether data changes places between ranks, so that in place it overwrites what is still to be sent.
func (k Kind) Permutes() bool {
	s := k.shape()
	return s == shifted || s == transposed || s == uneven
}

// Algorithms lists those that the collective has.
func (k Kind) Algorithms() (all []Algorithm) {
	for _, r := range k.descriptor().implementations {
		all = append(all, r.algorithm)
	}
	return all
}

// BandwidthBytes gives the bytes that one call counts for in the algorithm bandwidth and in the bus bandwidth.
func (s Spec) BandwidthBytes() (algorithm, bus float64) {
	d := s.Kind.descriptor()
	algorithm = float64(s.ArrayBytes())
	if d.countsRemoteOnly {
		algorithm *= remoteShare(s.Ranks)
	}
	return algorithm, d.busFactor(s.Ranks) * algorithm
}
