// What the host and the kernels share. The Go code has the same layouts, and a test compares the two.
#pragma once
#include <stdint.h>

typedef unsigned long long u64;

enum Test { PINGPONG, PING, BW, PREPARE, VERIFY, BARE };
enum Op { SIGNAL, PUT, PUT_SIGNAL, PUT_COUNTER, GET };
enum Sharing { THREAD, CTA, GPU };
enum Flags {
	STRONG = 1, SKIP_CREDIT = 2, AGGREGATE = 4, ORDERED = 8, COUNTED = 16,
	// A block's shape. With neither, it has one thread.
	TOGETHER = 32,    // its threads copy each payload together, and the first one signals
	EACH_THREAD = 64, // each of its threads posts
	// Ping-pong of plan.posts puts a message. With PUT_SIGNAL each has a weak signal, and with PUT a strong one follows them.
	SEVERAL = 128,
};
enum Signal { PAYLOAD, DONE, LANDED, READY, SIGNALS, NO_SIGNAL = SIGNALS };
enum Kind { KIND_PUT, KIND_GET, KIND_SIGNAL };

// Why a lane failed. Those that wait give the value expected and the value seen.
enum Failure { NONE, WAIT_SIGNAL, WAIT_VALUE, WAIT_COUNTER, WAIT_QUEUE, ABORTED, OVERRUN, WRONG_DATA, WRONG_SIGNALS, WRONG_COUNTER, EARLY_SIGNAL };

constexpr u64 SIGNAL_SPACING = 128; // a lane's signals are at its very end
constexpr u64 FLUSH_OVERDUE = 2;    // in the abort word, where the host stores 1
constexpr u64 PULSE_BYTES = 256 << 20, UNTIMED_EXCHANGES = 2;

// Side is one rank. A launch runs one, or both if they share a GPU. All fields but the first are addresses.
struct Side {
	u64 rank;
	u64 window, peer_window;
	u64 stamps;   // in device memory, stamps_per_lane for each lane
	u64 outcomes; // in host memory, one for each lane
	u64 rings;    // in host memory, for the proxy
};

// Plan is one round. Block b is lane b % lanes of side b / lanes.
struct Plan {
	Side sides[2];
	u64 abort; // the address of a word that the host sets to end every wait
	u64 timeout_ns;
	u64 round, iterations, batch, stamps_per_lane;
	u64 test, op, bidirectional;
	u64 lanes, lane_bytes, size, stride, slots, posts;
	u64 depth, flush_every;
	u64 gate; // the peer is a kernel too, and says when it is running
};

struct Outcome {
	u64 finished; // written last
	u64 failure, expected, seen, offset;
	u64 stamps;
	u64 start_cycles, start_ns, end_cycles, end_ns; // read as the nanosecond timer steps
	u64 counted;
};

// Transfer is what a put or a get moves. Offsets are from the start of the window.
struct Transfer {
	u64 remote, local, bytes;
};

// Post is one operation, as the proxy gets it.
struct Post {
	u64 kind, flags;
	u64 remote, local, bytes;
	u64 signal, amount;
};

struct Descriptor {
	u64 number; // from 1, and written last
	Post post;
};

// Ring is followed by plan.depth descriptors. The host and the GPU never write the same word.
struct Ring {
	u64 completed, counted; // by the host
	u64 host_line[14];
	u64 kick; // by the GPU: take all descriptors before this one, rung or not
	u64 device_line[15];
};

// KernelKey names a specialisation.
struct KernelKey {
	u64 test, op, sharing, flags;
};

// These are ncclGinConnectionType_t. With ON_RAILS, GIN joins only ranks that have the same place in their LSA teams.
enum Connections { WITHOUT_GIN, BETWEEN_ALL, ON_RAILS };

// Offer is what a communicator has. Its teams are of one size, and consecutive.
struct Offer {
	u64 symmetric; // windows, without which there is no device API
	u64 connections, team_size;
};

// Resources is what kernels need of NCCL.
struct Resources {
	u64 window_bytes, contexts, signals, depth;
	u64 spare_contexts;             // are asked for too, but need not be given
	u64 timeout_ns;                 // of a flush, or 0
	u64 own_on_host, peers_on_host; // where the windows are
	u64 maps_peers;                 // kernels also load and store in the windows of the LSA team
	u64 connections;
};

// Connection is what NCCL gave.
struct Connection {
	u64 window;
	u64 backend; // one of ncclGinType_t
	u64 strong_signals, count_mask;
};

// A kernel's bound on its threads decides how many registers each may have.
constexpr unsigned most_threads(int test, int flags) { return flags & TOGETHER || test == PREPARE || test == VERIFY ? 512 : test == BW ? 1024 : 32; }
