// Package pool hands out parts of memory that is allocated and registered once. Its allocators work
// in offsets and keep their books on the Go heap, so they serve host and GPU memory alike, and the
// same calls give the same offsets on every rank. All of them are safe for concurrent use.
//
// It has three allocators:
//
//   - A [Buddy] hands out offsets, in a [Shape]: top blocks, a depth, a branching that is a power of two from 2 to 64,
//     and the smallest block. A request above the size of a top block takes a run of them, found by scanning a bitmap.
//     Any other costs a few word operations for each level that it splits or merges. [ShapeFor] gives a large arena
//     512 to 1,024 top blocks, so one huge block wastes at most 0.2%.
//   - An [Arena] hands out blocks of a [Backing], which is host bytes, or device memory behind Read and Write. It
//     recognizes a stale block even after its offset has been reused, which the other two cannot.
//   - A [Slab] hands out objects of one size and alignment from one block of an arena, with their device addresses
//     if it is mapped for a GPU.
//
// In each, Find gives the allocation that holds an address, Stats the use and its high-water mark, and Close the
// leaks. A free that is refused changes nothing. An overwritten canary is a [*GuardError].
package pool
