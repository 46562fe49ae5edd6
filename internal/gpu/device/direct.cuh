// GIN by loads and stores in the peer's memory. There is no queue, so only a signal's strength matters.
#pragma once
#include "lane.cuh"

template <int sharing> struct Direct : SignalsInWindow {
	u64 counted = 0; // by this thread

	DEVICE explicit Direct(const Lane &l) : SignalsInWindow{l} {}

	template <int flags> DEVICE bool post(const Post &op) {
		const bool together = lane.plan.together, leads = !together || lane.first;
		char *remote = (char *)lane.side.peer_window + op.remote, *local = (char *)lane.side.window + op.local;
		if (op.kind != KIND_SIGNAL) {
			const bool ordered = op.flags & ORDERED, puts = op.kind == KIND_PUT;
			if (ordered && together) lane.all(true);
			if (ordered && !puts) fence();
			if (op.bytes > 8) copy(puts ? remote : local, puts ? local : remote, op.bytes, together);
			else if (leads) move_word(puts ? remote : local, puts ? local : remote, op.bytes, ordered);
		}
		if (op.flags & COUNTED) counted++;
		if (op.signal == NO_SIGNAL) return true;
		if (together) lane.all(true);
		// A release covers the stores of every thread that this one has met since. Only a weak signal
		// with no data vouches for nothing.
		u64 *signal = (u64 *)(lane.side.peer_window + lane.signal_offset(op.signal));
		if (leads && (flags & STRONG || op.kind != KIND_SIGNAL)) add_release(signal, op.amount);
		else if (leads) add_relaxed(signal, op.amount);
		return true;
	}

	// A thread has read its source, and stored what it fetched, by the time that it goes on.
	DEVICE bool flush() const { return true; }
	DEVICE u64 read_counter() const { return lane.plan.together ? counted : counted * thread_count(); }

	// move_word writes the first byte last, so that a peer who sees all the bytes has seen the release.
	static DEVICE void move_word(char *to, const char *from, u64 bytes, bool ordered) {
		u64 value = load_relaxed((const u64 *)from);
		if (bytes == 8) return store((u64 *)to, value, ordered);
		if (bytes == 4) return store((uint32_t *)to, (uint32_t)value, ordered);
		for (u64 i = bytes; i-- > 0;) store((uint8_t *)to + i, (uint8_t)(value >> 8 * i), ordered && i == 0);
	}

	template <class Word> static DEVICE void store(Word *to, Word value, bool release) {
		if (release) store_release(to, value);
		else store_relaxed(to, value);
	}

	// Payloads start on cache lines. Four loads are in flight at once, to cover their latency.
	static DEVICE void copy(char *to, const char *from, u64 bytes, bool together) {
		const u64 thread = together ? thread_index() : 0, threads = together ? thread_count() : 1;
		const u64 whole = bytes & ~15ull, step = 16 * threads;
		u64 at = 16 * thread;
		for (; at + 3 * step < whole; at += 4 * step) {
			Chunk chunks[4];
			for (int i = 0; i < 4; i++) chunks[i] = load_chunk(from + at + i * step);
			for (int i = 0; i < 4; i++) store_chunk(to + at + i * step, chunks[i]);
		}
		for (; at < whole; at += step) store_chunk(to + at, load_chunk(from + at));
		for (at = whole; thread == 0 && at < bytes; at += 8) move_word(to + at, from + at, bytes - at < 8 ? bytes - at : 8, false);
	}
};
