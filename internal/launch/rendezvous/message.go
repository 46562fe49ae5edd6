// Package rendezvous brings together the nodes of a job that has no launcher to number its ranks. Each node is one
// process, which says how many ranks it could start. Once all have come, the coordinator gives each its ranks, and then
// passes on one message from node 0.
package rendezvous

import (
	"bufio"
	"encoding/json"
	"io"
	"sync"
)

// Hello is a node's first message.
type Hello struct {
	Node, Nodes int
	Host        string
	Process     string // tells two processes with the same number apart
	// Version and Command must be the same on all nodes.
	Version, Command string
	// Ranks is how many the node has been told to start. With 0 it starts one for each of its GPUs.
	Ranks, GPUs int
}

// Place is the part of a job that a node is to start.
type Place struct {
	First, Ranks, Size int
	Secret             []byte `json:",omitempty"` // only over a channel that is private
}

// Message has one of its fields set, or none to show that the channel is alive.
type Message struct {
	Hello   *Hello `json:",omitempty"`
	Waiting string `json:",omitempty"` // who is still missing
	Refusal string `json:",omitempty"` // why this node is not of the job, which goes on without it
	Failure string `json:",omitempty"` // why the job has ended
	Place   *Place `json:",omitempty"`
	Probe   bool   `json:",omitempty"` // which a node sends back, to show that it is still there
	Data    []byte `json:",omitempty"`
}

// MaxMessageBytes leaves room for a long command line, which is the largest part of any message.
const MaxMessageBytes = 256 << 10

// Channel carries messages, a line each. Any goroutine may send.
type Channel struct {
	// Received is closed when the other end has gone.
	Received <-chan Message

	mu sync.Mutex
	to io.Writer
}

// NewChannel reads until an error, which whoever closes the reader causes.
func NewChannel(from io.Reader, to io.Writer) *Channel {
	received := make(chan Message, 16)
	go func() {
		defer close(received)
		lines := bufio.NewScanner(from)
		lines.Buffer(nil, MaxMessageBytes)
		for lines.Scan() {
			var m Message
			if json.Unmarshal(lines.Bytes(), &m) != nil {
				return
			}
			received <- m
		}
	}()
	return &Channel{Received: received, to: to}
}

// Send leaves it to the receiving side to notice a broken channel.
func (c *Channel) Send(m Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = json.NewEncoder(c.to).Encode(m)
}
