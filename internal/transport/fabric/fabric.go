// Package fabric is the contract between gin and the transports. A transport only accepts
// operations and counts their completions; credits, counters, flush and batching belong to gin.
package fabric

import (
	"context"
	"time"

	"github.com/ginbench/ginbench/results"
)

// Job is what a transport may ask of the ranks that it connects. *launch.Job is one.
type Job interface {
	Rank() int
	Size() int
	Host(rank int) string
	AllGather(part []byte) ([][]byte, error)
	Key(purpose string) []byte
	Timeout() time.Duration // 0 for none
	Err() error
}

// WithTimeout returns a context that ends after the job's timeout, if it has one.
func WithTimeout(job Job) (context.Context, context.CancelFunc) {
	if job.Timeout() == 0 {
		return context.WithCancel(context.Background())
	}
	return context.WithTimeout(context.Background(), job.Timeout())
}

// Traits says what a domain is and how it behaves.
type Traits struct {
	Name     string
	Provider string // what lies beneath; it may be known only once data has moved
	Library  string // the name and version of the library, if there is one
	// NIC is the RDMA device or the interface that this rank sends through, or several with commas.
	NIC string
	// Sockets: it is the tcp transport that leaves the host, so NIC is an interface.
	Sockets bool
	// RDMA has the settings in effect on an InfiniBand or RoCE port, as far as they are known.
	RDMA results.RDMA
	// Warnings are of settings that the site or the user meant to have, and that are not in effect.
	Warnings []string
	// Reorders: the end of a put may land well before the rest of it.
	Reorders bool
	// Mapped: Region.Mapped gives every peer's memory.
	Mapped bool
	// Ordered: an add takes effect after all earlier puts and adds from its endpoint to that peer, whatever
	// its Order, so a strong signal costs no more than a weak one.
	Ordered bool
	// Unbatched: the library takes operations one at a time, and has no doorbell to hold.
	Unbatched bool
	// Passive: operations reach their target even if it never polls.
	Passive bool
}

// Domain is one rank's access to a transport. All ranks call Allocate and Endpoint in the same
// order, from one goroutine. A window can be used only through endpoints that are older than it.
type Domain interface {
	Traits() Traits
	// Allocate returns zeroed, page-aligned memory, which operations name by id once it is attached.
	Allocate(id WindowID, size int) (Region, error)
	// Endpoint returns an endpoint that will have at most depth operations outstanding.
	Endpoint(depth int) (Endpoint, error)
	Close() error
}

// Network is a Domain that can also expose memory that it did not allocate.
type Network interface {
	Domain
	// Register is like Allocate. Closing the region does not free the memory.
	Register(id WindowID, memory []byte) (Region, error)
}

// DeviceNetwork is a Domain that may be able to expose GPU memory. The memory is a slice only for its
// address and length: the host cannot touch it.
type DeviceNetwork interface {
	RegisterDevice(id WindowID, memory []byte, ordinal int) (Region, error)
}

// Region is one rank's part of a window.
type Region interface {
	Bytes() []byte
	// Key is what the other ranks need in order to reach this region.
	Key() []byte
	// Attach takes every rank's key.
	Attach(keys [][]byte) error
	// Mapped returns a peer's part of the window if loads and stores can reach it, or else nil.
	Mapped(peer int) []byte
	Close() error
}

// Endpoint sends to, and receives from, the endpoint made at the same turn on every rank. One
// goroutine uses it at a time, and neither Post nor Poll blocks.
type Endpoint interface {
	Address() []byte
	// Connect takes every rank's address. Connections may be made later, on first use.
	Connect(addresses [][]byte) error
	// Post rings one doorbell for as many leading operations as it can take now, and does not keep
	// the slice. Those that it accepts are under way even if it also returns an error.
	Post(ops []Op) (accepted int, err error)
	// Poll drives sending and receiving.
	Poll() (Progress, error)
	// Locate gives a peer's address on this transport, for messages, or "" if it has none to show.
	Locate(peer int) string
	Close() error
}

// Waiter is an Endpoint whose calls cost so much that one should do the work of several.
type Waiter interface {
	// PostAndWait takes all the operations. It then polls until a signal has reached a count or about a
	// microsecond has passed.
	PostAndWait(ops []Op, signal *uint64, least uint64) (Progress, error)
}

// Progress is the result of one Poll.
type Progress struct {
	// Completed counts operations, oldest first, that have newly completed on this side: the source
	// of a put may be reused, and the data of a get is there. A target may not have seen them yet.
	Completed int
	// RoundTrips counts operations that have newly had to wait, for their Order, on the target's answer.
	RoundTrips int
	// Moved says that something happened, though perhaps only part of an operation.
	Moved bool
}

// Kind is what an operation does.
type Kind uint8

// The kinds of operation.
const (
	Put      Kind = iota // copy Bytes from the local window to the remote one
	PutValue             // store the low Bytes of Value, 1 to 8 of them
	Get                  // copy Bytes from the remote window to the local one
	Add                  // add Value to an aligned word, atomically
)

// Order says which earlier puts and adds, from this endpoint to the same peer, an operation must
// follow at the target.
type Order uint8

// The orders, weakest first.
const (
	Unordered     Order = iota
	AfterPrevious       // the operation posted just before it
	AfterAll
)

// Op is one entry of a send queue. It holds no pointer, so that it can cross a wire or a bus. gin
// has checked it against the windows, which have one size on all ranks.
type Op struct {
	Kind        Kind
	Order       Order
	Peer        int32
	Window      WindowID
	LocalWindow WindowID
	Offset      int
	LocalOffset int
	Bytes       int
	Value       uint64
}
