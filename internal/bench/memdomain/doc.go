// Package memdomain is what a transport can do with each kind of memory: allocate it, register it, hand
// out keys to it, and take them back.
//
// It keeps these rules on every transport:
//
//   - Registering a range that is registered already gives one more handle on the same region.
//   - Invalidating a handle ends the region. When its last handle is gone, the registration is released, the
//     completion fires once, and its keys are refused from then on. If the library refuses to release it, that is an
//     error and no completion fires. On shm a pointer that a peer holds cannot be taken back, but the key gives no more.
//   - Keys are signed with the job's secret, so a damaged one is refused before a library sees it.
//   - A query of an address knows the memory that the domain allocated.
//   - A domain holds at most 1,024 regions and unpacked keys at once.
//
// Another vendor's GPU memory would be one more [Kind], with a source of its own.
package memdomain
