package gpup2p

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/sys"
)

// server carries out, on a lane's context, the descriptors that one block posts to its ring.
type server struct {
	session     *Backend
	lane        kernel.Lane
	index       int
	outcome     *gpu.Outcome
	ring        *ring
	descriptors []descriptor

	seen, rung, taken, completed, counted uint64
}

func newServer(s *Backend, lane kernel.Lane) *server {
	index := lane.Offset / lane.Bytes
	r := (*ring)(unsafe.Pointer(&s.Rings.Bytes[index*s.ringBytes()]))
	return &server{session: s, lane: lane, index: index, outcome: &s.Reports[index], ring: r,
		descriptors: unsafe.Slice((*descriptor)(unsafe.Add(unsafe.Pointer(r), unsafe.Sizeof(*r))), s.config.QueueDepth)}
}

func (s *server) reset() {
	clear(s.descriptors)
	*s.ring = ring{}
	s.seen, s.rung, s.taken, s.completed, s.counted = 0, 0, 0, 0, 0
	s.lane.Context.Counter(0).Reset()
}

func (s *server) descriptor(ticket uint64) *descriptor {
	return &s.descriptors[ticket%uint64(len(s.descriptors))]
}

// serve returns when the block has finished. One lane also asks the driver about the kernel, but only
// after a long silence, since that call would delay a descriptor.
func (s *server) serve(asksDriver bool) error {
	var quiet uint
	var quietSince time.Time
	for atomic.LoadUint64(&s.outcome.Finished) == 0 {
		busy, err := s.step()
		if err != nil {
			return err
		}
		quiet++
		if busy {
			quiet = 0
		} else if s.lane.Yield {
			sys.Yield()
		}
		if quiet%256 != 255 {
			continue
		}
		if err := s.session.Job.Err(); err != nil {
			return err
		}
		if quiet == 255 {
			quietSince = time.Now()
			continue
		}
		sys.Yield()
		if asksDriver && time.Since(quietSince) > 20*time.Millisecond {
			if idle, err := s.session.Idle(); err != nil || idle && atomic.LoadUint64(&s.outcome.Finished) == 0 {
				return cmp.Or(err, errors.New("the GPU kernel ended without telling the proxy thread"))
			}
		}
	}
	return nil
}

func (s *server) step() (busy bool, err error) {
	for ; s.seen-s.completed < uint64(len(s.descriptors)) && atomic.LoadUint64(&s.descriptor(s.seen).Number) == s.seen+1; s.seen++ {
		if s.descriptor(s.seen).Post.Flags&flagAggregate == 0 {
			s.rung = s.seen + 1
		}
	}
	for end := min(s.seen, max(s.rung, atomic.LoadUint64(&s.ring.Kick))); s.taken < end; s.taken++ {
		busy = true
		if err := s.carryOut(&s.descriptor(s.taken).Post); err != nil {
			return busy, err
		}
	}
	// Every descriptor counts on one counter, and they complete in order. Reading it rings the doorbell.
	completed, err := s.lane.Context.Counter(0).Read()
	if completed == s.completed {
		return busy, err
	}
	for ; s.completed < completed; s.completed++ {
		s.counted += gpu.Bit(s.descriptor(s.completed).Post.Flags&flagCounted != 0)
	}
	atomic.StoreUint64(&s.ring.Counted, s.counted)
	atomic.StoreUint64(&s.ring.Completed, completed)
	return true, err
}

// carryOut leaves it to gin to check the offsets that the kernel gave.
func (s *server) carryOut(p *post) error {
	window, context, laneBytes := s.session.proxied, s.lane.Context, s.session.request.LaneBytes
	op := gin.Op{Peer: 1 - s.lane.Rank, Remote: window.At(int(p.Remote)), Local: window.At(int(p.Local)), Bytes: int(p.Bytes), Counter: context.Counter(0)}
	op.Flags = gin.Flags(gpu.Bit(p.Flags&flagStrong != 0))*gin.Strong | gin.Flags(gpu.Bit(p.Flags&flagOrdered != 0))*gin.Ordered |
		gin.Flags(gpu.Bit(p.Flags&flagAggregate != 0))*gin.Aggregate
	if p.Signal < signals {
		op.Signal = gin.Add(window.At((s.index+1)*laneBytes-int(signals-p.Signal)*signalSpacing), p.Amount)
	}
	switch p.Kind {
	case kindPut:
		return context.Put(&op)
	case kindGet:
		return context.Get(&op)
	case kindSignal:
		return context.Signal(&op)
	}
	return fmt.Errorf("a descriptor of unknown kind %d", p.Kind)
}
