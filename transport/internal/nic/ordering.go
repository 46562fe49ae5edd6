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
	// AddsInOrder: an add follows everything, but puts and gets follow only puts. NIC_CONFIRM works.
	AddsInOrder
	// RMAInOrder: puts, gets and probes are in order, but adds are not. NIC_CONFIRM works.
	RMAInOrder
	// Probed: nothing is in order, and NIC_PROBE works.
	Probed
	// Confirmed: nothing is in order, and NIC_CONFIRM works.
	Confirmed
)

func (o Ordering) String() string {
	return [...]string{"in order", "writes in order", "fenced", "signals in order", "signals held back", "probed", "confirmed"}[o]
}
