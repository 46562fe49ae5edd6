// The names of portable.cuh on CPU threads, one for each GPU thread. For tests only: nothing timed
// here says anything about a GPU.
#pragma once
#include <sched.h>
#include <string.h>
#include <time.h>

#include <atomic>
#include <bit>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#define DEVICE inline
#define CALLED

constexpr unsigned POLLS_PER_LOOK = 4; // here a poll may give up the CPU for milliseconds

struct CpuBlock {
	unsigned index, threads;
	BlockState state;
	std::atomic<u64> arrivals{0};
	std::atomic<u64> dissent[2]{}; // the latest meeting, of each parity, at which a thread said no
};

inline thread_local CpuBlock *this_block;
inline thread_local unsigned this_thread;
inline thread_local u64 meetings;

inline unsigned thread_index() { return this_thread; }
inline unsigned thread_count() { return this_block->threads; }
inline unsigned block_index() { return this_block->index; }
inline BlockState &block_state() { return this_block->state; }
inline void relax() { sched_yield(); }
inline void fence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

inline bool block_and(bool value) {
	const u64 meeting = ++meetings;
	if (!value) this_block->dissent[meeting % 2] = meeting;
	for (this_block->arrivals++; this_block->arrivals < meeting * this_block->threads;) relax();
	return this_block->dissent[meeting % 2] != meeting;
}

inline u64 block_add(u64 *word, u64 amount) { return __atomic_fetch_add(word, amount, __ATOMIC_RELAXED); }

inline void block_min(u64 *word, u64 value) {
	for (u64 old = __atomic_load_n(word, __ATOMIC_RELAXED);
	     value < old && !__atomic_compare_exchange_n(word, &old, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED);) {}
}

inline u64 high_product(u64 a, u64 b) { return (unsigned __int128)a * b >> 64; }

inline u64 exact_nanoseconds() {
	timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ull + now.tv_nsec;
}

// Like a GPU's, the timer steps coarsely, and each block's cycle counter has an origin of its own.
inline u64 nanoseconds() { return exact_nanoseconds() / 1024 * 1024; }
inline u64 cycles() { return exact_nanoseconds() * 3 / 2 + block_index() * 1000000007ull; }

#ifndef RELEASE
#define RELEASE __ATOMIC_RELEASE
#endif

// A GPU faults on a misaligned access, which a CPU would forgive.
template <class Word> Word *aligned(Word *word, size_t bytes = sizeof(Word)) {
	if ((uintptr_t)word % bytes) __builtin_trap();
	return word;
}

inline u64 load_relaxed(const u64 *word) { return __atomic_load_n(aligned(word), __ATOMIC_RELAXED); }
inline u64 load_acquire(const u64 *word) { return __atomic_load_n(aligned(word), __ATOMIC_ACQUIRE); }
template <class Word> void store_relaxed(Word *word, Word value) { __atomic_store_n(aligned(word), value, __ATOMIC_RELAXED); }
template <class Word> void store_release(Word *word, Word value) { __atomic_store_n(aligned(word), value, RELEASE); }
inline void add_relaxed(u64 *word, u64 amount) { __atomic_fetch_add(aligned(word), amount, __ATOMIC_RELAXED); }
inline void add_release(u64 *word, u64 amount) { __atomic_fetch_add(aligned(word), amount, RELEASE); }

inline void store_after_fence(u64 *word, u64 value) { store_release(word, value); } // ThreadSanitizer knows no fences

inline float from_half(uint16_t bits) { return std::bit_cast<_Float16>(bits); }
inline uint16_t to_half(float value) { return std::bit_cast<uint16_t>((_Float16)value); }

struct Chunk {
	u64 low, high;
};

inline Chunk load_chunk(const void *from) { return *aligned((const Chunk *)from); }
inline void store_chunk(void *to, Chunk chunk) { *aligned((Chunk *)to) = chunk; }

// run_grid returns when every thread has.
inline void run_grid(unsigned blocks, unsigned threads, const std::function<void()> &kernel) {
	auto grid = std::make_unique<CpuBlock[]>(blocks);
	std::vector<std::jthread> running;
	for (unsigned block = 0; block < blocks; block++) {
		grid[block].index = block, grid[block].threads = threads;
		memset(&grid[block].state, 0xa5, sizeof(BlockState)); // shared memory starts as rubbish
		for (unsigned thread = 0; thread < threads; thread++)
			running.emplace_back([&, block, thread] { this_block = &grid[block], this_thread = thread, kernel(); });
	}
}
