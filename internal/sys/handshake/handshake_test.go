package handshake

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

var key = Derive([]byte("secret"), "test")

func serve(t *testing.T) (address string, admitted chan net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	admitted = make(chan net.Conn, 8)
	go Serve(listener, key, func(conn net.Conn) { admitted <- conn }, func(error) {})
	return listener.Addr().String(), admitted
}

func TestStrangersNeitherEnterNorKeepARankOut(t *testing.T) {
	address, admitted := serve(t)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	for i := range maxUnproven + 50 {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		if i%50 == 0 {
			_, _ = conn.Write(bytes.Repeat([]byte("GET / HTTP/1.1\r\n"), 10))
		}
	}
	if _, err := Dial(ctx, "tcp", address, []byte("another key")); err == nil {
		t.Error("a wrong key was accepted")
	}
	conn, err := Dial(ctx, "tcp", address, key)
	if err != nil {
		t.Fatal(err)
	}
	if first := <-admitted; first.RemoteAddr().String() != conn.LocalAddr().String() {
		t.Error("a stranger was admitted")
	}
}

type tap struct {
	io.Reader
	io.Writer
}

func TestTheKeyIsNotSentAndARecordingIsUseless(t *testing.T) {
	client, server := net.Pipe()
	var fromClient, fromServer bytes.Buffer
	done := make(chan error)
	go func() {
		proof, err := challenge(tap{io.TeeReader(server, &fromClient), server}, key)
		_, _ = server.Write(proof)
		done <- err
	}()
	if err := errors.Join(answer(tap{io.TeeReader(client, &fromServer), client}, key), <-done); err != nil {
		t.Fatal(err)
	}
	if bytes.Contains(fromClient.Bytes(), key) || bytes.Contains(fromServer.Bytes(), key) {
		t.Error("the key crossed the connection")
	}
	if _, err := challenge(tap{&fromClient, io.Discard}, key); !errors.Is(err, ErrStranger) {
		t.Errorf("a replayed client gave %v", err)
	}
	if err := answer(tap{&fromServer, io.Discard}, key); !errors.Is(err, ErrStranger) {
		t.Errorf("a replayed server gave %v", err)
	}
}
