// Package shm maps every local rank's arena with all pages present, so that no timed loop takes a page fault. That
// needs one short connection to each, and page tables of 1/512 of their arenas.
package shm
