// Package moe times the low-latency dispatch and combine of a mixture-of-experts layer.
//
// # Parts
//
// [Benchmark] is what the harness runs. Before a round it writes the routes and the input into the memory that
// [Layout] describes, and afterwards it reads the results back and has package oracle check them. What runs in between
// is a [Call], which an [Engine] makes. A Call needs nothing but that memory, so it can be a kernel on a device.
// [Host] is the Engine for the CPU. It runs [HostCall] over GIN, and package mpi runs the same over a library.
// Package gpumoe, below this one, is the Engine for GPUs.
//
// # Protocol
//
// A round of n timed iterations has n+1, of which the first is untimed. Iteration i follows the route at
// Layout.RouteAt(i), takes token t from Layout.InputAt(i, t), and leaves its sum at Layout.OutputAt(i, t). A rank knows
// only its own route. Expert e lives on rank Shape.Home(e). Nothing is put to the rank itself.
//
//  1. The sender writes each token's header in front of its data: the token's number and its TopK experts, as int32.
//     To each other rank that has any of those experts it puts header and data once, as one message, into the next
//     free slot of Layout.InboxAt(sender, slot). It then signals the count, to every other rank.
//  2. The receiver waits for every sender, and packs one row for each (token, local expert) into Layout.Rows: by
//     ascending expert, without gaps, in any order within an expert. The expert is the identity, from the type that
//     was sent to bfloat16. Layout.Counts gets each local expert's number of rows, and Layout.Origins each row's
//     sender and its slot, token*TopK + pick. That ends dispatch.
//  3. It puts each row to Layout.ReturnedAt(slot) of the rank that it came from, and signals the count to every other rank.
//  4. The origin waits for every rank, and sums each token's rows by their weights in float32, rounding once to
//     bfloat16. A token without a live pick gives zeros. That ends combine.
//
// To signal a count is to add count+1 to the peer's Layout.CountAt(phase, sender), so that no change means "not yet".
// That signal is strong. In the weak variant it is weak, each put adds 1 to Layout.ArrivedAt(phase, sender), and the
// receiver waits for that many too. Signals only grow within a round.
//
// One buffer of each kind is enough without a barrier. A sender refills an inbox only after that rank's combine signal,
// which follows its last read of the inbox. A rank returns rows only after the origin's next dispatch signal, which
// follows its sum. For the same reason no count is added to one that has not been read. Each phase flushes its puts.
//
// # Check
//
// Each iteration has an output of its own, so every sum of the round is checked, and with it every token on its way there
// and back. So that stale data is wrong data, each round has new input, and each iteration starts at another row of it.
// Of the last iteration, the packed rows and the returned ones are checked too.
package moe
