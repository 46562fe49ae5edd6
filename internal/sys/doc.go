// Package sys holds what ginbench needs from the CPU and from Linux: a cheap clock, spin loops,
// shared memory, CPU affinity and facts about the machine.
package sys
