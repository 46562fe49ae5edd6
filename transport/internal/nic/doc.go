// Package nic is what the libfabric and UCX transports have in common: splitting operations into
// commands, batching them, and making the order that gin asks for out of what a library promises.
// A Driver is then only a thin layer over its library. Like them, it needs cgo.
package nic
