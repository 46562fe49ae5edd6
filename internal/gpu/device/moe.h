// Dispatch and combine, as the host hands them to a kernel. gpumoe/layout.go has the same layouts, and a
// test compares the two. Memory is named by its offset in a rank's window, and all windows are laid out alike.
#pragma once
#include "plan.h"

namespace moe {

enum Phase { DISPATCH, COMBINE, BOTH };
enum Purpose { RUN, RESET, CHECK };

constexpr u64 INPUT_SHIFTS = 7, SCALE_BLOCK = 128, SIGNAL_BYTES = 128;

// Move is a put that is still to be made.
struct Move {
	u64 from, to, peer;
};

// Arrival is a token for one local expert.
struct Arrival {
	u64 data;
	uint32_t sender, slot, expert, place; // the last among that expert's rows
};

// Peer is what a rank keeps about another, or about itself. The host sets the first two, and zeroes the rest.
struct Peer {
	u64 mapped, distance; // of its window, which may wrap around
	uint32_t puts[2];     // to it in this iteration, by phase
	uint32_t due, count;  // the rows that it must return, and the count that it signalled last
	u64 sent[2];          // the total of the counts signalled to it
	u64 seen[4];          // the totals of its signals that have been waited for
	u64 relayed[2], load; // on rails: the total of the counts for its list, and the last of those
	u64 line[3];
};

// Tally is what a rank's blocks count together. It starts as zeros.
struct Tally {
	u64 arrivals, stopped; // at the grid barrier
	u64 line[14];
	uint32_t copies[2], rows, unused;
};

struct Report {
	Outcome outcome; // whose offset is the number of a signal
	u64 waited_cycles;
};

// Launch is one round. Block b belongs to rank first_rank + b / blocks.
struct Launch {
	u64 window, window_pitch; // of the first rank, and from there to each next one's
	u64 reports, abort;       // in host memory; a report for each block
	u64 timeout_ns;
	u64 purpose, first_rank, blocks;
	u64 iterations, phase;
	u64 flags, depth; // STRONG, SKIP_CREDIT and AGGREGATE
	u64 maps_peers, has_atomics;
	u64 rails; // the size of the teams, if GIN joins only ranks with the same place in theirs, or else 0
	u64 slow_rank, slow_ns;

	// As in internal/bench/moe:
	u64 ranks, tokens, hidden, top_k, experts, fp8, max_rows;
	u64 header_bytes, message_bytes, route_bytes;
	u64 signals, routes, input, inbox, counts, origins, rows, returned, output;

	// The kernel's own:
	u64 tally, peers;
	u64 lists;    // by phase, max_rows / ranks Moves for each peer that is not mapped, and for the rank itself
	u64 copies;   // max_rows Moves for all that are
	u64 arrived;  // max_rows Arrivals
	u64 terms;    // for each slot the offset of its row, or 0
	u64 stamps;   // iterations + 1
	u64 relayed;  // on rails, what the rest of the team has for this rank's rail: like the inbox, and then like the rows
	u64 end;
};

} // namespace moe
