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

type recipe struct {
	algorithm Algorithm
	build     func(*builder)
	ports     func(ranks int) int
	works     bool // it needs the work area
}

func onePort(int) int         { return 1 }
func eachPeer(ranks int) int  { return ranks - 1 }
func cubePorts(ranks int) int { return firstCubePort + levels(ranks) }

func twice(ports func(int) int) func(int) int { return func(ranks int) int { return 2 * ports(ranks) } }

func (k Kind) recipes() []recipe {
	switch k {
	case AllReduce:
		return []recipe{
			{OneShot, (*builder).allReduceOneShot, eachPeer, false},
			{TwoShot, (*builder).allReduceTwoShot, twice(eachPeer), false},
			{Ring, (*builder).allReduceRing, twice(onePort), false},
			{Doubling, (*builder).allReduceDoubling, cubePorts, false},
			{Halving, (*builder).allReduceHalving, func(ranks int) int { return cubePorts(ranks) + levels(ranks) }, false},
			{Tree, (*builder).allReduceTree, twice(levels), true},
		}
	case AllGather:
		return []recipe{
			{OneShot, (*builder).allGatherOneShot, eachPeer, false},
			{Ring, (*builder).allGatherRing, onePort, false},
			{Doubling, (*builder).allGatherDoubling, cubePorts, false},
		}
	case ReduceScatter:
		return []recipe{
			{OneShot, (*builder).reduceScatterOneShot, eachPeer, false},
			{Ring, (*builder).reduceScatterRing, onePort, true},
			{Halving, (*builder).reduceScatterHalving, cubePorts, true},
		}
	case Broadcast:
		return []recipe{
			{OneShot, (*builder).broadcastOneShot, eachPeer, false},
			{Ring, (*builder).broadcastRing, onePort, false},
			{Tree, (*builder).broadcastTree, levels, false},
		}
	case Reduce:
		return []recipe{
			{OneShot, (*builder).reduceOneShot, eachPeer, false},
			{TwoShot, (*builder).reduceTwoShot, twice(eachPeer), true},
			{Ring, (*builder).reduceRing, onePort, true},
			{Tree, (*builder).reduceTree, levels, true},
		}
	case AllToAll, AllToAllV:
		return []recipe{{OneShot, (*builder).allToAllOneShot, eachPeer, false}, {Pairwise, (*builder).allToAllPairwise, eachPeer, true}}
	case Gather:
		return []recipe{{OneShot, (*builder).gatherOneShot, eachPeer, false}, {Tree, (*builder).gatherTree, levels, true}}
	case Scatter:
		return []recipe{{OneShot, (*builder).scatterOneShot, eachPeer, false}, {Tree, (*builder).scatterTree, levels, true}}
	case SendRecv:
		return []recipe{{Ring, (*builder).sendRecv, onePort, false}}
	case Hypercube:
		return []recipe{{Doubling, (*builder).allGatherDoubling, cubePorts, false}}
	case Barrier:
		return []recipe{{OneShot, (*builder).barrierOneShot, eachPeer, false}, {Dissemination, (*builder).barrierDissemination, levels, false}}
	}
	return nil
}

// Algorithms lists those that the collective has.
func (k Kind) Algorithms() (all []Algorithm) {
	for _, r := range k.recipes() {
		all = append(all, r.algorithm)
	}
	return all
}

func (s Spec) recipe() recipe {
	all := s.Kind.recipes()
	return all[slices.IndexFunc(all, func(r recipe) bool { return r.algorithm == s.Algorithm })]
}

// choose weighs hops against bytes. A short message is bound by latency, and wants few hops: one among
// few ranks, and a logarithm's worth among many. A long one wants each link to carry it as little as
// possible. Mapped ranks need no relay at all, since each can read and write where the data lies.
func (s Spec) choose() Algorithm {
	few, short := s.Ranks <= 2, s.ArrayBytes() <= stagedOtherwise
	if s.Mapped {
		few, short = s.Ranks <= 8, s.ArrayBytes() <= stagedIfMapped
	}
	long := s.ArrayBytes() >= s.Ranks*largestSlot // enough to keep a ring full
	pick := func(ifShort, ifMapped, ifMedium, ifLong Algorithm) Algorithm {
		switch {
		case short && few:
			return OneShot
		case short:
			return ifShort
		case s.Mapped:
			return ifMapped
		case long:
			return ifLong
		}
		return ifMedium
	}
	switch s.Kind {
	case AllReduce:
		if s.Ranks == 2 && !s.Mapped && !short && s.ArrayBytes() <= 4<<20 {
			return Doubling // which moves no more bytes than the others, in half the rounds
		}
		return pick(Doubling, TwoShot, Halving, Ring)
	case AllGather:
		return pick(Doubling, OneShot, Doubling, Ring)
	case ReduceScatter:
		return pick(Halving, OneShot, Halving, Ring)
	case Broadcast:
		return pick(Tree, OneShot, Tree, Ring)
	case Reduce:
		return pick(Tree, TwoShot, Tree, Ring)
	case AllToAll, AllToAllV:
		if s.InPlace && s.ArrayBytes() > slotBudget/2 {
			return Pairwise // the blocks would go through the slots in ever more pieces
		}
		return pick(OneShot, OneShot, OneShot, Pairwise)
	case Gather, Scatter:
		return pick(Tree, OneShot, OneShot, OneShot)
	case Barrier:
		return pick(Dissemination, "", "", "")
	}
	return s.Kind.Algorithms()[0]
}
