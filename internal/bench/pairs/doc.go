// Package pairs measures the links between ranks, and finds the slow one.
//
// It measures and judges in four steps:
//
//  1. N ranks meet in N-1 rounds of disjoint pairs (N if N is odd). A pair runs a signal ping-pong, and then streams
//     puts each way, for about 8 ms each, or for one put if that takes over 250 ms. Its figures are the median half
//     round trip and the slower direction's best burst.
//  2. A pair is compared with the median of its class: within a host, or across hosts. The class's scatter widens the
//     threshold to 4 deviations, up to 80%. A latency must also be 0.5 µs over, since healthy cores and sockets
//     differ by nearly that.
//  3. A suspect is measured up to five more times, at least 0.1 s apart, and one good reading clears it. Up to 256
//     suspects are measured alone, each followed by a typical pair, so that a slow period of the whole cluster blames
//     nobody.
//  4. The fewest causes that explain the suspects are named. A rank, a host or a link between hosts must account for
//     60% of its pairs, and at least two. What remains is a link between two ranks.
package pairs
