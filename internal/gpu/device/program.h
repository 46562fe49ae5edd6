// A collective's plan as the host hands it to a kernel. gpucoll/layout.go has the same layouts, and a
// test compares the two.
//
// Memory is named by its distance from Round.window, which for a mapped peer may wrap around. Tables are
// named by their offset in the program.
#pragma once
#include "plan.h"

// These have the numbers of internal/collectives/plan, internal/collectives/reduce and internal/bench/collective.
enum Action { DO_PUT, DO_RAISE, DO_WAIT, DO_FLUSH, DO_COMBINE, /* only in a kernel: */ DO_MEET, DO_FENCE };
enum Element { AS_INT8, AS_UINT8, AS_INT32, AS_UINT32, AS_INT64, AS_UINT64, AS_HALF, AS_FLOAT, AS_DOUBLE, AS_BFLOAT16 };
enum Reduction { BY_SUM, BY_PROD, BY_MAX, BY_MIN, BY_AVG };
enum Blocking { BARRIER_EACH_CALL = 1, BARRIER_EACH_ITERATION = 3 };

enum Purpose { RUN_CALLS, RESET_SIGNALS, READ_SIGNALS };

constexpr u64 UNSIGNALLED = ~0ull;
constexpr u64 IN_WINDOW = ~0ull; // the context of a signal between mapped ranks
constexpr u64 ARRIVALS_SPACING = 128;

struct Step {
	u64 action;
	u64 group; // how many steps from this one on are taken together: waits, or the first thread's posts
	u64 flags; // STRONG and SKIP_CREDIT
	u64 peer;
	u64 signal, context, word; // its number on a GIN context, or else where it is
	u64 count, stride;         // of a flush, how many of its context come just before it
	u64 to, from, bytes;
	u64 places, sources, targets; // a table of distances, the sources first
	u64 head, body;               // after head bytes, body bytes are aligned to 16 in every place
	u64 divisor;                  // or 0
};

// Inbox is a signal that a rank receives.
struct Inbox {
	u64 signal, context, word;
	u64 raises[2]; // in an even call, and in an odd one
	u64 seen;      // by READ_SIGNALS
};

// A program starts with a LocalRank for each rank that the launch runs.
struct LocalRank {
	u64 calls[3], barriers[3]; // the even one's steps, the odd one's, and their end
	u64 inboxes, signals;
	u64 input, input_bytes, output, output_bytes;
};

struct Report {
	Outcome outcome; // whose offset is the signal waited for
	u64 waited_cycles;
	u64 barriers;
};

// Round is one launch. Block b belongs to local rank b / blocks.
struct Round {
	u64 window, program;
	u64 stamps, arrivals; // in device memory, for each local rank
	u64 reports, abort;   // in host memory
	u64 timeout_ns;
	u64 purpose, blocks, stamps_per_rank;
	u64 element, element_bytes, reduction;
	u64 calls_before, barriers_before; // since the signals were reset
	u64 iterations, batch, calls, blocking, touch;
};

// Touch is the argument of the kernel that touches a library's buffers.
struct Touch {
	u64 address, bytes, element_bytes, rewrites, blocks;
};
