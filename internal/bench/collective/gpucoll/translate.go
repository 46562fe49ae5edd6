package gpucoll

import (
	"slices"

	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/gpu"
)

// A context is one queue pair to each peer, which takes one path through the network and may not fill a
// fast link. So where ranks exchange long messages, each is cut into a stripe for each of several contexts.
const (
	stripes        = 4
	stripedBytes   = 256 << 10 // of the array, for each rank
	stripeMultiple = 128
)

// contexts is how many GIN contexts a layout uses.
func contexts(l plan.Layout) int {
	if l.Mapped || l.ArrayBytes() < l.Ranks*stripedBytes {
		return 1
	}
	return stripes
}

// translator turns a rank's plan, or that of the kernel's barrier, into steps and inboxes.
type translator struct {
	*program
	of                *plan.Plan
	base, firstSignal int
}

// contextsOf gives the contexts on which a peer raises one of our signals, or we one of its. Contexts keep no order
// among themselves, so each stripe brings its own signal. Credits need only one.
func (t translator) contextsOf(peer, signal int32) []uint64 {
	if t.task.Maps(t.of.Rank, int(peer)) {
		return []uint64{inWindow}
	}
	all := make([]uint64, contexts(t.of.Layout))
	for i := range all {
		all[i] = uint64(i)
	}
	if signal != plan.NoSignal && !plan.AnnouncesData(signal) {
		return all[:1]
	}
	return all
}

func (t translator) word(rank int, signal int32) uint64 {
	return t.distance(rank, t.base+t.of.SignalOffset(signal))
}

func (t translator) inboxes() (all []inbox) {
	one, two, senders := t.of.Totals(1), t.of.Totals(2), senders(t.of)
	for i := range one {
		for _, context := range t.contextsOf(senders[i], int32(i)) {
			all = append(all, inbox{Signal: uint64(t.firstSignal + i), Context: context, Word: t.word(t.of.Rank, int32(i)),
				Raises: [2]uint64{one[i], two[i] - one[i]}})
		}
	}
	return all
}

// senders gives the rank that raises each of a plan's signals, and 0 for those that nobody does.
func senders(of *plan.Plan) []int32 {
	ranks := make([]int32, of.Signals())
	for _, s := range slices.Concat(of.Calls...) {
		if s.Action == plan.Wait {
			ranks[s.Signal] = s.Peer
		}
	}
	return ranks
}

func (t translator) addCalls() (bounds [3]uint64) {
	even, odd := t.call(t.of.Calls[0]), t.call(t.of.Calls[1])
	bounds[0], bounds[1] = add(t.program, even), add(t.program, odd)
	bounds[2] = uint64(len(t.image))
	return bounds
}

func (t translator) call(steps []plan.Step) []step {
	var out schedule
	for i := range steps {
		s := &steps[i]
		sends := s.Action == plan.Put || s.Action == plan.Raise
		if sends && t.task.Maps(t.of.Rank, int(s.Peer)) {
			t.store(&out, s)
			continue
		}
		out.release()
		switch s.Action {
		case plan.Put, plan.Raise:
			t.post(&out, s)
		case plan.Wait:
			for _, context := range t.contextsOf(s.Peer, s.Signal) {
				out.wait(t.signalling(s, context))
			}
		case plan.Flush:
			out.flush()
		case plan.Combine:
			sources, targets := t.of.Operands(s)
			t.combine(&out, sources, targets, s.Bytes, gpu.Bit(s.Final && t.of.Op == reduce.Avg)*uint64(t.of.Ranks))
		}
	}
	return out.end()
}

// signalling is the part of a step that names its signal.
func (t translator) signalling(s *plan.Step, context uint64) step {
	named := step{Action: uint64(s.Action), Flags: gpu.Bit(s.Strong)*flagStrong | gpu.Bit(t.of.FlushEvery > 0)*flagSkipCredit, Peer: uint64(s.Peer),
		Signal: uint64(s.Signal), Context: context, Count: uint64(s.Count), Stride: uint64(s.Stride)}
	if s.Signal != plan.NoSignal {
		owner := int(s.Peer)
		if s.Action == plan.Wait {
			owner = t.of.Rank
		}
		named.Signal, named.Word = named.Signal+uint64(t.firstSignal), t.word(owner, s.Signal)
	}
	return named
}

// store is a put or a signal to a mapped peer.
func (t translator) store(out *schedule, s *plan.Step) {
	if s.Action == plan.Put {
		t.combine(out, []plan.Place{{Rank: t.of.Rank, Offset: s.From}}, []plan.Place{{Rank: int(s.Peer), Offset: s.To}}, s.Bytes, 0)
	}
	if s.Signal != plan.NoSignal {
		signal := t.signalling(s, inWindow)
		signal.Action = doRaise
		out.held = append(out.held, signal)
	}
}

// post is a put or a signal through GIN.
func (t translator) post(out *schedule, s *plan.Step) {
	used := t.contextsOf(s.Peer, s.Signal)
	edge := func(stripe int) int {
		return min(s.Bytes, (s.Bytes*stripe/len(used)+stripeMultiple-1)/stripeMultiple*stripeMultiple)
	}
	for i, context := range used {
		stripe := t.signalling(s, context)
		stripe.To, stripe.From, stripe.Bytes = uint64(s.To+edge(i)), uint64(s.From+edge(i)), uint64(edge(i+1)-edge(i))
		if stripe.Bytes == 0 {
			stripe.Action = doRaise
		}
		if stripe.Bytes > 0 || s.Signal != plan.NoSignal {
			out.post(stripe)
		}
	}
}

const chunkBytes = 16

// combine relies on every window starting on a chunk.
func (t translator) combine(out *schedule, sources, targets []plan.Place, bytes int, divisor uint64) {
	var distances []uint64
	var accesses []access
	alike := true
	for i, place := range slices.Concat(sources, targets) {
		distances, accesses = append(distances, t.distance(place.Rank, place.Offset)), append(accesses, access{place, bytes, i >= len(sources)})
		alike = alike && (place.Offset-sources[0].Offset)%chunkBytes == 0
	}
	c := step{Action: doCombine, Bytes: uint64(bytes), Divisor: divisor,
		Places: add(t.program, distances), Sources: uint64(len(sources)), Targets: uint64(len(targets))}
	width := bytes / t.task.Type.Size() * chunkBytes // a lone element takes a thread as long as a chunk does
	if alike {
		c.Head = min(c.Bytes, -distances[0]%chunkBytes)
		c.Body, width = (c.Bytes-c.Head)&^(chunkBytes-1), bytes
	}
	t.widest = max(t.widest, width)
	out.work(c, accesses)
}
