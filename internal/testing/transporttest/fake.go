package transporttest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Flaw is a way in which a Fake breaks the contract, to show that a check can fail.
type Flaw string

// The flaws.
const (
	Sound                Flaw = ""
	IgnoresAfterAll      Flaw = "ignores strong ordering"
	IgnoresAfterPrevious Flaw = "lets a weak signal overtake its put"
	CompletesPutsEarly   Flaw = "completes a put before reading its source"
	CompletesGetsEarly   Flaw = "completes a get before its data is there"
	LosesAdds            Flaw = "loses a signal now and then"
	RepeatsAdds          Flaw = "delivers a signal twice now and then"
	WritesPastTheEnd     Flaw = "writes one byte too many"
	WidensValues         Flaw = "writes all 8 bytes of a value"
	ClaimsOrder          Flaw = "claims to keep order"
	ClaimsPassive        Flaw = "claims that the target need not poll"
	SaturatesAdds        Flaw = "does not let a signal wrap"
	StrandsBatches       Flaw = "keeps the end of a batch until the next post"
	ForgetsWindows       Flaw = "drops puts to a window that is not one of the first"
)

// Fake is a network between the ranks of one in-process job. It accepts part of a batch, reads
// sources late, delivers out of order and back to front, and moves nothing unless polled. Its memory
// is on the Go heap, where the race detector sees it.
//
// The seed fixes each endpoint's choices; the interleaving of the ranks is the scheduler's.
type Fake struct {
	Seed uint64
	Flaw Flaw
	// Mapped lets ranks load and store in each other's windows, so that the race detector sees that too.
	Mapped bool

	mu      sync.Mutex
	windows sync.Map // of []byte, by rankWindow
	inboxes map[mailbox][]*packet
}

type rankWindow struct {
	rank int
	id   fabric.WindowID
}

type mailbox struct{ rank, endpoint int }

// packet is an operation on its way. The Fake's lock guards its state.
type packet struct {
	fabric.Op
	after     []*packet // what must be delivered first
	data      []byte
	loaded    bool // it has all that it needs from the sender
	dawdle    int  // turns that it lets pass, unless something must follow it
	split     int  // the bytes from here on have landed
	stranded  bool
	delivered bool
	complete  bool
}

type fakeDomain struct {
	*Fake
	rank      int
	endpoints int
	regions   fabric.Table[fakeRegion]
}

// Open returns a rank's domain.
func (f *Fake) Open(job fabric.Job) (fabric.Domain, error) {
	return &fakeDomain{Fake: f, rank: job.Rank()}, nil
}

func (d *fakeDomain) Traits() fabric.Traits {
	return fabric.Traits{Name: "fake", Mapped: d.Mapped, Ordered: d.Flaw == ClaimsOrder, Passive: d.Flaw == ClaimsPassive}
}

func (d *fakeDomain) Close() error { return nil }

type fakeRegion struct {
	domain *fakeDomain
	id     fabric.WindowID
	bytes  []byte
}

func (d *fakeDomain) Allocate(id fabric.WindowID, size int) (fabric.Region, error) {
	r := &fakeRegion{d, id, make([]byte, size, size+1<<15)} // Go starts an object this large on a page
	d.regions.Store(id, r)
	if d.Mapped {
		d.windows.Store(rankWindow{d.rank, id}, r.bytes)
	}
	return r, nil
}

func (r *fakeRegion) Bytes() []byte         { return r.bytes }
func (r *fakeRegion) Key() []byte           { return nil }
func (r *fakeRegion) Attach([][]byte) error { return nil }

func (r *fakeRegion) Mapped(peer int) []byte {
	found, _ := r.domain.windows.Load(rankWindow{peer, r.id})
	bytes, _ := found.([]byte)
	return bytes
}

func (r *fakeRegion) Close() error {
	r.domain.regions.Delete(r.id)
	r.domain.windows.Delete(rankWindow{r.domain.rank, r.id})
	return nil
}

type fakeEndpoint struct {
	*fakeDomain
	index, depth int
	random       *rand.Rand
	outstanding  []*packet
	unloaded     []*packet
	unlanded     map[int32][]*packet // puts and adds, by peer
	previous     *packet
}

func (d *fakeDomain) Endpoint(depth int) (fabric.Endpoint, error) {
	d.endpoints++
	return &fakeEndpoint{fakeDomain: d, index: d.endpoints, depth: depth, unlanded: map[int32][]*packet{},
		random: rand.New(rand.NewPCG(d.Seed, uint64(d.rank<<16+d.endpoints)))}, nil
}

func (e *fakeEndpoint) Address() []byte        { return nil }
func (e *fakeEndpoint) Connect([][]byte) error { return nil }

func (e *fakeEndpoint) Locate(int) string { return "" }

func (e *fakeEndpoint) chance(oneIn int) bool { return e.random.IntN(oneIn) == 0 }

func (e *fakeEndpoint) Post(ops []fabric.Op) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.outstanding)+len(ops) > e.depth {
		return 0, errors.New("fake: more operations outstanding than the depth")
	}
	if e.inboxes == nil {
		e.inboxes = map[mailbox][]*packet{}
	}
	if e.previous != nil {
		e.previous.stranded = false
	}
	if e.chance(4) {
		ops = ops[:e.random.IntN(len(ops)+1)]
	}
	for _, op := range ops {
		p := &packet{Op: op, split: op.Bytes, loaded: op.Kind != fabric.Put}
		earlier := slices.DeleteFunc(e.unlanded[op.Peer], func(p *packet) bool { return p.delivered })
		switch {
		case op.Order == fabric.AfterAll && e.Flaw != IgnoresAfterAll:
			p.after = slices.Clone(earlier)
		case op.Order != fabric.Unordered && e.Flaw != IgnoresAfterPrevious && e.previous != nil:
			p.after = []*packet{e.previous}
		}
		if op.Kind != fabric.Get {
			earlier = append(earlier, p)
		}
		if !p.loaded && e.chance(4) {
			p.dawdle = 100
		}
		if !p.loaded {
			e.unloaded = append(e.unloaded, p)
		}
		to := mailbox{int(op.Peer), e.index}
		e.inboxes[to], e.unlanded[op.Peer] = append(e.inboxes[to], p), earlier
		e.outstanding, e.previous = append(e.outstanding, p), p
	}
	if e.Flaw == StrandsBatches && len(ops) > 1 {
		e.previous.stranded = true
	}
	return len(ops), nil
}

func (e *fakeEndpoint) Poll() (progress fabric.Progress, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.unloaded = slices.DeleteFunc(e.unloaded, func(p *packet) bool {
		if e.chance(3) {
			p.data, p.loaded = slices.Clone(e.local(p)), true
		}
		return p.loaded
	})
	for _, p := range e.outstanding {
		if !p.complete && e.chance(2) {
			e.tryToComplete(p)
		}
	}
	for len(e.outstanding) > 0 && e.outstanding[0].complete {
		e.outstanding = e.outstanding[1:]
		progress.Completed++
	}
	landed, err := e.receive()
	progress.Moved = landed || progress.Completed > 0
	return progress, err
}

func (e *fakeEndpoint) local(p *packet) []byte {
	return e.regions.Load(p.LocalWindow).bytes[p.LocalOffset:][:p.Bytes]
}

func (e *fakeEndpoint) tryToComplete(p *packet) {
	if p.Kind != fabric.Get {
		p.complete = p.loaded || e.Flaw == CompletesPutsEarly
	} else if p.complete = p.delivered || e.Flaw == CompletesGetsEarly; p.delivered {
		copy(e.local(p), p.data)
	}
}

func (e *fakeEndpoint) receive() (landed bool, err error) {
	own := mailbox{e.rank, e.index}
	inbox := e.inboxes[own]
	if len(inbox) == 0 {
		return false, nil
	}
	for range 1 + e.random.IntN(1+len(inbox)/2) {
		p := inbox[e.random.IntN(len(inbox))]
		p.after = slices.DeleteFunc(p.after, func(p *packet) bool { return p.delivered })
		for _, earlier := range p.after {
			earlier.dawdle = 0
		}
		p.dawdle--
		if p.loaded && !p.stranded && !p.delivered && len(p.after) == 0 && p.dawdle < 0 {
			landed, err = true, errors.Join(err, e.land(p))
		}
	}
	e.inboxes[own] = slices.DeleteFunc(inbox, func(p *packet) bool { return p.delivered })
	return landed, err
}

func (e *fakeEndpoint) land(p *packet) error {
	region := e.regions.Load(p.Window)
	if region == nil {
		return fmt.Errorf("fake: an operation arrived for window %d, which is gone", p.Window)
	}
	target := region.bytes[p.Offset:]
	p.delivered = true
	switch p.Kind {
	case fabric.Put:
		if e.Flaw == ForgetsWindows && p.Window > 1 {
			break
		}
		from := 0
		if p.split > 8 && e.chance(2) {
			from = e.random.IntN(p.split)
		}
		copy(target[from:], p.data[from:p.split])
		p.split, p.delivered = from, from == 0
		if e.Flaw == WritesPastTheEnd && p.Bytes > 100 && p.Bytes < len(target) {
			target[p.Bytes] = p.data[0]
		}
	case fabric.Get:
		p.data = slices.Clone(target[:p.Bytes])
	case fabric.PutValue:
		if e.Flaw == WidensValues {
			p.Bytes = min(8, len(target))
		}
		p.Apply(region.bytes, nil)
	case fabric.Add:
		if e.Flaw == SaturatesAdds {
			p.Value = min(p.Value, ^binary.LittleEndian.Uint64(target))
		}
		if e.Flaw != LosesAdds || !e.chance(50) {
			p.Apply(region.bytes, nil)
		}
		if e.Flaw == RepeatsAdds && p.Value > 1 && e.chance(50) {
			p.Apply(region.bytes, nil)
		}
	}
	return nil
}
