// Package pmi speaks version 1 of the Process Management Interface, as MPICH's Hydra and
// srun --mpi=pmi2 serve it on an inherited socket.
package pmi

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// Servers advertise values of 1,024 bytes, but Slurm hangs on 1,000 and Hydra 4 cuts them short.
const (
	pieceBytes = 512
	maxPieces  = 1024
	maxLine    = 4096
)

// Client is a connection to a PMI server.
type Client struct {
	conn     io.ReadWriteCloser
	rank     int
	space    string
	mu       sync.Mutex // one request at a time
	unread   int        // replies that the server still owes
	replies  chan reply
	released chan struct{} // the barrier's answer comes apart: other requests may overtake it
	broken   chan struct{}
	err      error
	library  atomic.Pointer[io.ReadWriteCloser] // the MPI in this process, which gets the replies, once it has asked for one
}

type reply map[string]string

// parse reads a line of key=value fields, whose order differs between servers.
func parse(line string) (reply, error) {
	fields := reply{}
	for field := range strings.FieldsSeq(line) {
		if key, value, ok := strings.Cut(field, "="); ok && fields[key] == "" {
			fields[key] = value
		}
	}
	if fields["cmd"] == "" {
		return nil, fmt.Errorf("the server sent %.80q, which is not PMI", line)
	}
	return fields, nil
}

// Connect initializes PMI with the server on conn.
func Connect(ctx context.Context, conn io.ReadWriteCloser, rank int) (*Client, error) {
	c := &Client{conn: conn, rank: rank, replies: make(chan reply, 1), released: make(chan struct{}, 1),
		broken: make(chan struct{})}
	go c.read()
	if _, err := c.request(ctx, "cmd=init pmi_version=1 pmi_subversion=1", "response_to_init"); err != nil {
		return nil, err
	}
	answer, err := c.request(ctx, "cmd=get_my_kvsname", "my_kvsname")
	c.space = answer["kvsname"]
	return c, err
}

func (c *Client) read() {
	defer close(c.broken)
	lines := bufio.NewScanner(c.conn)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		answer, err := parse(lines.Text())
		if err != nil {
			c.err = err
			return
		}
		switch library := c.library.Load(); {
		case library != nil && answer["cmd"] != "finalize_ack":
			_, _ = io.WriteString(*library, lines.Text()+"\n") // a library that has gone needs no answer
		case answer["cmd"] == "barrier_out":
			c.released <- struct{}{}
		default:
			c.replies <- answer
		}
	}
	if c.err = lines.Err(); c.err == nil {
		c.err = errors.New("the server closed the connection")
	}
}

func (c *Client) request(ctx context.Context, line, expected string) (reply, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if _, err := io.WriteString(c.conn, line+"\n"); err != nil {
		return nil, err
	}
	var answer reply
	for c.unread++; c.unread > 0; c.unread-- { // all but the last are to requests that were given up
		select {
		case answer = <-c.replies:
		case <-c.broken:
			return nil, c.err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	// Some servers leave rc out when all is well.
	if rc := answer["rc"]; answer["cmd"] != expected || rc != "" && rc != "0" {
		return nil, fmt.Errorf("expected %s from the server, got %s with rc=%s %s", expected, answer["cmd"], rc, answer["msg"])
	}
	return answer, nil
}

// Broadcast returns rank 0's data once every rank has called it.
func (c *Client) Broadcast(ctx context.Context, data []byte) ([]byte, error) {
	if c.rank == 0 {
		if err := c.store(ctx, hex.EncodeToString(data)); err != nil {
			return nil, err
		}
	}
	if _, err := io.WriteString(c.conn, "cmd=barrier_in\n"); err != nil {
		return nil, err
	}
	select {
	case <-c.released:
		return c.fetch(ctx)
	case <-c.broken:
		return nil, c.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *Client) store(ctx context.Context, text string) error {
	put := func(key, value string) error {
		_, err := c.request(ctx, fmt.Sprintf("cmd=put kvsname=%s key=ginbench-%s value=%s", c.space, key, value), "put_result")
		return err
	}
	pieces := 0
	for ; len(text) > 0; pieces++ {
		length := min(len(text), pieceBytes)
		if err := put(strconv.Itoa(pieces), text[:length]); err != nil {
			return err
		}
		text = text[length:]
	}
	return put("pieces", strconv.Itoa(pieces))
}

func (c *Client) fetch(ctx context.Context) ([]byte, error) {
	get := func(key string) (string, error) {
		answer, err := c.request(ctx, fmt.Sprintf("cmd=get kvsname=%s key=ginbench-%s", c.space, key), "get_result")
		return answer["value"], err
	}
	count, err := get("pieces")
	if err != nil {
		return nil, err
	}
	pieces, err := strconv.Atoi(count)
	if err != nil || pieces > maxPieces {
		return nil, fmt.Errorf("the server returned %q for a number of pieces", count)
	}
	var text strings.Builder
	for piece := range pieces {
		value, err := get(strconv.Itoa(piece))
		if err != nil {
			return nil, err
		}
		text.WriteString(value)
	}
	return hex.DecodeString(text.String())
}

// Announce makes this rank visible to Present. Stored values travel only when a barrier completes,
// so it uses the name service, which answers at once.
func (c *Client) Announce(ctx context.Context) {
	_, _ = c.request(ctx, fmt.Sprintf("cmd=publish_name service=%s port=here", c.service(c.rank)), "publish_result")
}

// Present reports whether a rank has announced itself.
func (c *Client) Present(ctx context.Context, rank int) bool {
	answer, _ := c.request(ctx, "cmd=lookup_name service="+c.service(rank), "lookup_result")
	return answer["port"] == "here"
}

func (c *Client) service(rank int) string { return fmt.Sprintf("ginbench-%s-%d", c.space, rank) }

// Abort has the launcher end every rank.
func (c *Client) Abort(ctx context.Context) {
	_, _ = c.request(ctx, "cmd=abort exitcode=1", "")
}

// Finalize tells the launcher that this rank's exit is meant.
func (c *Client) Finalize(ctx context.Context) {
	_, _ = c.request(ctx, "cmd=finalize", "finalize_ack")
	_ = c.conn.Close()
}
