// Package ucx is the transport on UCX's UCP layer. It is built with the tag ucx, against the
// headers alone: the library is loaded when the transport is first asked for.
package ucx
