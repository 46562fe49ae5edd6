// A block's place in a round, and the bounded wait that every spin goes through.
#pragma once
#include "portable.cuh"

struct Lane {
	const Plan &plan;
	const Side &side;
	const u64 index, source, destination; // the last two are offsets in the window
	const bool first;                     // thread of the block, which waits and keeps time

	DEVICE explicit Lane(const Plan &p)
		: plan(p), side(p.sides[block_index() >= p.lanes]), index(block_index() % p.lanes), source(index * p.lane_bytes),
		  destination(source + p.lane_bytes / 2), first(thread_index() == 0) {}

	DEVICE u64 *word(u64 offset) const { return (u64 *)(side.window + offset); }
	DEVICE u64 signal_offset(u64 signal) const { return source + plan.lane_bytes - (SIGNALS - signal) * SIGNAL_SPACING; }
	DEVICE Outcome &outcome() const { return ((Outcome *)side.outcomes)[index]; }
	DEVICE u64 buffer_bytes() const { return plan.slots * plan.stride + 64; }

	DEVICE bool posts() const { return plan.test == PINGPONG || side.rank == 0 || plan.bidirectional; }
	DEVICE bool peer_posts() const { return plan.test == PINGPONG || side.rank == 1 || plan.bidirectional; }

	// all meets the block's other threads, and tells each whether all are well. Threads must fail
	// together, or those that go on would wait for the others for ever.
	DEVICE bool all(bool well) const { return thread_count() == 1 ? well : block_and(well); }

	DEVICE bool fail(Failure failure, u64 expected, u64 seen, u64 offset = 0) const {
		store_relaxed(&outcome().expected, expected);
		store_relaxed(&outcome().seen, seen);
		store_relaxed(&outcome().offset, offset);
		store_relaxed(&outcome().failure, (u64)failure);
		return false;
	}

	// wait polls until read gives the value wanted, or for a count, has reached it. It looks at the
	// clock and at the host's word only now and then, because each costs a microsecond.
	template <class Read> DEVICE bool wait(Failure subject, u64 wanted, u64 offset, Read read) const {
		u64 last = 0, since = 0;
		for (unsigned polls = 1;; polls++) {
			u64 seen = read();
			if (subject == WAIT_VALUE ? seen == wanted : (long long)(seen - wanted) >= 0) return true;
			relax();
			if (polls % POLLS_PER_LOOK) continue;
			if (load_relaxed((const u64 *)plan.abort)) return fail(ABORTED, wanted, seen);
			u64 now = nanoseconds();
			if (since == 0 || seen != last) last = seen, since = now;
			if (plan.timeout_ns && now - since > plan.timeout_ns) return fail(subject, wanted, seen, offset);
		}
	}
};

// SignalsInWindow keeps signals where the host kernels do, so that either can be the other's peer.
struct SignalsInWindow {
	const Lane &lane;

	DEVICE u64 read_signal(u64 signal) const { return load_acquire(lane.word(lane.signal_offset(signal))); }
	DEVICE void publish() const {} // a post already follows this thread's stores
	DEVICE void reset() const {
		for (u64 signal = 0; signal < SIGNALS; signal++) store_relaxed(lane.word(lane.signal_offset(signal)), 0ull);
	}
};
