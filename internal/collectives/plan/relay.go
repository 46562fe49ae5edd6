package plan

import "slices"

// Relay is for the collectives that only move blocks, where the network joins no two rails. Each rank fetches from the
// ranks of its host the blocks that are for its own rail, and sends one message to each other rank of that rail.

// OnRails is the algorithm of the collective that never leaves a rail between hosts.
func (s Spec) OnRails() Algorithm {
	switch {
	case slices.Contains(s.Kind.Algorithms(), TwoLevel):
		return TwoLevel
	case s.Kind == Hypercube && s.Ranks&(s.Ranks-1) == 0:
		return Doubling
	}
	return Relay
}

// relayReach is how many other hosts a rank sends to, and the most blocks that a message has.
func (s Spec) relayReach() (hosts, blocks int) {
	if s.Kind == SendRecv {
		return 1, 1
	}
	return len(s.Hosts.members) - 1, s.Hosts.most
}

// relayScratch has a work area of two halves, each with a message for every host that is reached and for our own.
func (s Spec) relayScratch() scratch {
	t := s.tuning()
	hosts, blocks := s.relayReach()
	slot := roundUp(max(min(s.ArrayBytes(), t.slotBudget/2/hosts, t.largestSlot), blocks*sliceMultiple), signalSpacing)
	return scratch{ports: hosts + s.Hosts.most - 1, slottedPorts: hosts, slotBytes: slot, workBytes: 2 * (hosts + 1) * slot, creditBatch: 1}
}

// movedBlock is blockLocator for any collective that only moves blocks. Where none goes, the source is empty.
func (b *builder) movedBlock() func(from, to int) (source Span, destination int) {
	if b.Kind.Uneven() || b.Kind == AllToAll {
		return b.blockLocator()
	}
	return func(from, to int) (Span, int) {
		switch {
		case b.Kind == SendRecv && to == wrap(from+1, b.Ranks):
			return b.array().from(b.input), b.output
		case b.Kind == Scatter && from == b.Root:
			return b.block(to).from(b.input), b.outputOf(to)
		case b.Kind == Gather && to == b.Root, b.Kind == Hypercube:
			return Span{b.inputOf(from), b.BlockBytes()}, b.output + b.block(from).Offset
		}
		return Span{}, 0
	}
}

// longestBlock is the same on every rank.
func (s Spec) longestBlock() (bytes int) {
	if !s.Kind.Uneven() {
		return s.BlockBytes()
	}
	share := s.Share()
	for from := 0; from == 0 || s.HasMatrix() && from < s.Ranks; from++ {
		for to := range s.Ranks {
			bytes = max(bytes, share(from, to))
		}
	}
	return bytes
}

// relay takes a piece of every block at a time, and unpacks each while the next is on its way. By then its whole host
// has read that piece of the inputs, so it works in place too.
func (b *builder) relay() {
	hosts, blocks := b.relayReach()
	locate, size, slot := b.movedBlock(), b.Hosts.most, b.scratch.slotBytes
	pieceBytes := slot / blocks / sliceMultiple * sliceMultiple
	// pack visits the pieces of the message that a rank is sent by the host of another, and gives its length.
	pack := func(relay, to, at int, visit func(from Place, within, destination, bytes int)) (length int) {
		for _, sender := range b.Hosts.members[b.Hosts.host[relay]] {
			source, destination := locate(sender, to)
			if bytes := min(pieceBytes, source.Bytes-at); bytes > 0 {
				visit(Place{sender, source.Offset + at}, length, destination+at, bytes)
				length += roundUp(bytes, sliceMultiple)
			}
		}
		return length
	}
	work := func(at, distance int) int { return b.scratch.work() + (at/pieceBytes%2*(hosts+1)+distance)*slot }
	unpack := func(at int) {
		for distance := 0; distance <= hosts; distance++ {
			from, message := link{distance - 1, b.after(-distance * size)}, work(at, 0)
			length := pack(from.peer, b.Rank, at, func(Place, int, int, int) {})
			if distance > 0 && length > 0 {
				message = b.awaitStaged(from, length)
			}
			pack(from.peer, b.Rank, at, func(_ Place, within, destination, bytes int) { b.copy(destination, message+within, bytes) })
			if distance > 0 && length > 0 {
				b.free(from)
			}
		}
	}
	var opens, reads []message
	for first, distance := b.Rank-b.Rank%size, 1; distance < size; distance++ {
		opens = append(opens, message{link: link{hosts + distance - 1, first + wrap(b.Rank+distance, size)}})
		reads = append(reads, message{link: link{hosts + distance - 1, first + wrap(b.Rank-distance, size)}})
	}
	last := 0
	pieces(b.longestBlock(), pieceBytes, func(at, _ int) {
		lengths := make([]int, hosts+1)
		b.offer(opens, reads, func() {
			for distance := range lengths {
				lengths[distance] = pack(b.Rank, b.after(distance*size), at, func(from Place, within, _, bytes int) {
					b.combine([]Place{b.own(work(at, distance) + within)}, []Place{from}, bytes, false)
				})
			}
		})
		b.reclaim(Span{work(at+pieceBytes, 0), b.scratch.workBytes / 2}) // now, or it would wait for the puts below too
		b.together(func() {
			for distance := 1; distance <= hosts; distance++ {
				if lengths[distance] > 0 {
					b.stage(link{distance - 1, b.after(distance * size)}, Span{work(at, distance), lengths[distance]})
				}
			}
		})
		if last = at; at > 0 {
			b.together(func() { unpack(at - pieceBytes) })
		}
	})
	b.together(func() { unpack(last) })
}
