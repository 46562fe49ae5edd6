// The blocks that play one rank of a collective.
#pragma once
#include "combine.cuh"
#include "waiter.cuh"

struct Team : Waiter<Team> {
	static constexpr u64 STOPPED = 1ull << 62; // added to the arrivals, in place of an arrival

	const Round &plan;
	const unsigned index; // of the player
	const Share share;
	const bool first; // thread of the team, which signals, waits and keeps time
	u64 arrivals_due = 0;

	DEVICE explicit Team(const Round &round)
		: plan(round), index(block_index() / (unsigned)round.blocks),
		  share{(block_index() - index * round.blocks) * thread_count() + thread_index(), round.blocks * thread_count()}, first(share.thread == 0) {}

	template <class Entry> DEVICE Entry *table(u64 offset) const { return (Entry *)(plan.program + offset); }
	DEVICE const Player &player() const { return table<Player>(0)[index]; }
	DEVICE Report &report() const { return ((Report *)plan.reports)[index]; }
	DEVICE Outcome &outcome() const { return report().outcome; }

	// meet is a barrier among all the team's threads, which tells each whether all are well. Once it
	// has said no, they must not meet again.
	DEVICE bool meet(bool well) {
		well = block_and(well);
		if (plan.blocks == 1) return well;
		return block_and(thread_index() != 0 || meet_other_blocks(well));
	}

	// This spin needs no deadline of its own: it ends when the first thread gives up, or the host does.
	DEVICE bool meet_other_blocks(bool well) {
		u64 *arrivals = (u64 *)(plan.arrivals + index * ARRIVALS_SPACING);
		add_release(arrivals, well ? 1 : STOPPED);
		arrivals_due += plan.blocks;
		for (unsigned polls = 1;; polls++) {
			const u64 seen = load_acquire(arrivals);
			if (seen >= arrivals_due) return seen < STOPPED;
			relax();
			if (polls % POLLS_PER_LOOK == 0 && load_relaxed((const u64 *)plan.abort)) return false;
		}
	}
};
