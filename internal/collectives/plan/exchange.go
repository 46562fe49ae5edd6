package plan

import "slices"

// Algorithms are written as exchanges of messages. This file turns those into puts and signals, in three
// ways. A staged (eager) message goes into a slot of the receiver's scratch, so it need not wait for the
// receiver. A direct one is put where it belongs, once the receiver is ready (a rendezvous). An offered one is
// read from the sender's mapped memory.

// message is one end of a transfer.
type message struct {
	link
	Span       // the source of the sender, or the destination of the receiver
	remote int // the offset at the other end
}

func (b *builder) short(bytes int) bool { return bytes <= min(b.eagerBytes(), b.scratch.slotBytes) }

// slot gives the role of the signal that announces a link's message, by the message's number.
func (c scratch) slot(message int) int {
	return message%c.creditBatch*signalsPerPort + firstSlot + message/c.creditBatch%2
}

// stage waits for a batch's credit at the end of the batch before. Each call then has as many waits for
// credits as it has credits.
func (b *builder) stage(l link, from Span) {
	sent, batch := &b.sent[b.realPort(l)], b.scratch.creditBatch
	if batch == 1 {
		b.wait(l, freed)
	}
	role := b.scratch.slot(*sent)
	b.put(l, role, b.scratch.slotOffset(b.signal(l, role), from.Bytes), from)
	*sent++
	if batch > 1 && *sent%batch == 0 {
		b.wait(l, freed)
	}
}

// awaitStaged returns where the message is, until free gives that slot back.
func (b *builder) awaitStaged(l link, bytes int) int {
	role := b.scratch.slot(b.staged[b.realPort(l)])
	b.staged[b.realPort(l)]++
	b.wait(l, role)
	return b.scratch.slotOffset(b.signal(l, role), bytes)
}

func (b *builder) free(l link) {
	if b.staged[b.realPort(l)]%b.scratch.creditBatch == 0 {
		b.raise(l, freed)
	}
}

func (b *builder) unstage(l link, to Span) {
	b.copy(to.Offset, b.awaitStaged(l, to.Bytes), to.Bytes)
	b.free(l)
}

// move sends and receives at once. No destination may overlap a source. meanwhile, if not nil, adds
// local work for the time that the messages are on their way.
func (b *builder) move(sends, receives []message, meanwhile func()) {
	for _, m := range receives {
		if !b.short(m.Bytes) {
			b.reclaim(m.Span)
			b.raise(m.link, ready)
		}
	}
	b.together(func() {
		for _, m := range sends {
			if b.short(m.Bytes) {
				b.stage(m.link, m.Span)
			} else {
				b.wait(m.link, ready)
				b.put(m.link, delivered, m.remote, m.Span)
			}
		}
	})
	if meanwhile != nil {
		meanwhile()
	}
	b.together(func() {
		for _, m := range receives {
			if b.short(m.Bytes) {
				b.unstage(m.link, m.Span)
			} else {
				b.wait(m.link, delivered)
			}
		}
	})
}

// offer opens our buffers to the ranks that we would send to, runs work once those that we would
// receive from have opened theirs, and returns when nobody is using ours any more.
func (b *builder) offer(sends, receives []message, work func()) {
	for _, m := range sends {
		b.raise(m.link, delivered)
	}
	for _, m := range receives {
		b.wait(m.link, delivered)
	}
	work()
	for _, m := range receives {
		b.raise(m.link, ready)
	}
	for _, m := range sends {
		b.wait(m.link, ready)
	}
}

// spread is move for one sender and many receivers, who copy for themselves if they can.
func (b *builder) spread(sends, receives []message, bytes int, meanwhile func()) {
	if !b.Mapped || b.short(bytes) {
		b.move(sends, receives, meanwhile)
		return
	}
	b.offer(sends, receives, func() {
		for _, m := range receives {
			b.combine([]Place{b.own(m.Offset)}, []Place{{m.peer, m.remote}}, m.Bytes, false)
		}
		meanwhile()
	})
}

// pieces calls visit for each range of a length, and once if that is 0.
func pieces(bytes, most int, visit func(at, bytes int)) {
	for at := 0; at < max(bytes, 1); at += most {
		visit(at, min(most, bytes-at))
	}
}

// piece returns the part of a message that starts at an offset and fits in a slot, if there is one.
func (b *builder) piece(m message, at int) (Span, bool) {
	return Span{m.Offset + at, min(b.scratch.slotBytes, m.Bytes-at)}, at >= 0 && at < max(m.Bytes, 1)
}

// stream stages messages of any length piece by piece, and sends one piece ahead of the one that take
// receives. So a destination may be the very memory that is being sent.
func (b *builder) stream(sends, receives []message, take func(at int)) {
	longest := 1
	for _, messages := range [][]message{sends, receives} {
		for _, m := range messages {
			longest = max(longest, m.Bytes)
		}
	}
	for at, slot := 0, b.scratch.slotBytes; at < longest+slot; at += slot {
		b.together(func() {
			for _, m := range sends {
				if piece, exists := b.piece(m, at); exists {
					b.stage(m.link, piece)
				}
			}
		})
		if len(receives) > 0 {
			take(at - slot)
		}
	}
}

// swap is move for destinations that are also sources.
func (b *builder) swap(sends, receives []message) {
	b.stream(sends, receives, func(at int) {
		b.together(func() {
			for _, m := range receives {
				if piece, exists := b.piece(m, at); exists {
					b.unstage(m.link, piece)
				}
			}
		})
	})
}

// accumulate sends, and reduces all that it receives with our own term into their one destination.
// Terms are taken in the order of their ranks, so that ranks with the same terms get the same bits.
func (b *builder) accumulate(sends, receives []message, term int, final bool) {
	b.stream(sends, receives, func(at int) {
		to, exists := b.piece(receives[0], at)
		if !exists {
			return
		}
		terms := []Place{b.own(term + at)}
		for _, m := range receives {
			terms = append(terms, Place{m.peer, b.awaitStaged(m.link, to.Bytes)})
		}
		b.combine([]Place{b.own(to.Offset)}, b.inRankOrder(terms), to.Bytes, final)
		for _, m := range receives {
			b.free(m.link)
		}
	})
}

// inRankOrder sorts places in our own window by the rank that each came from.
func (b *builder) inRankOrder(terms []Place) []Place {
	slices.SortFunc(terms, func(x, y Place) int { return x.Rank - y.Rank })
	for i := range terms {
		terms[i].Rank = b.Rank
	}
	return terms
}

func one(l link, memory Span, remote int) []message { return []message{{l, memory, remote}} }
