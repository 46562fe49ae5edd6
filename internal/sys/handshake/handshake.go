// Package handshake lets the two ends of a connection prove that they hold one key, without
// sending it. Every socket that a job listens on is guarded by it.
package handshake

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"syscall"
	"time"
)

const nonceBytes = 16

// ErrStranger means that the other end does not hold the key.
var ErrStranger = errors.New("the other end is not part of this job")

// ErrRejected means that the other end hung up on our proof, as it does if it holds another key.
var ErrRejected = errors.New("the other end did not accept the key")

// Derive makes a key for one purpose from a secret.
func Derive(secret []byte, purpose string) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// proof names its side, so that one end's proof cannot be played back to it.
func proof(key []byte, side string, serverNonce, clientNonce []byte) []byte {
	return Derive(key, side+string(serverNonce)+string(clientNonce))
}

func nonce() []byte {
	bytes := make([]byte, nonceBytes)
	_, _ = rand.Read(bytes) // documented never to fail
	return bytes
}

// Dial connects to a Server and returns once each end has proved itself to the other.
func Dial(ctx context.Context, network, address string, key []byte) (net.Conn, error) {
	dialer := net.Dialer{KeepAlive: -1}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	err = answer(conn, key)
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// DialWithRetry is Dial that tries again when the server is crowded: its backlog is full, or it has
// dropped the connection before the proof came.
func DialWithRetry(ctx context.Context, network, address string, key []byte) (net.Conn, error) {
	crowded := []error{io.EOF, syscall.ECONNRESET, syscall.EPIPE, syscall.EAGAIN}
	for {
		conn, err := Dial(ctx, network, address, key)
		if !slices.ContainsFunc(crowded, func(sign error) bool { return errors.Is(err, sign) }) {
			return conn, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func answer(conn io.ReadWriter, key []byte) error {
	theirs, ours := make([]byte, nonceBytes), nonce()
	if _, err := io.ReadFull(conn, theirs); err != nil {
		return err
	}
	if _, err := conn.Write(slices.Concat(ours, proof(key, "client", theirs, ours))); err != nil {
		return err
	}
	reply := make([]byte, sha256.Size)
	if _, err := io.ReadFull(conn, reply); errors.Is(err, io.EOF) {
		return fmt.Errorf("%w (%w)", ErrRejected, err)
	} else if err != nil {
		return err
	}
	if !hmac.Equal(reply, proof(key, "server", theirs, ours)) {
		return ErrStranger
	}
	return nil
}

// challenge returns our own proof, for a client that has given its own.
func challenge(conn io.ReadWriter, key []byte) ([]byte, error) {
	ours := nonce()
	if _, err := conn.Write(ours); err != nil {
		return nil, err
	}
	reply := make([]byte, nonceBytes+sha256.Size)
	if _, err := io.ReadFull(conn, reply); err != nil {
		return nil, err
	}
	theirs := reply[:nonceBytes]
	if !hmac.Equal(reply[nonceBytes:], proof(key, "client", ours, theirs)) {
		return nil, ErrStranger
	}
	return proof(key, "server", ours, theirs), nil
}
