// Package check is the conformance suite of a transport and its memory. It runs on any job: in the tests
// on goroutines, and as ginbench check on real ranks.
//
// In a job that mixes shared memory with a network, the checks of memory use the network between all ranks. Those of
// shared memory then need a run of their own on one host. The check of fork needs a build with cgo.
package check
