// Package pairs measures the links between ranks, for package links to judge.
//
// N ranks meet in N-1 rounds of disjoint pairs, and in more if ranks share a NIC, which no two pairs use at once. Where a
// host has more NICs than ranks, its ranks take the others in further rounds. A pair runs a signal ping-pong, and then
// streams puts each way, for about 8 ms each. Its figures are the median half round trip and the slower direction's
// best burst. One pass through all rounds is a cycle, and a survey may have any number.
//
// A link that is slow or loses packets is tried again, in turn with a sound one as a control. One good try clears it.
// It is confirmed if it stays bad for a second, after allowing for what the control lost meanwhile and for the noise
// that controls have shown. Otherwise the survey is too noisy to tell.
package pairs
