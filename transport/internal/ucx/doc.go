// Package ucx is the transport on UCX's UCP layer. It is built with the tag ucx, against the
// headers alone: the library is loaded when the transport is first asked for.
//
// UCX allocates the windows, so that its shared-memory transports can map them. UCP has no doorbell to hold. Nothing
// is posted until all lanes of an endpoint are connected. Before UCX 1.16, endpoints use peer-failure mode. Later
// versions have no atomics in that mode, so there an error handler and the control channel detect a lost peer.
//
// An endpoint with one lane, or in mapped memory, keeps order by a fence. One with several lanes is flushed instead,
// which costs a round trip. Where a rank has no RDMA NIC, a signal is an active message, which also holds its put if
// that has at most 32 KiB. UCX's posix transport leaves a file in /dev/shm if a rank is killed while it allocates a window.
package ucx
