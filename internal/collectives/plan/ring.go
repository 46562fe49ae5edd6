package plan

func (b *builder) next(port int) link     { return link{port, b.after(1)} }
func (b *builder) previous(port int) link { return link{port, b.after(-1)} }

// reduceRound passes each rank's part of the input once round the ring, so that it ends on that rank,
// at result. partial says where a part is kept on the way.
func (b *builder) reduceRound(part func(rank int) Span, partial func(rank int) int, result int) {
	if b.Ranks == 1 {
		b.copy(result, b.in+part(0).Offset, part(0).Bytes)
	}
	source := b.in + part(b.after(-1)).Offset
	for turn := 1; turn < b.Ranks; turn++ {
		owner := b.after(-turn - 1)
		to := Span{partial(owner), part(owner).Bytes}
		if owner == b.Rank {
			to.Offset = result
		}
		b.accumulate(one(b.next(0), Span{source, part(b.after(-turn)).Bytes}, 0), one(b.previous(0), to, 0),
			b.in+part(owner).Offset, owner == b.Rank)
		source = to.Offset
	}
}

// shareRound passes each rank's part of the output to all the others.
func (b *builder) shareRound(port int, part func(rank int) Span) {
	for turn := 1; turn < b.Ranks; turn++ {
		passed := part(b.after(1 - turn)).from(b.output)
		b.move(one(b.next(port), passed, passed.Offset), one(b.previous(port), part(b.after(-turn)).from(b.output), 0), nil)
	}
}

func (b *builder) allReduceRing() {
	inOutput := func(rank int) int { return b.out + b.chunk(rank).Offset }
	b.reduceRound(b.chunk, inOutput, inOutput(b.Rank))
	b.shareRound(1, b.chunk)
}

func (b *builder) reduceScatterRing() {
	pieces(b.BlockBytes(), b.scratch.workBytes, func(at, bytes int) {
		b.reduceRound(func(rank int) Span { return Span{b.block(rank).Offset + at, bytes} }, func(int) int { return b.scratch.work() }, b.out+at)
	})
}

func (b *builder) keepOwnBlock() { b.copy(b.out+b.block(b.Rank).Offset, b.in, b.BlockBytes()) }

func (b *builder) allGatherRing() {
	b.keepOwnBlock()
	b.shareRound(0, b.block)
}

func (b *builder) sendRecv() {
	sends, receives := one(b.next(0), b.array().from(b.in), b.out), one(b.previous(0), b.array().from(b.out), 0)
	switch {
	case b.Ranks == 1:
		b.copy(b.out, b.in, b.ArrayBytes())
	case b.InPlace:
		b.swap(sends, receives)
	default:
		b.move(sends, receives, nil)
	}
}
