package plan

import "slices"

// Algorithm is a way of carrying out a collective.
type Algorithm string

// The algorithms.
const (
	OneShot       Algorithm = "one_shot"
	TwoShot       Algorithm = "two_shot"
	Ring          Algorithm = "ring"
	Doubling      Algorithm = "doubling"
	Halving       Algorithm = "halving"
	Tree          Algorithm = "tree"
	Pairwise      Algorithm = "pairwise"
	Dissemination Algorithm = "dissemination"
	TwoLevel      Algorithm = "two_level"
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
	all := s.Kind.descriptor().implementations
	return all[slices.IndexFunc(all, func(r implementation) bool { return r.algorithm == s.Algorithm })]
}
