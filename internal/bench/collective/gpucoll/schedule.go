package gpucoll

import (
	"slices"

	"github.com/ginbench/ginbench/internal/collectives/plan"
)

// schedule lists the steps of one call, with as few grid barriers and system fences as keep their order.
//
// Every block waits for itself, so a wait needs neither. Work needs a barrier only after other work on the same
// memory, or after a flush. A post needs both after work, and so the signals of neighbouring puts share them.
type schedule struct {
	steps []step
	head  int      // of the last group
	used  []access // by the work since the last barrier
	held  []step   // signals to mapped peers, which wait for the puts that follow

	unflushed [stripes][]uint64 // the peers posted to, by context

	flushed bool // since the last barrier
	fenced  bool // since the last work or wait
}

type access struct {
	plan.Place
	bytes  int
	writes bool
}

func (a access) conflicts(b access) bool {
	return (a.writes || b.writes) && a.Rank == b.Rank && a.Offset < b.Offset+b.bytes && b.Offset < a.Offset+a.bytes
}

// add puts waits that follow each other in one group, which separate threads poll. Likewise the first
// thread's steps, which the others pass over at once.
func (s *schedule) add(t step) {
	groupOf := func(action uint64) uint64 {
		if action == doPut || action == doRaise || action == doFlush {
			return doFence
		}
		return action
	}
	if len(s.steps) == 0 || t.Action == doCombine || groupOf(t.Action) != groupOf(s.steps[s.head].Action) {
		s.head = len(s.steps)
	}
	s.steps = append(s.steps, t)
	s.steps[s.head].Group++
}

func (s *schedule) meet() {
	s.add(step{Action: doMeet})
	s.used, s.flushed = s.used[:0], false
}

func (s *schedule) work(t step, accesses []access) {
	const maxCompared = 256
	if s.flushed || len(s.used) > maxCompared || slices.ContainsFunc(accesses, func(a access) bool { return slices.ContainsFunc(s.used, a.conflicts) }) {
		s.meet()
	}
	s.add(t)
	s.used, s.fenced = append(s.used, accesses...), false
}

func (s *schedule) wait(t step) {
	s.add(t)
	s.fenced = false
}

// post makes what the team has stored visible to a peer, or to a NIC, before either hears of it.
func (s *schedule) post(t step) {
	if len(s.used) > 0 {
		s.meet()
	}
	if !s.fenced {
		s.add(step{Action: doFence})
	}
	s.add(t)
	s.fenced = true
	if t.Context != inWindow {
		s.unflushed[t.Context] = append(s.unflushed[t.Context], t.Peer)
	}
}

// flush awaits the queues that have been posted to, and no others.
func (s *schedule) flush() {
	for context, peers := range s.unflushed {
		slices.Sort(peers)
		for i, peer := range slices.Compact(peers) {
			s.add(step{Action: doFlush, Context: uint64(context), Peer: peer, Count: uint64(i)})
			s.flushed = true
		}
		s.unflushed[context] = peers[:0]
	}
}

func (s *schedule) release() {
	for _, t := range s.held {
		s.post(t)
	}
	s.held = s.held[:0]
}

// end has the call be over only when every block has done its part, and may rewrite its sources.
func (s *schedule) end() []step {
	s.release()
	if len(s.used) > 0 || s.flushed {
		s.meet()
	}
	return s.steps
}
