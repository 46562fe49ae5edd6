// Package pairs measures the links between ranks, for package links to judge.
//
// N ranks meet in N-1 rounds of disjoint pairs, and in more if ranks share a NIC, which no two pairs use at once. Where a
// host has more NICs than ranks, its ranks take the others in further rounds. A pair runs a signal ping-pong, and then
// streams puts each way, for about 8 ms each. Its figures are the median half round trip and the slower direction's
// best burst. One pass through all rounds is a cycle, and a survey may have any number.
//
// A link that is slow or loses packets is tried again, in turn with a sound one as a reference. One good try clears it.
// It is confirmed if it stays bad for a second, after allowing for what the reference lost meanwhile and for the noise
// that references have shown. Otherwise the survey is too noisy to tell.
//
// A pair that makes no progress for 5 s, or for half of a timeout that the user gave, is dead, and the survey goes on.
// A NIC that fails with three working partners in a row is left out of its remaining pairs. The survey ends if a rank
// dies or loses the control channel, or if one pair's puts outlast the timeout. It also ends if a link drops every
// packet under UCX's tcp, which blocks while it connects.
//
// The latency is always that of a signal in host memory. For the puts, the GPUs of one host copy through CUDA IPC, and
// between hosts the RDMA transport registers GPU memory. Pairs for which that fails use host memory, with a warning. A
// GPU takes no NIC that is further away through the CPU than its own.
package pairs
