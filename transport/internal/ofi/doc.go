// Package ofi is the transport on libfabric. It is built with the tag ofi, against the headers
// alone: the library is loaded when the transport is first asked for.
package ofi

// Selection narrows the providers that libfabric offers, after FI_PROVIDER has.
type Selection struct {
	Only         []string // core providers, best first; all if empty
	DeviceMemory bool     // only those that can register it
	// DistrustOrder ignores what the provider says of order, and treats it as one that keeps none.
	DistrustOrder bool
	MaxBytes      int // if not 0, a lower limit on one message than the provider's
}

// Providers for RDMA cards. On a card that only verbs serves, UCX is the better choice.
var (
	NativeRDMA = []string{"cxi", "efa", "opx", "psm2", "gni"}
	Verbs      = []string{"verbs"}
)
