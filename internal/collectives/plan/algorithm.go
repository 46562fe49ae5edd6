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
)

// implementation is one algorithm for one collective.
type implementation struct {
	algorithm Algorithm
	build     func(*builder)
	ports     func(ranks int) int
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

// bySize weighs hops against bytes. A short message is bound by latency, and wants few hops: one among
// few ranks, and a logarithm's worth among many. A long one wants each link to carry it as little as
// possible. Mapped ranks need no relay at all, since each can read and write where the data lies.
type bySize struct{ short, mapped, medium, long Algorithm }

func (c bySize) choose(s Spec) Algorithm {
	few, short := s.Ranks <= 2, s.ArrayBytes() <= stagedOtherwise
	if s.Mapped {
		few, short = s.Ranks <= 8, s.ArrayBytes() <= stagedIfMapped
	}
	switch {
	case short && few:
		return OneShot
	case short:
		return c.short
	case s.Mapped:
		return c.mapped
	case s.ArrayBytes() >= s.Ranks*largestSlot: // enough to keep a ring full
		return c.long
	}
	return c.medium
}

func always(a Algorithm) func(Spec) Algorithm { return func(Spec) Algorithm { return a } }

func chooseAllReduce(s Spec) Algorithm {
	if bytes := s.ArrayBytes(); s.Ranks == 2 && !s.Mapped && stagedOtherwise < bytes && bytes <= 4<<20 {
		return Doubling // which moves no more bytes than the others, in half the rounds
	}
	return bySize{short: Doubling, mapped: TwoShot, medium: Halving, long: Ring}.choose(s)
}

func chooseAllToAll(s Spec) Algorithm {
	if s.InPlace && s.ArrayBytes() > slotBudget/2 {
		return Pairwise // the blocks would go through the slots in ever more pieces
	}
	return bySize{short: OneShot, mapped: OneShot, medium: OneShot, long: Pairwise}.choose(s)
}
