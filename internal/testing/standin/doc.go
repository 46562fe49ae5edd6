// Package standin builds, for tests, the C++ programs that run the GPU kernels on a CPU: their PTX in a stand-in for
// the driver, and their source on threads.
//
// The stand-in executes the PTX that the unmodified binary hands to it, in blocks of the real size, under the driver's
// rules for contexts, addresses and lifetimes. Each address must be aligned and in memory that the GPU has, and all
// threads of a block or a warp must come to the same barrier. An unknown instruction fails by name. It shows nothing of
// a GPU's memory ordering or speed, and it names itself "CPU stand-in, not a GPU" in every record.
package standin
