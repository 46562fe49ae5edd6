package p2p

import (
	"fmt"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
)

// Pattern says who sends to whom, among many ranks.
type Pattern string

// The patterns.
const (
	Pairs    Pattern = "pairs"  // each of the first half to its like in the second, as in osu_mbw_mr
	Ring     Pattern = "ring"   // each to the next
	Incast   Pattern = "incast" // all to the first
	AllToAll Pattern = "alltoall"
)

// Flows are streams between the ranks of a pattern.
type Flows struct {
	Spec
	Pattern Pattern
	Ranks   int
	// Hosts, if not nil, has each rank's host, and leaves out the streams within one.
	Hosts []string
}

func (f Flows) sends(from, to int) bool {
	if from == to || f.Hosts != nil && f.Hosts[from] == f.Hosts[to] {
		return false
	}
	switch half := f.Ranks / 2; f.Pattern {
	case Pairs:
		return from < half && to == from+half || f.Bidirectional && to < half && from == to+half
	case Ring:
		return to == (from+1)%f.Ranks
	case Incast:
		return to == 0
	}
	return true
}

func (f Flows) inboxes() int {
	if f.Pattern == Incast || f.Pattern == AllToAll {
		return f.Ranks
	}
	return 1
}

// buffersBytes is what a lane's source and its inboxes take, in that order.
func (f Flows) buffersBytes(size int) int { return (1 + f.inboxes()) * f.layout(size).bytes() }

// Needs is what a Stream must have.
func (f Flows) Needs(size int) kernel.Needs {
	return kernel.Needs{WindowBytes: f.buffersBytes(size) + signalCount*signalSpacing, Counters: 2}
}

// A stream is sent in chunks, and an ordered get behind each tells the sender that it has landed. So the receiver
// has nothing to do, and no sender runs further ahead than a megabyte, or four iterations.
const (
	chunkBytes     = 256 << 10
	chunkPosts     = 256
	chunksInFlight = 4
)

// Stream is one lane's part in some Flows. It has no length: it sends for as long as Step is called.
type Stream struct {
	Flows
	buffers
	targets  []int
	arrivals []buffers // one for each sender to this rank
	ops      []gin.Op
	probe    gin.Op
	perChunk int // iterations

	posted, landed uint64 // chunks
	unflushed      int    // entries of the send queue
}

// Stream works out whom a lane sends to and receives from, and where.
func (f Flows) Stream(lane kernel.Lane, size int) *Stream {
	l := f.layout(size)
	between := func(sender, peer int) buffers { return buffersAt(lane, l, peer, (1+sender%f.inboxes())*l.bytes()) }
	s := &Stream{Flows: f, buffers: between(lane.Rank, 0), perChunk: max(1, min(chunkBytes/l.stride, chunkPosts)/f.Posts)}
	for step := range f.Ranks { // from the next rank on, so that all-to-all does not start as an incast
		other := (lane.Rank + step) % f.Ranks
		if f.sends(lane.Rank, other) {
			s.targets = append(s.targets, other)
		}
		if f.sends(other, lane.Rank) {
			s.arrivals = append(s.arrivals, between(other, other))
		}
	}
	s.ops = f.operations(&s.buffers)
	s.probe = gin.Op{Remote: s.sourceAt(0), Local: s.sourceAt(l.bytes() - 8), Bytes: 8, Flags: gin.Ordered, Counter: lane.Context.Counter(1)}
	return s
}

// Sends reports whether this rank does. Step is for no other.
func (s *Stream) Sends() bool { return s.targets != nil }

// Steady reports whether the stream is past its start, and every target has been sent to.
func (s *Stream) Steady() bool { return s.landed >= uint64(max(2*chunksInFlight, len(s.targets))) }

// LandedBytes is how much is known to have arrived in this round.
func (s *Stream) LandedBytes() int64 { return int64(s.landed) * int64(s.perChunk*s.Posts*s.size) }

// Prepare starts a round.
func (s *Stream) Prepare(round kernel.Round) error {
	for i := range s.arrivals {
		s.arrivals[i].incoming(round).Poison().Fill(s.arrivals[i].destination)
	}
	s.posted, s.landed, s.unflushed = 0, 0, 0
	s.probe.Counter.Reset()
	return s.prepare(round, s.Sends(), false)
}

// Step posts a chunk to the next target, and waits until there is room in flight for another.
func (s *Stream) Step() error {
	target, post, entries := s.targets[s.posted%uint64(len(s.targets))], s.poster(), s.Entries()
	if s.probe.Peer != target {
		for i := range s.ops {
			s.ops[i].Peer = target
		}
		s.probe.Peer = target
	}
	for range s.perChunk {
		if s.SkipCredit && s.unflushed+entries > s.Config.QueueDepth/2 {
			if err := s.Context.Flush(); err != nil {
				return err
			}
			s.unflushed = 0
		}
		if err := postAll(s.Context, post, s.ops); err != nil {
			return err
		}
		s.unflushed += entries
	}
	if err := s.Context.Get(&s.probe); err != nil {
		return err
	}
	s.posted, s.unflushed = s.posted+1, s.unflushed+1
	err := s.probe.Counter.Wait(max(s.posted+1, chunksInFlight) - chunksInFlight)
	if err == nil {
		s.landed, err = s.probe.Counter.Read()
	}
	return err
}

func (s *Stream) tell(peer int, signal gin.Address, amount uint64) error {
	s.unflushed++
	return s.Context.Signal(&gin.Op{Peer: peer, Signal: gin.Add(signal, amount)})
}

func (s *Stream) postedOps() int { return int(s.posted) * s.perChunk * s.Posts }

// finish tells the target, of a stream that has one, how many signals to expect.
func (s *Stream) finish() error {
	if !s.Op.Signals() {
		return nil
	}
	return s.tell(s.targets[0], s.signalAt(doneSignal), uint64(s.postedOps()))
}

// Verify checks what every sender has left here.
func (s *Stream) Verify(round kernel.Round) error {
	for i := range s.arrivals {
		if err := s.arrivals[i].verifyPayload(round); err != nil {
			return fmt.Errorf("%w, from rank %d", err, s.arrivals[i].peer)
		}
	}
	sent, err := s.Context.ReadSignal(s.signalAt(doneSignal))
	if err == nil {
		err = s.verifySignals(int(sent))
	}
	if err != nil || s.Op != PutCounter {
		return err
	}
	actual, err := s.Context.Counter(0).Read()
	return expectCount("counter", s.postedOps(), actual, err)
}
