// Package tcpstore is a client of PyTorch's TCPStore, which torchrun's agent serves to its workers.
package tcpstore

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"
)

// The requests. Each is followed by its fields, with integers in the host's order.
const (
	validate = 0
	set      = 1
	get      = 3
	wait     = 6
)

const (
	magic         = 0x3C85F7CE
	maxValueBytes = 1 << 20
)

var errProtocol = errors.New("the answer is not that of the TCPStore of PyTorch 2.2 or newer")

// Client is used by one goroutine at a time. After an error it is of no more use.
type Client struct{ conn net.Conn }

// Dial connects to a store that is listening.
func Dial(ctx context.Context, address string) (*Client, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write(binary.NativeEndian.AppendUint32([]byte{validate}, magic)); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &Client{conn}, nil
}

// Close hangs up.
func (c *Client) Close() error { return c.conn.Close() }

// Set returns once the store has the value.
func (c *Client) Set(ctx context.Context, key string, value []byte) error {
	if _, err := c.conn.Write(appendField(appendField([]byte{set}, []byte(key)), value)); err != nil {
		return err
	}
	_, err := c.Get(ctx, key) // since a set has no answer
	return err
}

// Get waits until the key has been set.
func (c *Client) Get(ctx context.Context, key string) ([]byte, error) {
	stop := context.AfterFunc(ctx, func() { _ = c.conn.SetDeadline(time.Now()) })
	value, err := c.waitAndGet([]byte(key))
	if !stop() {
		return nil, context.Cause(ctx)
	}
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the store has closed the connection")
	}
	return value, err
}

func (c *Client) waitAndGet(key []byte) ([]byte, error) {
	answer, err := c.ask(appendField(binary.NativeEndian.AppendUint64([]byte{wait}, 1), key), 1)
	if err != nil {
		return nil, err
	}
	if answer[0] != 0 {
		return nil, errProtocol
	}
	if answer, err = c.ask(appendField([]byte{get}, key), 8); err != nil {
		return nil, err
	}
	length := binary.NativeEndian.Uint64(answer)
	if length > maxValueBytes {
		return nil, errProtocol
	}
	return c.ask(nil, int(length))
}

func (c *Client) ask(request []byte, answerBytes int) ([]byte, error) {
	if _, err := c.conn.Write(request); err != nil {
		return nil, err
	}
	answer := make([]byte, answerBytes)
	_, err := io.ReadFull(c.conn, answer)
	return answer, err
}

func appendField(request, field []byte) []byte {
	return append(binary.NativeEndian.AppendUint64(request, uint64(len(field))), field...)
}
