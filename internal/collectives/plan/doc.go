// Package plan holds the collective algorithms. Each turns a call into a list of steps for one rank,
// which the host and the GPU both execute, so that they cannot drift apart.
//
// A plan needs no barrier between calls. No peer touches a rank's input or output except while that
// rank is in the call, so between calls it may rewrite the one and read the other.
//
// It writes algorithms as messages over ports. A port joins each rank to at most one receiver and one
// sender, so every signal has one writer. A message travels in one of three ways:
//
//   - Staged (eager), if it is short, to be reduced, or swapped in place: it is put into one of the port's two slots,
//     which the receiver frees.
//   - Direct (rendezvous), if it is long: the receiver says that it is ready, and it is put into its destination.
//   - Offered, if it is long and the ranks are mapped: the owner opens its buffers, and the peer reads or writes them
//     and says so.
//
// Where no rank can finish a call before all have begun it, and a port carries one message a call, its slots
// alternate and need no freeing. A short collective is then one hop, with up to 112 bytes on the same pair of cache
// lines as their signal.
package plan
