package handshake

import (
	"errors"
	"net"
	"syscall"
	"testing"
)

type exhaustedListener struct {
	net.Listener
	err error
}

func (l *exhaustedListener) Accept() (net.Conn, error) { return nil, l.err }

func TestAServerThatCannotAcceptSaysSo(t *testing.T) {
	listener := &exhaustedListener{err: syscall.EMFILE}
	Serve(listener, key, nil, func(err error) {
		if listener.err = net.ErrClosed; !errors.Is(err, syscall.EMFILE) {
			t.Errorf("it said %v", err)
		}
	})
}
