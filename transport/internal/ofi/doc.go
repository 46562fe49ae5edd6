// Package ofi is the transport on libfabric. It is built with the tag ofi, against the headers
// alone: the library is loaded when the transport is first asked for.
//
// Each context has its own domain and endpoint, and registers each window as mr_mode demands. All but the last
// command of a batch carry FI_MORE. It is left off the last fragment of a split message, off commands that the queue
// sends by itself, before a command to another peer, and when the provider's queue is about to fill.
//
// It takes the cheapest [nic.Ordering] that the provider reports for messages of at least 64 KiB, and splits longer ones.
// libfabric promises order only between operations on the same bytes. This package assumes that it also holds between
// a put and its signal.
//
// The shm and tcp providers do atomics in software. There a signal travels as the immediate data of its put, and the
// target adds it when it polls. An amount of 2^20 or more is still an atomic, as is every signal in a job with device memory.
package ofi

import (
	"os"

	"github.com/ginbench/ginbench/transport/internal/nic"
)

// Selection narrows the providers that libfabric offers, after FI_PROVIDER has.
type Selection struct {
	Only         []string // core providers, best first; all if empty
	DeviceMemory bool     // only those that can register it
	Ranks        int      // in the job, if it is known
	// Cheapest is the first ordering to try. A later one ignores some of what the provider says of order.
	Cheapest nic.Ordering
	Atomics  bool // send signals as atomics even where immediate data would do
	MaxBytes int  // if not 0, a lower limit on one message than the provider's
	Choice   nic.Choice
}

var deviceVariables = []string{"FI_VERBS_IFACE", "FI_VERBS_DEVICE_NAME", "FI_EFA_IFACE", "FI_CXI_DEVICE_NAME", "FI_TCP_IFACE", "FI_NET_IFACE", "FI_SOCKETS_IFACE"}

// IgnoreDeviceVariables lets a device be named that they would hide. It must come before the library is loaded.
func IgnoreDeviceVariables() {
	for _, name := range deviceVariables {
		_ = os.Unsetenv(name) // fails only for a bad name
	}
}

// Providers for RDMA NICs. On InfiniBand and RoCE, the verbs transport is the better choice.
var (
	NativeRDMA = []string{"cxi", "efa", "opx", "psm2", "gni"}
	Verbs      = []string{"verbs"}
)
