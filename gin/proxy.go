package gin

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// proxy is the proxy engine: an endpoint that hands its operations, through a ring, to a thread of
// its own, which drives the real one. The queue's credits keep the ring from overflowing.
type proxy struct {
	fabric.Endpoint
	ring []fabric.Op

	_                 [128]byte
	rung              atomic.Uint64 // entries that the poster has released
	reported, noticed uint64
	tripsReported     uint64
	_                 [128]byte
	completed, moves  atomic.Uint64
	roundTrips        atomic.Uint64
	_                 [128]byte

	failure  atomic.Pointer[error]
	turn     sync.Mutex // held by whoever is using the transport
	wanted   atomic.Bool
	stopping atomic.Bool
	stopped  chan struct{}
}

// startProxy pins the thread to cpu unless that is negative.
func startProxy(endpoint fabric.Endpoint, depth, cpu int, yield bool) *proxy {
	p := &proxy{Endpoint: endpoint, ring: make([]fabric.Op, depth), stopped: make(chan struct{})}
	go func() {
		defer close(p.stopped)
		var err error
		runtime.LockOSThread()
		if cpu >= 0 {
			err = sys.Pin(cpu)
		}
		if err == nil {
			err = p.serve(yield)
		}
		if err != nil {
			p.failure.Store(&err)
		}
	}()
	return p
}

func (p *proxy) serve(yield bool) error {
	p.turn.Lock()
	defer p.turn.Unlock()
	for taken, size := uint64(0), uint64(len(p.ring)); !p.stopping.Load(); {
		if p.wanted.Load() {
			p.turn.Unlock()
			for p.wanted.Load() {
				sys.Yield()
			}
			p.turn.Lock()
		}
		if waiting := p.rung.Load() - taken; waiting > 0 {
			accepted, err := p.Endpoint.Post(p.ring[taken%size : min(taken%size+waiting, size)])
			taken += uint64(accepted)
			if err != nil {
				return err
			}
		}
		progress, err := p.Endpoint.Poll()
		if progress.RoundTrips > 0 {
			p.roundTrips.Add(uint64(progress.RoundTrips))
		}
		switch {
		case err != nil:
			return err
		case progress.Moved:
			p.completed.Add(uint64(progress.Completed))
			p.moves.Add(1)
		case yield:
			sys.Yield()
		default:
			sys.Pause()
		}
	}
	return nil
}

// pause keeps the thread off the transport until the returned function is called.
func (p *proxy) pause() (resume func()) {
	p.wanted.Store(true)
	p.turn.Lock()
	return func() {
		p.wanted.Store(false)
		p.turn.Unlock()
	}
}

func (p *proxy) Post(ops []fabric.Op) (int, error) {
	rung := p.rung.Load()
	copy(p.ring, ops[copy(p.ring[rung%uint64(len(p.ring)):], ops):])
	p.rung.Store(rung + uint64(len(ops)))
	return len(ops), nil
}

func (p *proxy) Poll() (progress fabric.Progress, err error) {
	if failure := p.failure.Load(); failure != nil {
		err = *failure
	}
	moves, completed, trips := p.moves.Load(), p.completed.Load(), p.roundTrips.Load()
	progress = fabric.Progress{Completed: int(completed - p.reported), RoundTrips: int(trips - p.tripsReported),
		Moved: moves != p.noticed || completed != p.reported}
	p.reported, p.noticed, p.tripsReported = completed, moves, trips
	return progress, err
}

func (p *proxy) Locate(peer int) string {
	defer p.pause()()
	return p.Endpoint.Locate(peer)
}

func (p *proxy) Close() error {
	p.stopping.Store(true)
	<-p.stopped
	return p.Endpoint.Close()
}

// alone runs a change to the windows while no proxy thread is using them.
func (c *Comm) alone(change func() error) error {
	for _, context := range c.contexts {
		if context.queue == nil {
			continue
		}
		if p, ok := context.queue.endpoint.(*proxy); ok {
			defer p.pause()()
		}
	}
	return change()
}
