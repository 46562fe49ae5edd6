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

// Serve hands each connection that proves the key to admit, on a goroutine of its own, and drops
// all others. It returns when the listener is closed.
func Serve(listener net.Listener, key []byte, admit func(net.Conn)) {
	var waiting unproven
	defer waiting.closeAll()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors, most likely: strangers give theirs up first
			waiting.closeAll()
			time.Sleep(10 * time.Millisecond)
			continue
		}
		waiting.add(conn)
		go func() {
			err := challenge(conn, key)
			if waiting.remove(conn) && err == nil {
				admit(conn)
			} else {
				_ = conn.Close()
			}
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
