package plan

import "slices"

// The two-level algorithms. A rail is one rank of each host, its carriers. Each rail takes a share of the data
// between the hosts by a flat algorithm, Spec.BetweenHosts. Within a host, a carrier loads and stores that
// share in the other ranks' buffers, which they open once for the whole call.

// rails is how many rails a two-level algorithm uses.
func (s Spec) rails(h *Hosts) int {
	if s.Kind.Blocked() {
		return h.most // a rank's block travels on its own rail
	}
	shares := s.ArrayBytes() / s.tuning().railShare
	if shares >= 64*h.evenShares { // long enough for a rank to serve several rails, one after another
		return h.evenShares
	}
	return max(1, min(shares, h.fewest))
}

// onOneRail is the flat collective that each rail carries out, to within the rounding of its share.
func (s Spec) onOneRail(h *Hosts) Spec {
	rails := s.rails(h)
	s.railsAtOnce = min(rails, h.fewest)
	if !s.Kind.Blocked() {
		s.Count /= rails
	}
	s.Ranks, s.Root, s.Algorithm, s.BetweenHosts = len(h.members), h.host[s.Root], s.BetweenHosts, ""
	return s.On(nil)
}

// rail is a carrier's builder for a flat algorithm among hosts, which it numbers as its ranks.
type rail struct {
	*builder
	share Span // of an array that has no blocks
}

// onRails opens this rank's buffers to the carriers of its host, and calls carry for each rail that it
// serves. All carriers take their rails in the same order, so that none waits in a circle.
func (b *builder) onRails(carry func(r rail, local []int)) {
	h := b.Hosts
	local, index, rails := h.members[h.host[b.Rank]], h.index[b.Rank], b.rails(h)
	var sends, receives []message
	for distance := 1; distance < len(local); distance++ {
		port := distance - 1
		if to := wrap(index+distance, len(local)); to < rails {
			sends = append(sends, message{link: link{port, local[to]}})
		}
		if index < rails {
			receives = append(receives, message{link: link{port, local[wrap(index-distance, len(local))]}})
		}
	}
	b.offer(sends, receives, func() {
		for number := index; number < rails; number += len(local) {
			flat := &Plan{Layout: Layout{Spec: b.onOneRail(h)}, Rank: h.host[b.Rank], scratch: b.scratch}
			among := &builder{Plan: flat, draft: b.draft, topology: h, railNumber: number}
			carry(rail{among, chunks(b.array(), number, number+1, rails)}, local)
		}
	})
}

// run carries out the flat algorithm, on a block or an array of so many bytes.
func (r rail) run(input, output, bytes int) {
	r.Count, r.InPlace, r.input, r.output = bytes/r.Type.Size(), input == output, input, output
	r.in, r.out = r.inputOf(r.Rank), r.outputOf(r.Rank)
	r.implementation().build(r.builder)
}

// blockOf is the part of a blocked array that belongs to a host's rank on this rail. It is empty if the
// host has too few ranks.
func (r rail) blockOf(host, blockBytes int) Span {
	if members := r.topology.members[host]; r.railNumber < len(members) {
		return Span{members[r.railNumber] * blockBytes, blockBytes}
	}
	return Span{}
}

func placesOn(ranks []int, offset int) []Place {
	places := make([]Place, len(ranks))
	for i, rank := range ranks {
		places[i] = Place{rank, offset}
	}
	return places
}

// reduceLocally reduces a part of the inputs of a host's ranks into our own memory.
func (b *builder) reduceLocally(local []int, part Span, to int) {
	b.combine([]Place{b.own(to)}, placesOn(local, b.input+part.Offset), part.Bytes, len(local) == b.Ranks)
}

// shareLocally copies from our own memory into a part of the outputs of a host's ranks. Each carrier
// starts on another's memory.
func (b *builder) shareLocally(local []int, part Span, from int) {
	first := max(0, slices.Index(local, b.Rank))
	b.combine(placesOn(slices.Concat(local[first:], local[:first]), b.output+part.Offset), []Place{b.own(from)}, part.Bytes, false)
}

func (b *builder) barrierTwoLevel() { b.onRails(func(r rail, _ []int) { r.run(0, 0, 0) }) }

func (b *builder) allReduceTwoLevel() {
	b.onRails(func(r rail, local []int) {
		terms, sum := b.in+r.share.Offset, b.out+r.share.Offset
		if len(local) > 1 {
			b.reduceLocally(local, r.share, sum)
			terms = sum
		}
		r.run(terms, sum, r.share.Bytes)
		b.shareLocally(local, r.share, sum)
	})
}

func (b *builder) broadcastTwoLevel() {
	b.onRails(func(r rail, local []int) {
		own := b.out + r.share.Offset
		if r.Rank == r.Root {
			b.combine([]Place{b.own(own)}, []Place{{b.Root, b.in + r.share.Offset}}, r.share.Bytes, false)
		}
		r.run(own, own, r.share.Bytes)
		b.shareLocally(slices.DeleteFunc(slices.Clone(local), func(rank int) bool { return b.InPlace && rank == b.Root }), r.share, own)
	})
}

// reduceTwoLevel keeps sums in the work area, since only the root has an output.
func (b *builder) reduceTwoLevel() {
	work := b.scratch.work()
	b.onRails(func(r rail, local []int) {
		pieces(r.share.Bytes, b.scratch.slotBytes, func(at, bytes int) {
			b.reduceLocally(local, Span{r.share.Offset + at, bytes}, work)
			r.run(work, work, bytes)
			if r.Rank == r.Root {
				b.combine([]Place{{b.Root, b.out + r.share.Offset + at}}, []Place{b.own(work)}, bytes, false)
			}
		})
	})
}

// The blocks of a rail do not lie together. A ring moves them one at a time, wherever they are. For
// doubling and halving, slices of them are packed in the work area.

func slice(block Span, at, bytes int) Span { return Span{block.Offset + at, min(bytes, block.Bytes)} }

func (b *builder) allGatherTwoLevel() {
	work := b.scratch.work()
	b.onRails(func(r rail, local []int) {
		block := func(host int) Span { return r.blockOf(host, b.BlockBytes()) }
		if r.Algorithm == Ring {
			b.gatherRoundRail(r, local, block)
			return
		}
		pieces(b.BlockBytes(), r.sliceBytes(), func(at, bytes int) {
			b.copy(work+r.Rank*bytes, b.in+at, slice(block(r.Rank), at, bytes).Bytes)
			r.run(work, work, bytes)
			for host := range r.Ranks {
				b.shareLocally(local, slice(block(host), at, bytes), work+host*bytes)
			}
		})
	})
}

// gatherRoundRail gives each block to the local ranks while it is on its way to the next host.
func (b *builder) gatherRoundRail(r rail, local []int, block func(host int) Span) {
	source, passed := b.in, block(r.Rank)
	share := func() { b.shareLocally(local, passed, source) }
	for turn := 1; turn < r.Ranks; turn++ {
		coming := block(r.after(-turn))
		r.move(one(r.next(0), Span{source, passed.Bytes}, b.output+passed.Offset), one(r.previous(0), coming.from(b.output), 0), share)
		source, passed = b.output+coming.Offset, coming
	}
	share()
}

func (b *builder) reduceScatterTwoLevel() {
	work := b.scratch.work()
	b.onRails(func(r rail, local []int) {
		most := r.sliceBytes()
		if r.Algorithm == Ring {
			most = b.scratch.workBytes / 2
		}
		pieces(b.BlockBytes(), most, func(at, bytes int) {
			part := func(host int) Span { return slice(r.blockOf(host, b.BlockBytes()), at, bytes) }
			if r.Algorithm == Ring {
				b.reduceRoundRail(r, local, part, b.out+at)
				return
			}
			for host := range r.Ranks {
				b.reduceLocally(local, part(host), work+host*bytes)
			}
			r.run(work, work, bytes)
			b.copy(b.out+at, work+r.Rank*bytes, part(r.Rank).Bytes)
		})
	})
}

// reduceRoundRail sends a sum from one half of the work area while it makes the next in the other.
func (b *builder) reduceRoundRail(r rail, local []int, part func(host int) Span, result int) {
	var passed Span
	for turn := range r.Ranks {
		terms := part(r.after(-turn - 1))
		sum, last := Span{b.scratch.work() + turn%2*b.scratch.workBytes/2, terms.Bytes}, turn == r.Ranks-1
		if last {
			sum.Offset = result
		}
		b.reduceLocally(local, terms, sum.Offset)
		if turn > 0 {
			r.accumulate(one(r.next(0), passed, 0), one(r.previous(0), sum, 0), sum.Offset, last)
		}
		passed = sum
	}
}
