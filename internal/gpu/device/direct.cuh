// GIN by loads and stores in the peer's memory. There is no queue, so only a signal's strength matters.
#pragma once
#include "lane.cuh"

struct Direct : SignalsInWindow {
	u64 counted = 0, sent[SIGNALS] = {};

	DEVICE explicit Direct(const Lane &l) : SignalsInWindow{l} {}

	template <int op, int flags> DEVICE bool post(const Transfer &transfer) {
		constexpr bool together = flags & TOGETHER;
		const bool leads = !together || lane.first;
		if constexpr (op != SIGNAL) {
			char *remote = (char *)lane.side.peer_window + transfer.remote, *local = (char *)lane.side.window + transfer.local;
			char *to = op == GET ? local : remote, *from = op == GET ? remote : local;
			if (transfer.bytes > 8) copy(to, from, transfer.bytes, together);
			else if (leads) move_word(to, from, transfer.bytes, flags & ORDERED);
		}
		if (op == PUT_COUNTER) counted += flags & EACH_THREAD ? thread_count() : 1;
		if (op == PUT_SIGNAL && together) block_and(true);
		// A release covers the stores of every thread that this one has met since. Only a weak signal
		// with no data vouches for nothing.
		if ((op == SIGNAL || op == PUT_SIGNAL) && leads) raise<(flags & EACH_THREAD) != 0>(PAYLOAD, 1, flags & STRONG || op == PUT_SIGNAL);
		return true;
	}

	// A signal with one writer is stored. The host picks a kernel whose threads share one only where
	// CUDA promises atomics in the peer's window.
	template <bool shared> DEVICE void raise(u64 signal, u64 amount, bool release) {
		u64 *word = (u64 *)(lane.side.peer_window + lane.signal_offset(signal));
		if (!shared) store(word, sent[signal] += amount, release);
		else if (release) add_release(word, amount);
		else add_relaxed(word, amount);
	}

	DEVICE bool tell(u64 signal, u64 amount) { return raise<false>(signal, amount, true), true; }
	DEVICE bool get_in_order(const Transfer &transfer) { return fence(), post<GET, 0>(transfer); }

	// A thread has read its source, and stored what it fetched, by the time that it goes on.
	DEVICE bool flush() const { return true; }
	DEVICE bool drain() const { return true; }
	DEVICE auto counter() const {
		return [this] { return counted; };
	}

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
