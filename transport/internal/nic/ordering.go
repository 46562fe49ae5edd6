package nic

// Ordering is how order is had from a library. queue.h has the same numbers.
type Ordering uint8

// The orderings, cheapest first.
const (
	// InOrder: every command takes effect in order.
	InOrder Ordering = iota
	// WritesInOrder: puts, adds and probes are in order, but a get may overtake them.
	WritesInOrder
	// Fenced: NIC_FENCE works.
	Fenced
	// AddsInOrder: an add follows everything, and NIC_PROBE works.
	AddsInOrder
	// RMAInOrder: puts, gets and probes are in order, but adds are not. NIC_CONFIRM works.
	RMAInOrder
	// Striped: commands take turns on several paths, each of which keeps order, and complete once they have landed.
	// A command that has an order takes the path of the one before it.
	Striped
	// Probed: nothing is in order, and NIC_PROBE works.
	Probed
	// Confirmed: nothing is in order, and NIC_CONFIRM works.
	Confirmed
)

func (o Ordering) String() string {
	return [...]string{"in order", "writes in order", "fenced", "signals in order", "signals held back", "striped", "probed", "confirmed"}[o]
}
