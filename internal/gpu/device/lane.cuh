// A block's place in a round.
#pragma once
#include "waiter.cuh"

struct Lane : Waiter<Lane> {
	const Plan &plan;
	const Side &side;
	const u64 index, source, destination; // the last two are offsets in the window
	const bool first;                     // thread of the block, which waits and keeps time

	DEVICE explicit Lane(const Plan &p) : Lane(p, block_index() >= p.lanes) {}
	// A kernel that only ever runs one side saves registers by naming it.
	DEVICE Lane(const Plan &p, bool second)
		: plan(p), side(p.sides[second]), index(block_index() - (second ? p.lanes : 0)), source(index * p.lane_bytes),
		  destination(source + p.lane_bytes / 2), first(thread_index() == 0) {}

	DEVICE u64 *word(u64 offset) const { return (u64 *)(side.window + offset); }
	DEVICE u64 signal_offset(u64 signal) const { return source + plan.lane_bytes - (SIGNALS - signal) * SIGNAL_SPACING; }
	DEVICE Outcome &outcome() const { return ((Outcome *)side.outcomes)[index]; }
	DEVICE u64 *stamps() const { return (u64 *)side.stamps + index * plan.stamps_per_lane; }
	DEVICE u64 buffer_bytes() const { return plan.slots * plan.stride + 64; }

	DEVICE bool posts() const { return plan.test == PINGPONG || side.rank == 0 || plan.bidirectional; }
	DEVICE bool peer_posts() const { return plan.test == PINGPONG || side.rank == 1 || plan.bidirectional; }
};

// SignalsInWindow keeps signals where the host kernels do, so that either can be the other's peer.
struct SignalsInWindow {
	static constexpr u64 FINISHED = 1ull << 40; // more than any number of pulses
	static constexpr bool orders_puts = true;

	const Lane &lane;

	DEVICE auto signal(u64 number) const {
		return [word = lane.word(lane.signal_offset(number))] { return load_acquire(word); };
	}

	DEVICE bool has_strong_signals() const { return true; }
	DEVICE void publish() const {} // a post already follows this thread's stores
	DEVICE void reset() const {
		for (u64 signal = 0; signal < SIGNALS; signal++) store_relaxed(lane.word(lane.signal_offset(signal)), 0ull);
	}
};
