// Package verbs is the transport on libibverbs, for InfiniBand and RoCE. It needs cgo but no headers: abi.h declares what
// it uses, and the library is loaded when the transport is first asked for.
//
// It posts what NCCL's GIN proxy posts, on reliably connected queue pairs. A put is an RDMA write, a get an RDMA read, and
// a signal a fetch-and-add. A put with a signal is an unsignalled write chained to a signalled fetch-and-add. Nothing is
// sent inline, since data in GPU memory cannot be.
//
// A window is registered twice, with PCIe relaxed ordering and without. Signals and ordered operations use the second
// key, so that they cannot pass earlier puts on their way from the NIC to memory.
//
// A context gets its queue pairs to a peer when it first sends to it. The two ranks exchange their numbers in datagrams on
// the same port, so connecting needs no IP route and no socket.
package verbs
