package handshake

import (
	"errors"
	"net"
	"slices"
	"sync"
	"time"
)

// maxUnproven bounds the descriptors that strangers can tie up. The oldest connection makes room,
// so silent ones never keep a rank out.
const maxUnproven = 256

// When accepting fails, it is tried again after a pause. Callers get some time to prove themselves
// and others to free descriptors; then strangers give theirs up; then there is no hope.
const (
	acceptPause       = 10 * time.Millisecond
	failuresToEvict   = 25
	failuresToDespair = 50
)

// Serve hands each connection that proves the key to admit, on a goroutine of its own, and drops
// all others. It returns when the listener is closed. It tells exhausted why it keeps failing to
// accept, which is most likely for want of descriptors.
func Serve(listener net.Listener, key []byte, admit func(net.Conn), exhausted func(error)) {
	var waiting unproven
	defer waiting.closeAll()
	for failures := 0; ; {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			switch failures++; failures {
			case failuresToEvict:
				waiting.closeAll()
			case failuresToDespair:
				exhausted(err)
			}
			time.Sleep(acceptPause)
			continue
		}
		failures = 0
		waiting.add(conn)
		go func() {
			// Our proof goes out only once the connection cannot be dropped to make room, since a
			// client that has it will not call again.
			if proof, err := challenge(conn, key); waiting.remove(conn) && err == nil {
				if _, err := conn.Write(proof); err == nil {
					admit(conn)
					return
				}
			}
			_ = conn.Close()
		}()
	}
}

type unproven struct {
	mu    sync.Mutex
	conns []net.Conn
}

func (u *unproven) add(conn net.Conn) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.conns) == maxUnproven {
		_ = u.conns[0].Close()
		u.conns = slices.Delete(u.conns, 0, 1)
	}
	u.conns = append(u.conns, conn)
}

// remove reports whether conn was still waiting, and so has not been closed.
func (u *unproven) remove(conn net.Conn) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	index := slices.Index(u.conns, conn)
	if index >= 0 {
		u.conns = slices.Delete(u.conns, index, index+1)
	}
	return index >= 0
}

func (u *unproven) closeAll() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, conn := range u.conns {
		_ = conn.Close()
	}
	u.conns = nil
}
