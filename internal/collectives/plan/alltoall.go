package plan

// blockLocator gives where the block from one rank to another lies in the sender's input and in the
// receiver's output.
func (b *builder) blockLocator() func(from, to int) (source Span, destination int) {
	if !b.Kind.Uneven() {
		return func(from, to int) (Span, int) { return b.block(to).from(b.input), b.output + b.block(from).Offset }
	}
	if b.HasMatrix() {
		return b.matrixLocator()
	}
	shares, ranks := b.Shares(), b.Ranks
	sent, received := make([]int, ranks+1), make([]int, ranks+1) // before the peer at each distance
	for distance, share := range shares {
		sent[distance+1] = sent[distance] + share
		received[distance+1] = received[distance] + shares[wrap(-distance, ranks)]
	}
	return func(from, to int) (Span, int) {
		distance := wrap(to-from, ranks)
		return Span{b.input + sent[distance], shares[distance]}, b.output + received[wrap(-distance, ranks)]
	}
}

// allToAll returns the sends and the receives by distance, and the copy of our own block.
func (b *builder) allToAll() (sends, receives []message, keep func()) {
	locate := b.blockLocator()
	sends = b.toEach(1, 0, func(peer int) (Span, int, bool) {
		source, destination := locate(b.Rank, peer)
		return source, destination, true
	})
	receives = b.toEach(-1, 0, func(peer int) (Span, int, bool) {
		source, destination := locate(peer, b.Rank)
		return Span{destination, source.Bytes}, source.Offset, true
	})
	source, destination := locate(b.Rank, b.Rank)
	return sends, receives, func() { b.copy(destination, source.Offset, source.Bytes) }
}

func (b *builder) allToAllOneShot() {
	if sends, receives, keep := b.allToAll(); b.InPlace {
		b.swap(sends, receives)
	} else {
		b.move(sends, receives, keep)
	}
}

func (b *builder) allToAllPairwise() {
	sends, receives, keep := b.allToAll()
	if !b.InPlace {
		keep()
		for i := range sends {
			b.move(sends[i:i+1], receives[i:i+1], nil)
		}
		return
	}
	// In place a block is overwritten by the rank that it goes to, so ranks must meet two by two: in each
	// round, those whose numbers have the same sum.
	for round := range b.Ranks {
		if distance := wrap(round-2*b.Rank, b.Ranks); distance != 0 {
			b.swapViaWork(sends[distance-1], receives[b.Ranks-distance-1])
		}
	}
}

// swapViaWork swaps a block with one peer by way of the work area, whose size, unlike a slot's, does not
// shrink as the ranks grow in number.
func (b *builder) swapViaWork(send, receive message) {
	if b.short(send.Bytes) {
		b.swap([]message{send}, []message{receive})
		return
	}
	work := b.scratch.work()
	pieces(send.Bytes, b.scratch.workBytes, func(at, bytes int) {
		b.move(one(send.link, Span{send.Offset + at, bytes}, work), one(receive.link, Span{work, bytes}, 0), nil)
		b.copy(receive.Offset+at, work, bytes)
	})
}
