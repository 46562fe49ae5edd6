// The blocks that run one rank of a collective.
#pragma once
#include "combine.cuh"
#include "waiter.cuh"

// A team is on one GPU, so its barrier needs only that scope. A system fence that follows it still covers
// the stores of every block, since the memory model chains the two.
#ifdef GINBENCH_ON_CPU
inline void arrive(u64 *arrivals, u64 amount) { add_release(arrivals, amount); }
inline u64 arrived(const u64 *arrivals) { return load_acquire(arrivals); }
#else
DEVICE void arrive(u64 *arrivals, u64 amount) { asm volatile("red.release.gpu.add.u64 [%0], %1;" : : "l"(arrivals), "l"(amount) : "memory"); }
DEVICE u64 arrived(const u64 *arrivals) {
	u64 count;
	asm volatile("ld.acquire.gpu.u64 %0, [%1];" : "=l"(count) : "l"(arrivals) : "memory");
	return count;
}
#endif

struct Team : Waiter<Team> {
	static constexpr u64 STOPPED = 1ull << 62; // added to the arrivals when the first thread gives up

	const Round &plan;
	const unsigned index; // of the local rank
	const Share share;
	const bool first; // thread of the team, which signals, keeps time and reports a failure
	u64 arrivals_due = 0;

	DEVICE explicit Team(const Round &round)
		: plan(round), index(block_index() / (unsigned)round.blocks),
		  share{(block_index() - index * round.blocks) * thread_count() + thread_index(), round.blocks * thread_count()}, first(share.thread == 0) {}

	template <class Entry> DEVICE Entry *table(u64 offset) const { return (Entry *)(plan.program + offset); }
	DEVICE const LocalRank &local_rank() const { return table<LocalRank>(0)[index]; }
	DEVICE Report &report() const { return ((Report *)plan.reports)[index]; }
	DEVICE Outcome &outcome() const { return report().outcome; }
	DEVICE u64 *arrivals() const { return (u64 *)(plan.arrivals + index * ARRIVALS_SPACING); }

	// Only the first thread has a deadline. The others wait until it gives up, or the host does.
	DEVICE void give_up() const { arrive(arrivals(), STOPPED); }
	DEVICE bool given_up() const { return arrived(arrivals()) >= STOPPED || load_relaxed((const u64 *)plan.abort); }

	// meet is the grid barrier. Once it has failed, the threads must not meet again.
	DEVICE bool meet() {
		block_and(true);
		return plan.blocks == 1 || block_and(thread_index() != 0 || meet_other_blocks());
	}

	DEVICE bool meet_other_blocks() {
		arrive(arrivals(), 1);
		arrivals_due += plan.blocks;
		for (unsigned polls = 1;; polls++) {
			const u64 seen = arrived(arrivals());
			if (seen >= arrivals_due) return seen < STOPPED;
			relax();
			if (polls % POLLS_PER_LOOK == 0 && given_up()) return false;
		}
	}
};
