package plan_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/ginbench/ginbench/internal/collectives/plan"
)

// model walks the plans of all ranks with no transport and no threads. Each word of an input is a
// number of its own, so an output is right only if it has exactly the right terms, once each. Waits
// are for counts that only grow, so if one order of steps ends, all do.
type model struct {
	plan.Layout
	ranks  []*modelRank
	calls  int
	random *rand.Rand // nil to run each rank until it blocks, and land everything at once
	flying []*flight
}

type modelRank struct {
	*plan.Plan
	pages       []int32 // for each page of the window, where it is in words. Those never written share the first.
	words       []uint64
	windowBytes int
	begun, step int
	inCall      bool
	unflushed   int
}

// flight is a put or a signal that has not landed. It reads its source as late as it may.
type flight struct {
	plan.Step
	from *modelRank
	data []uint64
}

func newModel(l plan.Layout, calls int) *model {
	m := &model{Layout: l, calls: calls}
	for rank := range l.Ranks {
		m.ranks = append(m.ranks, &modelRank{Plan: l.Plan(rank)})
	}
	if calls > 2 { // the caller wants slots to be used again
		m.calls += len(m.ranks[0].Calls) - 2
	}
	return m
}

const pageWords = 16

func (r *modelRank) page(offset int) *int32 {
	if offset%8 != 0 || offset+8 > r.windowBytes {
		panic(fmt.Sprintf("offset %d in a window of %d", offset, r.windowBytes))
	}
	return &r.pages[offset/8/pageWords]
}

func (r *modelRank) read(offset int) uint64 { return r.words[int(*r.page(offset))+offset/8%pageWords] }

func (r *modelRank) write(offset int, value uint64) {
	page := r.page(offset)
	if *page == 0 {
		*page, r.words = int32(len(r.words)), append(r.words, make([]uint64, pageWords)...)
	}
	r.words[int(*page)+offset/8%pageWords] = value
}

func odd(a, b int) uint64 {
	x := uint64(a+1)*0x9e3779b97f4a7c15 + uint64(b+1)*0xbf58476d1ce4e5b9
	return (x^x>>31)*0x94d049bb133111eb | 1
}

// term is a rank's input at an offset, in a call.
func term(rank, call, offset int) uint64 { return odd(rank, call) * odd(-1-offset, 0) }

// expected returns a rank's output, by offset.
func (m *model) expected(rank, call int) func(offset int) uint64 {
	block, sum := m.BlockBytes(), uint64(0)
	for r := range m.Ranks {
		sum += odd(r, call)
	}
	var words []uint64
	if m.Kind == plan.AllToAllV {
		shares, before := m.Shares(), []int{0}
		for d, share := range shares {
			before = append(before, before[d]+share)
		}
		for ahead := range m.Ranks {
			d := (m.Ranks - ahead) % m.Ranks
			for at := before[d]; at < before[d+1]; at += 8 {
				words = append(words, term((rank+ahead)%m.Ranks, call, at))
			}
		}
	}
	return func(at int) uint64 {
		switch m.Kind {
		case plan.AllReduce, plan.Reduce:
			return sum * odd(-1-at, 0)
		case plan.ReduceScatter:
			return sum * odd(-1-at-rank*block, 0)
		case plan.Broadcast:
			return term(m.Root, call, at)
		case plan.Scatter:
			return term(m.Root, call, rank*block+at)
		case plan.SendRecv:
			return term((rank+m.Ranks-1)%m.Ranks, call, at)
		case plan.AllToAll:
			return term(at/block, call, rank*block+at%block)
		case plan.AllToAllV:
			return words[at/8]
		}
		return term(at/block, call, at%block)
	}
}

func (r *modelRank) fill(span plan.Span, value func(offset int) uint64) {
	for at := 0; at < span.Bytes; at += 8 {
		r.write(span.Offset+at, value(at))
	}
}

func (m *model) check(r *modelRank, span plan.Span, expected func(int) uint64) error {
	for at := 0; at < span.Bytes; at += 8 {
		if r.read(span.Offset+at) != expected(at) {
			return fmt.Errorf("rank %d, call %d: wrong data at %d of %+v", r.Rank, r.begun-1, at, span)
		}
	}
	return nil
}

func rubbish(int) uint64 { return 0xbad }

// begin is the caller's turn between two calls: it reads the last output once more, and rewrites both buffers.
func (m *model) begin(r *modelRank) error {
	input, output := m.Input(r.Rank), m.Output(r.Rank)
	if r.begun > 0 && !m.InPlace {
		if err := m.check(r, output, m.expected(r.Rank, r.begun-1)); err != nil {
			return err
		}
	}
	r.fill(output, rubbish)
	r.fill(input, func(at int) uint64 { return term(r.Rank, r.begun, at) })
	r.begun, r.step, r.inCall = r.begun+1, 0, true
	return nil
}

func (m *model) end(r *modelRank) (err error) {
	call, input := r.begun-1, m.Input(r.Rank)
	r.inCall = false
	if !m.InPlace {
		err = m.check(r, input, func(at int) uint64 { return term(r.Rank, call, at) })
	}
	if m.Kind == plan.Barrier && slices.ContainsFunc(m.ranks, func(other *modelRank) bool { return other.begun <= call }) {
		err = fmt.Errorf("rank %d left barrier %d early", r.Rank, call)
	}
	err = errors.Join(err, m.check(r, m.Output(r.Rank), m.expected(r.Rank, call)))
	r.fill(input, rubbish)
	return err
}

// advance takes one step of a rank, if it can.
func (m *model) advance(r *modelRank) (moved bool, err error) {
	if !r.inCall {
		if r.begun == m.calls {
			return false, nil
		}
		return true, m.begin(r)
	}
	steps, cycle := r.Calls[(r.begun-1)%len(r.Calls)], (r.begun-1)/len(r.Calls)
	if r.step == len(steps) {
		return true, m.end(r)
	}
	switch s := &steps[r.step]; s.Action {
	case plan.Wait:
		if int64(r.read(r.SignalOffset(s.Signal))) < int64(s.Count)+int64(cycle)*int64(s.Stride) {
			return false, nil
		}
	case plan.Flush:
		r.unflushed = 0
		for _, f := range m.flying {
			if f.from == r {
				f.load()
			}
		}
	case plan.Combine:
		err = m.combine(r, s)
	default:
		r.unflushed += s.Entries()
		if m.FlushEvery > 0 && r.unflushed > m.FlushEvery {
			err = fmt.Errorf("rank %d overruns its queue", r.Rank)
		}
		if peer := int(s.Peer); m.Rails && !m.Maps(r.Rank, peer) && m.rail(peer) != m.rail(r.Rank) {
			err = fmt.Errorf("rank %d leaves its rail for rank %d: %w", r.Rank, peer, errOffRail)
		}
		m.flying = append(m.flying, &flight{Step: *s, from: r})
		if m.random == nil {
			m.land(0)
		}
	}
	r.step++
	return true, err
}

var errOffRail = errors.New("no connection")

// rail is a rank's place on its host.
func (m *model) rail(rank int) (place int) {
	for other := range rank {
		if m.Maps(other, rank) {
			place++
		}
	}
	return place
}

func (m *model) combine(r *modelRank, s *plan.Step) error {
	sources, targets := r.Operands(s)
	if slices.ContainsFunc(slices.Concat(sources, targets), func(p plan.Place) bool { return p.Rank != r.Rank && !m.Maps(p.Rank, r.Rank) }) {
		return fmt.Errorf("rank %d touches memory that is not mapped", r.Rank)
	}
	for at := 0; at < s.Bytes; at += 8 {
		var sum uint64
		for _, p := range sources {
			sum += m.ranks[p.Rank].read(p.Offset + at)
		}
		for _, p := range targets {
			m.ranks[p.Rank].write(p.Offset+at, sum)
		}
	}
	return nil
}

func (f *flight) load() {
	for at := 8 * len(f.data); at < f.Bytes; at += 8 {
		f.data = append(f.data, f.from.read(f.From+at))
	}
}

// land delivers a flight, or for a strong signal the oldest of those that it must follow.
func (m *model) land(index int) {
	f := m.flying[index]
	if f.Strong {
		index = slices.IndexFunc(m.flying, func(other *flight) bool { return other.from == f.from && other.Peer == f.Peer })
		f = m.flying[index]
	}
	m.flying = slices.Delete(m.flying, index, index+1)
	f.load()
	to := m.ranks[f.Peer]
	to.fill(plan.Span{Offset: f.To, Bytes: f.Bytes}, func(at int) uint64 { return f.data[at/8] })
	if f.Signal != plan.NoSignal {
		signal := to.SignalOffset(f.Signal)
		to.write(signal, to.read(signal)+1)
	}
}

// run makes all the calls. With a seed it lets some ranks race ahead and some puts hang back.
func (m *model) run(seed uint64) error {
	m.flying, m.random = nil, nil
	for _, r := range m.ranks {
		*r = modelRank{Plan: r.Plan, windowBytes: m.WindowBytes(), pages: make([]int32, m.WindowBytes()/8/pageWords+1),
			words: make([]uint64, pageWords)}
	}
	turn := m.turnForEach
	if seed != 0 {
		m.random = rand.New(rand.NewPCG(seed, 0))
		turn = m.unfairTurns()
	}
	for {
		if moved, err := turn(); err != nil {
			return err
		} else if !moved {
			break
		}
	}
	for _, r := range m.ranks {
		if r.inCall {
			return fmt.Errorf("deadlock: rank %d is at step %d of call %d", r.Rank, r.step, r.begun-1)
		}
		for signal, total := range r.Totals(m.calls) {
			if count := r.read(r.SignalOffset(int32(signal))); count != total {
				return fmt.Errorf("signal %d of rank %d came %d times, not %d", signal, r.Rank, count, total)
			}
		}
	}
	return nil
}

func (m *model) turnForEach() (progressed bool, err error) {
	for _, r := range m.ranks {
		for moved := true; moved && err == nil; progressed = progressed || moved {
			moved, err = m.advance(r)
		}
	}
	return progressed, err
}

// unfairTurns always prefers the same ranks, until it changes its mind.
func (m *model) unfairTurns() func() (bool, error) {
	order, fickle, delay := m.random.Perm(m.Ranks), 4<<m.random.IntN(8), 1<<(3*m.random.IntN(4))
	return func() (bool, error) {
		if m.random.IntN(fickle) == 0 {
			order = m.random.Perm(m.Ranks)
		}
		if len(m.flying) == 0 || m.random.IntN(delay) > 0 {
			for _, rank := range order {
				if moved, err := m.advance(m.ranks[rank]); moved {
					return true, err
				}
			}
		}
		if len(m.flying) == 0 {
			return false, nil
		}
		m.land(m.random.IntN(len(m.flying)))
		return true, nil
	}
}
