package tcp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/handshake"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// After the handshake the caller gives its rank and the endpoint's number, and hears one of these.
const (
	welcome   = 1
	crossCall = 2 // the callee, a lower rank, is calling too, and that is the connection to keep
)

// connector is where the background leaves connections, and failures to connect, for an endpoint.
type connector struct {
	occupied atomic.Bool

	mu       sync.Mutex
	claimed  map[int]bool // peers that a connection exists to, or is being made to
	arrivals []arrival
	closed   bool
}

type arrival struct {
	peer, fd int
	err      error
}

// claim reports whether the peer was unclaimed.
func (l *connector) claim(peer int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	free := !l.claimed[peer]
	l.claimed[peer] = true
	return free
}

func (l *connector) leave(a arrival) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.arrivals = append(l.arrivals, a)
		l.occupied.Store(true)
	} else if a.err == nil {
		_ = unix.Close(a.fd)
	}
}

func (l *connector) collect(closing bool) []arrival {
	l.mu.Lock()
	defer l.mu.Unlock()
	arrivals := l.arrivals
	l.arrivals, l.closed = nil, closing
	l.occupied.Store(false)
	return arrivals
}

// call connects an endpoint to its like on a peer.
func (e *endpoint) call(peer int) {
	conn, answer, err := e.dial(peer)
	if sys.OutOfDescriptors(err) {
		e.abandon(err) // or it would be told as the failure of a wait for some peer
	}
	if err != nil {
		e.connector.leave(arrival{peer: peer, err: fmt.Errorf("cannot connect: %w", err)})
		return
	}
	defer func() { _ = conn.Close() }()
	if answer == welcome {
		e.connector.leave(e.detach(conn, peer))
	}
}

func (e *endpoint) dial(peer int) (net.Conn, byte, error) {
	ctx, cancel := fabric.WithTimeout(e.job)
	defer cancel()
	conn, err := handshake.DialWithRetry(ctx, "tcp", e.Locate(peer), e.key)
	if err != nil {
		return nil, 0, err
	}
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline)
	var answer [1]byte
	if _, err = conn.Write(binary.LittleEndian.AppendUint64(nil, uint64(e.job.Rank())|uint64(e.number)<<32)); err == nil {
		_, err = io.ReadFull(conn, answer[:])
	}
	if err != nil {
		_ = conn.Close()
		return nil, 0, err
	}
	return conn, answer[0], nil
}

// admit takes a call from a peer that has proved the key.
func (d *domain) admit(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	var hello [8]byte
	if _, err := io.ReadFull(conn, hello[:]); err != nil {
		return
	}
	peer, number := int(binary.LittleEndian.Uint32(hello[:])), int(binary.LittleEndian.Uint32(hello[4:]))
	d.mu.Lock()
	endpoints := d.endpoints
	d.mu.Unlock()
	if peer >= d.job.Size() || number >= len(endpoints) {
		return
	}
	connector := &endpoints[number].connector
	if !connector.claim(peer) && peer > d.job.Rank() {
		_, _ = conn.Write([]byte{crossCall})
	} else if _, err := conn.Write([]byte{welcome}); err != nil {
		connector.leave(arrival{peer: peer, err: err})
	} else {
		connector.leave(d.detach(conn, peer))
	}
}

// detach takes the socket out from under Go's poller, which would otherwise wake a thread for every
// packet. The copy keeps TCP_NODELAY and stays non-blocking.
func (d *domain) detach(conn net.Conn, peer int) arrival {
	a := arrival{peer: peer}
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { a.fd, a.err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	}
	if a.err = errors.Join(a.err, err); sys.OutOfDescriptors(a.err) {
		d.abandon(a.err) // now, or the peer would be first to complain, of a closed connection
	}
	return a
}
