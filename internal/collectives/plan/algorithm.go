package plan

import "slices"

// Algorithm is a way of carrying out a collective.
type Algorithm string

// The algorithms. If the number of ranks is no power of two, Doubling and Halving first fold some ranks into their
// neighbours, which costs two more rounds.
const (
	OneShot       Algorithm = "one_shot"      // every rank exchanges with all its peers at once
	TwoShot       Algorithm = "two_shot"      // each rank reduces a part, or takes it from the root, and hands it out
	Ring          Algorithm = "ring"          // parts travel from neighbour to neighbour
	Doubling      Algorithm = "doubling"      // partners at distances 1, 2, 4... exchange all that they have
	Halving       Algorithm = "halving"       // those partners exchange half as much each time
	Tree          Algorithm = "tree"          // a binomial tree
	Pairwise      Algorithm = "pairwise"      // one peer after another
	Dissemination Algorithm = "dissemination" // each rank signals the one 1, 2, 4... places on
	TwoLevel      Algorithm = "two_level"     // shared memory within a host, and one of the others between hosts
	Relay         Algorithm = "relay"         // with Spec.Rails: blocks change rail within the sender's host
)

// implementation is one algorithm for one collective.
type implementation struct {
	algorithm Algorithm
	build     func(*builder)
	cost      func(model) float64
	ports     func(ranks int) int // or nil for those of its flat algorithm
	needs     scratchNeeds
}

// scratchNeeds is what an implementation needs besides its ports.
type scratchNeeds int

const (
	workArea   scratchNeeds = 1 << iota
	largeSlots              // it passes no piece on, so that small ones only add round trips
)

func onePort(int) int         { return 1 }
func eachPeer(ranks int) int  { return ranks - 1 }
func cubePorts(ranks int) int { return firstCubePort + levels(ranks) }

func twice(ports func(int) int) func(int) int { return func(ranks int) int { return 2 * ports(ranks) } }

func (s Spec) implementation() implementation {
	if s.Algorithm == Relay {
		return implementation{algorithm: Relay, build: (*builder).relay}
	}
	all := s.Kind.descriptor().implementations
	return all[slices.IndexFunc(all, func(r implementation) bool { return r.algorithm == s.Algorithm })]
}
