package plan

import "slices"

// In the one-shot algorithms a rank deals with all its peers at once, and a two-shot is two of those.

// toEach returns the messages that make gives for the peers, on a port for each distance from the
// first on. With sign 1 they are sends, and with -1 the receives that match.
func (b *builder) toEach(sign, firstPort int, make func(peer int) (memory Span, remote int, exists bool)) (all []message) {
	for distance := 1; distance < b.Ranks; distance++ {
		peer := b.after(sign * distance)
		if memory, remote, exists := make(peer); exists {
			all = append(all, message{link{firstPort + distance - 1, peer}, memory, remote})
		}
	}
	return all
}

func (s Span) from(base int) Span { return Span{base + s.Offset, s.Bytes} }

// block is a rank's part of a blocked array.
func (b *builder) block(rank int) Span { return Span{rank * b.BlockBytes(), b.BlockBytes()} }

// chunks is the range from one to another of the equal parts of a span. They meet on cache lines.
func chunks(whole Span, first, end, parts int) Span {
	edge := func(part int) int { return min(whole.Bytes, roundUp(whole.Bytes*part/parts, 64)) }
	return Span{whole.Offset + edge(first), edge(end) - edge(first)}
}

func (b *builder) array() Span { return Span{0, b.ArrayBytes()} }

// chunk is a rank's part of an array that has no blocks.
func (b *builder) chunk(rank int) Span { return chunks(b.array(), rank, rank+1, b.Ranks) }

// assignment says which range of every input a rank reduces, if any.
type assignment func(rank int) (Span, bool)

func everyone(part func(rank int) Span) assignment {
	return func(rank int) (Span, bool) { return part(rank), true }
}

// reduceAtOnce has each rank reduce its assigned part into its first target. If it pulls, it reads its peers' inputs
// where they lie and writes to all the targets.
func (b *builder) reduceAtOnce(of assignment, targets []Place, pulls bool) {
	own, busy := of(b.Rank)
	sends := b.toEach(1, 0, func(peer int) (Span, int, bool) {
		part, exists := of(peer)
		return part.from(b.in), 0, exists
	})
	receives := b.toEach(-1, 0, func(int) (Span, int, bool) { return Span{targets[0].Offset, own.Bytes}, 0, busy })
	if !pulls && b.Ranks > 1 {
		b.accumulate(sends, receives, b.in+own.Offset, true)
		return
	}
	b.offer(sends, receives, func() {
		if busy {
			b.combine(targets, b.onEveryRank(b.input+own.Offset), own.Bytes, true)
		}
	})
}

func (b *builder) onEveryRank(offset int) []Place {
	places := make([]Place, b.Ranks)
	for rank := range places {
		places[rank] = Place{rank, offset}
	}
	return places
}

func (b *builder) pulls(bytes int) bool { return b.Mapped && !b.short(bytes) }

func (b *builder) allReduceOneShot() {
	// In place, a peer would overwrite its input while we read it.
	b.reduceAtOnce(everyone(func(int) Span { return b.array() }), []Place{b.own(b.out)}, b.pulls(b.ArrayBytes()) && !b.InPlace)
}

func (b *builder) allReduceTwoShot() {
	own := b.chunk(b.Rank).from(b.out)
	if b.Mapped {
		b.reduceAtOnce(everyone(b.chunk), b.ownFirst(own.Offset), true)
		return
	}
	b.reduceAtOnce(everyone(b.chunk), []Place{b.own(own.Offset)}, false)
	b.shareAtOnce(b.Ranks-1, b.chunk, own.Offset)
}

// ownFirst starts each rank on another's memory.
func (b *builder) ownFirst(offset int) []Place {
	places := b.onEveryRank(offset)
	return append(places[b.Rank:], places[:b.Rank]...)
}

func (b *builder) reduceScatterOneShot() {
	b.reduceAtOnce(everyone(b.block), []Place{b.own(b.out)}, b.pulls(b.BlockBytes()))
}

func (b *builder) reduceOneShot() {
	b.reduceAtOnce(func(rank int) (Span, bool) { return b.array(), rank == b.Root }, []Place{b.own(b.out)}, b.pulls(b.ArrayBytes()))
}

func (b *builder) reduceTwoShot() {
	if b.Mapped {
		b.reduceAtOnce(everyone(b.chunk), []Place{{b.Root, b.out + b.chunk(b.Rank).Offset}}, true)
		return
	}
	pieces(b.ArrayBytes(), b.scratch.workBytes*b.Ranks, func(at, bytes int) {
		part := func(rank int) Span { return chunks(Span{at, bytes}, rank, rank+1, b.Ranks) }
		result := b.scratch.work()
		if b.Rank == b.Root {
			result = b.out + part(b.Rank).Offset
		}
		b.reduceAtOnce(everyone(part), []Place{b.own(result)}, false)
		b.collect(b.Ranks-1, part, result, func(rank int) bool { return rank == b.Root })
	})
}

// collect brings each rank's part, which it has at source, into the output of every rank that wants it.
func (b *builder) collect(firstPort int, part func(rank int) Span, source int, wants func(rank int) bool) {
	own := part(b.Rank)
	sends := b.toEach(1, firstPort, func(peer int) (Span, int, bool) { return Span{source, own.Bytes}, b.output + own.Offset, wants(peer) })
	receives := b.toEach(-1, firstPort, func(peer int) (Span, int, bool) { return part(peer).from(b.output), 0, wants(b.Rank) })
	b.move(sends, receives, func() {
		if wants(b.Rank) {
			b.copy(b.output+own.Offset, source, own.Bytes)
		}
	})
}

func (b *builder) shareAtOnce(firstPort int, part func(rank int) Span, source int) {
	b.collect(firstPort, part, source, func(int) bool { return true })
}

func (b *builder) allGatherOneShot() {
	if !b.pulls(b.BlockBytes()) {
		b.shareAtOnce(0, b.block, b.in)
		return
	}
	// One step for all the targets, so that the source is read once.
	all := func(int) (Span, int, bool) { return Span{}, 0, true }
	b.offer(b.toEach(1, 0, all), b.toEach(-1, 0, all), func() {
		b.combine(b.ownFirst(b.out+b.block(b.Rank).Offset), []Place{b.own(b.in)}, b.BlockBytes(), false)
	})
}

func (b *builder) gatherOneShot() {
	b.collect(0, b.block, b.in, func(rank int) bool { return rank == b.Root })
}

// distribute has the root give each rank a part of its input.
func (b *builder) distribute(part func(rank int) Span) {
	own, isRoot := part(b.Rank).from(b.input), b.Rank == b.Root
	sends := b.toEach(1, 0, func(peer int) (Span, int, bool) { return part(peer).from(b.input), b.outputOf(peer), isRoot })
	receives := b.toEach(-1, 0, func(peer int) (Span, int, bool) { return Span{b.out, own.Bytes}, own.Offset, peer == b.Root })
	b.spread(sends, receives, own.Bytes, func() {
		if isRoot {
			b.copy(b.out, own.Offset, own.Bytes)
		}
	})
}

func (b *builder) scatterOneShot()   { b.distribute(b.block) }
func (b *builder) broadcastOneShot() { b.distribute(func(int) Span { return b.array() }) }

// broadcastTwoShot has each other rank take a part from the root and hand it out, so that the array leaves
// the root only once.
func (b *builder) broadcastTwoShot() {
	part := func(rank int) Span {
		if rank == b.Root {
			return Span{}
		}
		number := wrap(rank-b.Root, b.Ranks)
		return chunks(b.array(), number-1, number, b.Ranks-1)
	}
	own, isRoot := part(b.Rank), b.Rank == b.Root
	keep := func() {
		if isRoot {
			b.copy(b.out, b.in, b.ArrayBytes())
		}
	}
	if b.Mapped {
		sends := b.toEach(1, 0, func(peer int) (Span, int, bool) { return Span{}, 0, peer != b.Root })
		receives := b.toEach(-1, 0, func(int) (Span, int, bool) { return Span{}, 0, !isRoot })
		b.offer(sends, receives, func() {
			targets := slices.DeleteFunc(b.ownFirst(b.out+own.Offset), func(p Place) bool { return p.Rank == b.Root })
			b.combine(targets, []Place{{b.Root, b.in + own.Offset}}, own.Bytes, false)
			keep()
		})
		return
	}
	mine := own.from(b.out)
	b.move(b.toEach(1, 0, func(peer int) (Span, int, bool) { return part(peer).from(b.in), b.out + part(peer).Offset, isRoot }),
		b.toEach(-1, 0, func(peer int) (Span, int, bool) { return mine, 0, peer == b.Root }), keep)
	if !isRoot {
		b.move(b.toEach(1, b.Ranks-1, func(peer int) (Span, int, bool) { return mine, mine.Offset, peer != b.Root }),
			b.toEach(-1, b.Ranks-1, func(peer int) (Span, int, bool) { return part(peer).from(b.out), 0, peer != b.Root }), nil)
	}
}

func (b *builder) barrierOneShot() {
	for distance := 1; distance < b.Ranks; distance++ {
		b.raise(link{distance - 1, b.after(distance)}, delivered)
	}
	for distance := 1; distance < b.Ranks; distance++ {
		b.wait(link{distance - 1, b.after(-distance)}, delivered)
	}
}
