package tcp

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

const (
	// With few connections, trying to read each beats asking the kernel which are readable.
	fewLinks = 2
	// A poll that has completions to report leaves reading to the next one, up to this many in a row.
	maxSkippedReads = 8
)

type endpoint struct {
	*domain
	number      int
	connector   connector
	completions fabric.Completions

	byPeer  map[int]*link
	latest  *link   // saves the lookup when a peer repeats
	open    []*link // those with a socket
	sending []*link // those with frames to send
	batch   batch
	moved   bool
	skipped int

	epoll  int // or -1
	events []unix.EpollEvent
}

// link is a connection to one peer, or the wait for it.
type link struct {
	peer, fd int // fd is -1 until connected
	outbox
	inbox
	listed  bool // in endpoint.sending
	blocked bool // the socket's buffer was full
}

func (d *domain) Endpoint(depth int) (fabric.Endpoint, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	e := &endpoint{domain: d, number: len(d.endpoints), completions: fabric.NewCompletions(depth), byPeer: map[int]*link{}, epoll: -1}
	e.connector.claimed = map[int]bool{}
	d.endpoints = append(d.endpoints, e)
	return e, nil
}

func (e *endpoint) Address() []byte        { return nil }
func (e *endpoint) Connect([][]byte) error { return nil }
func (e *endpoint) Locate(peer int) string { return string(e.addresses[peer]) }

func (e *endpoint) peerError(peer int, err error) error {
	if sys.OutOfDescriptors(err) { // which is no fault of the peer's
		return fmt.Errorf("tcp: %w", sys.ExplainDescriptors(err))
	}
	return fmt.Errorf("tcp: %s: %w", fabric.Peer(e.job, peer, e.Locate(peer)), err)
}

func (e *endpoint) Post(ops []fabric.Op) (accepted int, err error) {
	for accepted < len(ops) && err == nil {
		taken := 1
		if run := e.runOfPuts(ops[accepted:]); len(run) > 1 {
			taken, err = len(run), e.enqueueRun(run)
		} else {
			err = e.enqueue(&ops[accepted])
		}
		if err == nil {
			accepted += taken
		}
	}
	if failure := e.send(); failure != nil {
		err = errors.Join(err, failure)
	}
	return accepted, err
}

func (e *endpoint) enqueue(op *fabric.Op) (err error) {
	if e.latest == nil || e.latest.peer != int(op.Peer) {
		if e.latest, err = e.linkTo(int(op.Peer)); err != nil {
			return err
		}
	}
	l, local := e.latest, localSpan(op)
	f := frame{header: putHeader(op), value: op.Value}
	if op.UsesLocalWindow() {
		if f.payload, err = local.in(&e.regions); err != nil {
			return fmt.Errorf("tcp: %w", err)
		}
	}
	f.ticket, f.ticketed = e.completions.Open(), true
	switch op.Kind {
	case fabric.Add:
		f.kind, f.amount = frameAdd, op.Value
	case fabric.Get:
		f.kind, f.payload, f.ticketed = frameGet, nil, false
		l.gets.push(pendingGet{local, f.ticket})
	}
	e.queue(l, f)
	return nil
}

func (e *endpoint) queue(l *link, f frame) {
	l.frames.push(f)
	l.replies, l.replyBytes = 0, 0
	if !l.listed {
		l.listed, e.sending = true, append(e.sending, l)
	}
}

func (e *endpoint) linkTo(peer int) (*link, error) {
	if l := e.byPeer[peer]; l != nil {
		return l, nil
	}
	l := &link{peer: peer, fd: -1}
	e.byPeer[peer] = l
	if peer != e.job.Rank() {
		if e.connector.claim(peer) {
			go e.call(peer)
		}
		return l, nil
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, e.peerError(peer, err)
	}
	return l, errors.Join(e.attach(l, pair[0]), e.attach(&link{peer: peer}, pair[1]))
}

func (e *endpoint) attach(l *link, fd int) (err error) {
	l.fd, l.buffer = fd, make([]byte, receiveBuffer)
	e.open = append(e.open, l)
	watched := len(e.open) - 1
	if len(e.open) > fewLinks && e.epoll < 0 {
		watched, e.events = 0, make([]unix.EpollEvent, 64)
		e.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	}
	for i := watched; e.epoll >= 0 && i < len(e.open) && err == nil; i++ {
		err = unix.EpollCtl(e.epoll, unix.EPOLL_CTL_ADD, e.open[i].fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(i)})
	}
	if err != nil {
		return e.peerError(l.peer, err)
	}
	return nil
}

func (e *endpoint) adoptConnections() (err error) {
	for _, a := range e.connector.collect(false) {
		if a.err != nil {
			err = errors.Join(err, e.peerError(a.peer, a.err))
			continue
		}
		l, _ := e.linkTo(a.peer) // which fails only for this rank itself
		err, e.moved = errors.Join(err, e.attach(l, a.fd)), true
	}
	return err
}

func (e *endpoint) Poll() (progress fabric.Progress, err error) {
	if e.connector.occupied.Load() {
		err = e.adoptConnections()
	}
	progress.Completed = e.completions.Retire()
	if progress.Completed > 0 && e.skipped < maxSkippedReads {
		e.skipped++
	} else if e.skipped = 0; err == nil {
		err = e.receive()
	}
	if err == nil {
		err = e.send()
	}
	progress.Completed += e.completions.Retire()
	progress.Moved, e.moved = e.moved || progress.Completed > 0, false
	return progress, err
}

func (e *endpoint) receive() error {
	if e.epoll < 0 {
		for _, l := range e.open {
			if err := e.read(l); err != nil {
				return e.peerError(l.peer, err)
			}
		}
		return nil
	}
	for _, event := range e.events[:readable(e.epoll, e.events)] {
		if err := e.read(e.open[event.Fd]); err != nil {
			return e.peerError(e.open[event.Fd].peer, err)
		}
	}
	return nil
}

func (e *endpoint) send() (err error) {
	if len(e.sending) == 0 {
		return nil
	}
	e.sending = slices.DeleteFunc(e.sending, func(l *link) bool {
		if l.fd >= 0 {
			if failure := e.write(l); failure != nil {
				err = errors.Join(err, e.peerError(l.peer, failure))
			}
		}
		l.listed = l.frames.len() > 0
		return !l.listed
	})
	return err
}

func (e *endpoint) Close() (err error) {
	for _, a := range e.connector.collect(true) {
		if a.err == nil {
			err = errors.Join(err, unix.Close(a.fd))
		}
	}
	for _, l := range e.open {
		err = errors.Join(err, unix.Close(l.fd))
	}
	if e.epoll >= 0 {
		err = errors.Join(err, unix.Close(e.epoll))
	}
	// The domain keeps the endpoint for its number, but need not keep its buffers.
	e.open, e.sending, e.epoll, e.latest, e.batch = nil, nil, -1, nil, batch{}
	clear(e.byPeer)
	return err
}
