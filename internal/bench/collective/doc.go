// Package collective makes benchmarks of the collectives. It owns their data, its checking and the figures.
// An Engine does the communicating.
//
// It checks every element of the output in every round, and every signal's count.
//
//   - The expected values come from code that shares nothing with the algorithms. Terms are whole numbers so small
//     that every partial result is exact in any order; in a narrow type on many ranks, a changing subset contributes
//     to each element.
//   - An input that is not in place must be unchanged, as must 64 bytes on each side of the buffers.
//   - The first untimed call is checked at once. After the last, 64 elements of the output are spoiled, for the timed
//     calls to put right.
//   - A reduction or an exchange in place feeds on its own output, so one more call on fresh data is checked. Each -c
//     above 1 adds such a call.
//
// Calls run back to back, and a row has the slowest rank's times. A rank's busy time is its time less its waits for
// others. The straggler is the rank that was busy for longest, and its excess is over the median of the others.
package collective
