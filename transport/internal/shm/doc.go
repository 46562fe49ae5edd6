// Package shm is the transport between ranks that can map each other's memory.
//
// Ranks hand each other anonymous segments over a Unix socket, to peers that prove the job's key.
// Nothing appears in /dev/shm, so nothing can be left there or opened by another user, and two ranks
// count as neighbours only if that socket really connects them.
//
// It maps every local rank's arena with all pages present, so that no timed loop takes a page fault. That
// needs one short connection to each, and page tables of 1/512 of their arenas.
package shm
