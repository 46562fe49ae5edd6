// Package ucx is the transport on UCX's UCP layer. It is built with the tag ucx, against the
// headers alone: the library is loaded when the transport is first asked for.
//
// UCX allocates the windows, so that its shared-memory transports can map them. UCP has no doorbell to hold. Nothing
// is posted until all lanes of an endpoint are connected. Before UCX 1.16, endpoints use peer-failure mode. Later
// versions have no atomics in that mode, so there an error handler and the control channel detect a lost peer.
package ucx
