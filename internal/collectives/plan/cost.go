package plan

import (
	"math"
	"math/bits"
	"slices"
)

// The cost model estimates how long the busiest rank takes, in nanoseconds, from the figures of a tuning.
// It adds up that rank's rounds. A message is staged if it is short, is reduced on arrival or is swapped in place, and
// otherwise takes a rendezvous. On several hosts, only TwoLevel is credited with shared memory.

// choose fills in the algorithms that the spec leaves open.
func (s Spec) choose() Spec {
	if s.Algorithm == "" && s.Rails {
		s.Algorithm = s.OnRails()
	} else if s.Algorithm == "" {
		hasTwoLevels := s.Hosts != nil && !s.Mapped && s.Hosts.most > 1
		s.Algorithm = s.cheapest(slices.DeleteFunc(s.Kind.Algorithms(), func(a Algorithm) bool { return a == TwoLevel && !hasTwoLevels }))
	}
	if s.Algorithm == TwoLevel && s.Hosts == nil {
		s.Hosts = s.impliedHosts()
	}
	if s.Algorithm == TwoLevel && s.BetweenHosts == "" {
		s.BetweenHosts = s.onOneRail(s.Hosts).cheapest(s.Kind.descriptor().betweenHosts)
	}
	return s
}

// cheapest prefers the first of those that cost the same.
func (s Spec) cheapest(candidates []Algorithm) (best Algorithm) {
	least := math.Inf(1)
	for _, s.Algorithm = range candidates {
		if cost := s.choose().cost(); cost < least*(1-1e-9) {
			best, least = s.Algorithm, cost
		}
	}
	return best
}

// model is a spec in the terms of the formulas.
type model struct {
	Spec
	path
	n, array, block float64 // ranks and bytes
	scratch         scratch
}

func (s Spec) cost() float64 {
	m := model{Spec: s, path: s.tuning().network, n: float64(s.Ranks), array: float64(s.ArrayBytes()), scratch: newScratch(s)}
	m.block = m.array / m.n
	switch {
	case s.Mapped:
		m.path = s.tuning().memory
	case s.tuning().sharedNIC && s.Hosts != nil:
		m.perByte *= float64(s.Hosts.most)
	case s.tuning().sharedNIC:
		m.perByte *= float64(max(1, s.railsAtOnce))
	}
	if !s.OnGPU && s.Kind.descriptor().root == rootSends {
		m.staging = 0 // the root has gone on by then
	}
	if s.Kind.Uneven() && !s.HasMatrix() {
		m.block = float64(slices.Max(s.Shares()))
	}
	if s.Ranks > 2 && s.Algorithm != Ring && s.Algorithm != Pairwise {
		m.perByte *= m.contention
	}
	return s.implementation().cost(m)
}

func (m model) short(bytes float64) bool {
	return bytes <= float64(min(m.eagerBytes(), m.scratch.slotBytes))
}

// staged is a round of messages through slots. Each piece after the first also takes a credit.
func (m model) staged(peers, bytes float64) float64 {
	pieces := max(1, bytes/float64(m.scratch.slotBytes))
	return m.latency + peers*((2*pieces-1)*m.overhead+bytes*(m.perByte+m.staging+m.tuning().combineNs))
}

// rendezvous is a round in which bytes cross once, after a signal and before another.
func (p path) rendezvous(peers, bytes float64) float64 {
	return 2*(p.latency+peers*p.overhead) + bytes*p.perByte
}

func (m model) move(peers, bytes float64) float64 {
	if m.short(bytes) {
		return m.staged(peers, bytes)
	}
	return m.rendezvous(peers, peers*bytes)
}

// pulled is a reduction of so many bytes from every rank, which then writes them to some peers.
func (m model) pulled(bytes, targets float64) float64 {
	return m.rendezvous(m.n-1, (m.n-1+targets)*bytes) + m.n*bytes*m.tuning().combineNs
}

func (m model) reduceAtOnce(bytes float64, mayPull bool) float64 {
	if mayPull && m.Mapped && !m.short(bytes) {
		return m.pulled(bytes, 0)
	}
	return m.staged(m.n-1, bytes)
}

// inPieces is a round for each piece of at most so many bytes.
func inPieces(bytes float64, most int, round func(bytes float64) float64) float64 {
	pieces := max(1, bytes/float64(most))
	return pieces * round(bytes/pieces)
}

// byHalves has a round for each dimension of the cube, on half as much each time, and one more for extra ranks.
func (m model) byHalves(bytes float64, round func(peers, bytes float64) float64, extraBytes float64) (ns float64) {
	for range bits.Len(uint(m.Ranks)) - 1 {
		bytes /= 2
		ns += round(1, bytes)
	}
	return ns + m.forExtraRanks(round(1, extraBytes))
}

func (m model) forExtraRanks(ns float64) float64 {
	if bits.OnesCount(uint(m.Ranks)) == 1 {
		return 0
	}
	return ns
}

func (m model) depth() float64 { return float64(levels(m.Ranks)) }

// pipelined has the first piece pass some ranks, while the busiest handles the whole array.
func (m model) pipelined(hops, children float64, piece int, round func(peers, bytes float64) float64) float64 {
	return max(0, hops-1)*round(1, min(m.array, float64(piece))) +
		inPieces(m.array, piece, func(bytes float64) float64 { return round(children, bytes) })
}

func (m model) allReduceOneShot() float64 { return m.reduceAtOnce(m.array, !m.InPlace) }

func (m model) allReduceTwoShot() float64 {
	if m.Mapped {
		return m.pulled(m.block, m.n-1)
	}
	return m.staged(m.n-1, m.block) + m.move(m.n-1, m.block)
}

func (m model) allReduceRing() float64 { return m.reduceScatterRing() + m.blocksInTurn() }

func (m model) allReduceDoubling() float64 {
	return float64(bits.Len(uint(m.Ranks))-1)*m.staged(1, m.array) + m.forExtraRanks(m.staged(1, m.array)+m.move(1, m.array))
}

func (m model) allReduceHalving() float64 {
	return m.byHalves(m.array, m.staged, m.array) + m.byHalves(m.array, m.move, m.array)
}

func (m model) allReduceTree() float64 { return m.reduceTree() + m.broadcastTree() }

func (m model) blocksAtOnce() float64 { return m.move(m.n-1, m.block) }
func (m model) blocksInTurn() float64 { return (m.n - 1) * m.move(1, m.block) }

func (m model) allGatherDoubling() float64 {
	return m.byHalves(m.array, m.move, m.array) + m.forExtraRanks(m.move(1, m.block))
}

func (m model) reduceScatterOneShot() float64 { return m.reduceAtOnce(m.block, true) }
func (m model) reduceScatterRing() float64    { return (m.n - 1) * m.staged(1, m.block) }

func (m model) reduceScatterHalving() float64 {
	return m.array*m.tuning().combineNs + inPieces(m.array, m.scratch.workBytes, func(bytes float64) float64 {
		return m.byHalves(bytes, m.staged, bytes) + m.forExtraRanks(m.move(1, bytes/m.n))
	})
}

func (m model) broadcastOneShot() float64 {
	if m.Mapped && m.tuning().sharedCache && !m.short(m.array) {
		return m.rendezvous(m.n-1, m.array)
	}
	return m.move(m.n-1, m.array)
}

func (m model) broadcastTwoShot() float64 {
	if m.Mapped {
		return m.rendezvous(m.n-1, m.array)
	}
	return 2 * m.move(m.n-1, m.array/max(1, m.n-1))
}

func (m model) broadcastRing() float64 { return m.pipelined(m.n-1, 1, m.tuning().pipeline, m.move) }
func (m model) broadcastTree() float64 {
	return m.pipelined(m.depth(), m.depth(), m.tuning().pipeline, m.move)
}

func (m model) reduceOneShot() float64 { return m.reduceAtOnce(m.array, true) }

func (m model) reduceTwoShot() float64 {
	if m.Mapped {
		return m.pulled(m.block, 1)
	}
	return 2*m.staged(m.n-1, m.block) + m.block*m.tuning().combineNs // the parts pass through the work area
}

func (m model) reduceRing() float64 { return m.pipelined(m.n-1, 1, m.scratch.slotBytes, m.staged) }
func (m model) reduceTree() float64 {
	return m.pipelined(m.depth(), m.depth(), m.scratch.slotBytes, m.staged)
}

func (m model) allToAllOneShot() float64 {
	if m.InPlace {
		return m.staged(m.n-1, m.block)
	}
	return m.blocksAtOnce()
}

func (m model) allToAllPairwise() float64 {
	if !m.InPlace || m.short(m.block) {
		return m.blocksInTurn()
	}
	return (m.n - 1) * inPieces(m.block, m.scratch.workBytes, func(bytes float64) float64 {
		return m.move(1, bytes) + bytes*(m.staging+m.tuning().combineNs)
	})
}

func (m model) blocksByTree() float64 {
	return m.array*m.tuning().combineNs + inPieces(m.array, m.scratch.workBytes, func(bytes float64) float64 {
		return m.byHalves(bytes, m.move, bytes/m.n)
	})
}

func (m model) barrierOneShot() float64       { return m.staged(m.n-1, 0) }
func (m model) barrierDissemination() float64 { return m.depth() * m.staged(1, 0) }

// twoLevel is the rails that the busiest carrier serves, and the passes over their shares within a host.
func (m model) twoLevel() float64 {
	h := m.Hosts
	rails, local, passes := m.rails(h), float64(h.most), 1.0
	if m.Kind == AllReduce {
		passes = 2
	}
	served := float64((rails + h.fewest - 1) / h.fewest)
	return served*m.onOneRail(h).cost() + m.tuning().memory.rendezvous(local-1, passes*local*m.array/float64(rails))
}

// onlyChoice is the cost of an algorithm that has no rival.
func (model) onlyChoice() float64 { return 0 }
