package plan

import "slices"

// builder turns an algorithm into the steps of one rank.
type builder struct {
	*Plan
	*draft
	in, out int // this rank's buffers

	// On a rail, the ranks that the algorithm sees are these hosts' carriers.
	topology   *Hosts
	railNumber int
}

// draft is the steps so far, which name real ranks and ports.
type draft struct {
	steps        []Step
	places       []Place
	sent, staged []int  // by port, the messages that have gone to the peer's slots and come to ours
	unflushed    []Span // sources that the transport may still be reading
}

func newBuilder(l Layout, rank int) *builder {
	c := newScratch(l.Spec)
	return &builder{Plan: &Plan{Layout: l, Rank: rank, scratch: c}, in: l.inputOf(rank), out: l.outputOf(rank),
		draft: &draft{sent: make([]int, c.ports), staged: make([]int, c.ports)}}
}

// link is one end of a port.
type link struct{ port, peer int }

func (b *builder) realRank(rank int) int {
	if b.topology == nil {
		return rank
	}
	return b.topology.carrier(rank, b.railNumber)
}

// realPort keeps apart the peers that a rank meets on several rails.
func (b *builder) realPort(l link) int {
	port := l.port
	if b.topology != nil {
		port = port*b.topology.pairings() + b.topology.pairing(b.realRank(b.Rank), b.realRank(l.peer))
	} else if b.Algorithm == TwoLevel { // within the host
		return b.scratch.slottedPorts + port
	}
	return port * b.scratch.creditBatch
}

func (b *builder) signal(l link, role int) int { return b.realPort(l)*signalsPerPort + role }

func (b *builder) step(action Action, l link, role int) Step {
	return Step{Action: action, Peer: int32(b.realRank(l.peer)), Signal: int32(b.signal(l, role))}
}

// together adds the steps of messages that do not depend on each other. A GPU takes all their waits, then
// all their data and then all their signals, since it pays for each change from one of these to the next.
func (b *builder) together(add func()) {
	first := len(b.steps)
	add()
	if b.OnGPU {
		order := [...]int{Wait: 0, Flush: 1, Combine: 1, Put: 1, Raise: 2}
		slices.SortStableFunc(b.steps[first:], func(x, y Step) int { return order[x.Action] - order[y.Action] })
	}
}

// after is the rank a distance after this one, which may be negative.
func (b *builder) after(distance int) int { return wrap(b.Rank+distance, b.Ranks) }

func wrap(rank, ranks int) int { return (rank%ranks + ranks) % ranks }

func (b *builder) own(offset int) Place { return Place{b.Rank, offset} }

func (b *builder) wait(l link, role int) { b.steps = append(b.steps, b.step(Wait, l, role)) }

func (b *builder) raise(l link, role int) {
	step := b.step(Raise, l, role)
	step.Strong = b.Strong
	b.steps = append(b.steps, step)
}

// put sends data and then raises a signal that says it has arrived.
func (b *builder) put(l link, role, to int, from Span) {
	if from.Bytes > 0 {
		step := b.step(Put, l, role)
		step.To, step.From, step.Bytes = to, from.Offset, from.Bytes
		if b.Strong {
			step.Signal = NoSignal
		}
		b.steps = append(b.steps, step)
		if last := len(b.unflushed) - 1; last >= 0 && b.unflushed[last].End() == from.Offset {
			b.unflushed[last].Bytes += from.Bytes
		} else {
			b.unflushed = append(b.unflushed, from)
		}
	}
	if from.Bytes == 0 || b.Strong {
		b.raise(l, role)
	}
}

// reclaim comes before our own memory is overwritten, by us or by a peer.
func (b *builder) reclaim(memory Span) {
	// The limit keeps the search short. So many posts have filled most queues anyway.
	if len(b.unflushed) > 1024 || memory.Bytes > 0 && slices.ContainsFunc(b.unflushed, memory.overlaps) {
		b.steps, b.unflushed = append(b.steps, Step{Action: Flush, Signal: NoSignal}), b.unflushed[:0]
	}
}

func (b *builder) combine(targets, sources []Place, bytes int, final bool) {
	if len(sources) == 1 {
		targets = slices.DeleteFunc(slices.Clone(targets), func(p Place) bool { return p == sources[0] })
	}
	if bytes == 0 || len(targets) == 0 {
		return
	}
	for _, target := range targets {
		if target.Rank == b.Rank {
			b.reclaim(Span{target.Offset, bytes})
		}
	}
	b.steps = append(b.steps, Step{Action: Combine, Signal: NoSignal, Final: final && len(sources) > 1, Bytes: bytes,
		First: int32(len(b.places)), Sources: uint16(len(sources)), Targets: uint16(len(targets))})
	for _, place := range slices.Concat(sources, targets) {
		b.places = append(b.places, Place{b.realRank(place.Rank), place.Offset})
	}
}

func (b *builder) copy(to, from, bytes int) {
	b.combine([]Place{b.own(to)}, []Place{b.own(from)}, bytes, false)
}

// dropImpliedCredits leaves out the signal that a slot is free, where that is implied. If no rank
// can finish a call before all have begun it, then a sender that begins call k+2 knows that the receiver
// has finished call k. With one message a call, that was the slot's last use.
func (b *builder) dropImpliedCredits() {
	if b.Kind.Rooted() || b.Algorithm == Relay || b.Kind.shape() == shifted && b.Ranks > 2 {
		return
	}
	for call, steps := range b.Calls {
		b.Calls[call] = slices.DeleteFunc(steps, func(step Step) bool {
			messages := b.staged
			if step.Action == Wait {
				messages = b.sent
			}
			return step.Signal%signalsPerPort == freed && messages[step.Signal/signalsPerPort] <= len(b.Calls)
		})
	}
}

// count numbers the uses of each signal.
func (b *builder) count() {
	freeAtFirst := int32(2) // both slots
	if b.scratch.creditBatch > 1 {
		freeAtFirst = 1 // the first batch is sent without a wait
	}
	waits, raises := make([]int32, b.Signals()), make([]int32, b.Signals())
	each := func(visit func(step *Step, uses *int32)) {
		for _, steps := range b.Calls {
			for i := range steps {
				if step := &steps[i]; step.Action == Wait {
					visit(step, &waits[step.Signal])
				} else if step.Signal != NoSignal {
					visit(step, &raises[step.Signal])
				}
			}
		}
	}
	each(func(step *Step, uses *int32) {
		*uses++
		step.Count = *uses
		if step.Action == Wait && step.Signal%signalsPerPort == freed {
			step.Count -= freeAtFirst
		}
	})
	each(func(step *Step, uses *int32) { step.Stride = *uses })
}

// Entries is how many entries of a send queue the step takes.
func (s *Step) Entries() int {
	switch {
	case s.Action == Put && s.Signal != NoSignal:
		return 2
	case s.Action == Put || s.Action == Raise:
		return 1
	}
	return 0
}

// withFlushes ends a call with a flush, since the caller may then rewrite its input, or stop driving
// the transport. If every is not 0, it also flushes before more entries than that are outstanding.
func withFlushes(steps []Step, every int) []Step {
	flush, outstanding := Step{Action: Flush, Signal: NoSignal}, 0
	all := make([]Step, 0, len(steps)+1)
	for _, step := range steps {
		if step.Action == Flush {
			outstanding = 0
		} else if every > 0 && outstanding > 0 && step.Entries() > 0 && outstanding+step.Entries() > every {
			all, outstanding = append(all, flush), 0
		}
		all, outstanding = append(all, step), outstanding+step.Entries()
	}
	if outstanding > 0 {
		all = append(all, flush)
	}
	return all
}
