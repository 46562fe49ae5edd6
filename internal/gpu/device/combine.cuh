// The work on data that many threads share: copying, reducing and touching.
#pragma once
#include "arithmetic.cuh"

// Share is a thread's place among those that work together.
struct Share {
	u64 thread, threads;
};

template <class Word> DEVICE volatile Word &word_at(u64 address) {
#ifdef GINBENCH_ON_CPU
	aligned((Word *)address);
#endif
	return *(volatile Word *)address;
}

// A unit is a whole chunk, or one element at the low end of one.
DEVICE Chunk load_unit(u64 address, unsigned bytes) {
	switch (bytes) {
	case 1: return {word_at<uint8_t>(address), 0};
	case 2: return {word_at<uint16_t>(address), 0};
	case 4: return {word_at<uint32_t>(address), 0};
	case 8: return {word_at<u64>(address), 0};
	default: return load_chunk((const void *)address);
	}
}

DEVICE void store_unit(u64 address, unsigned bytes, Chunk unit) {
	switch (bytes) {
	case 1: word_at<uint8_t>(address) = unit.low; break;
	case 2: word_at<uint16_t>(address) = unit.low; break;
	case 4: word_at<uint32_t>(address) = unit.low; break;
	case 8: word_at<u64>(address) = unit.low; break;
	default: store_chunk((void *)address, unit);
	}
}

constexpr unsigned LOADS_IN_FLIGHT = 4; // for each thread, to cover their latency

// combine_unit reads every source before it writes a target, since a target may be one of them.
DEVICE void combine_unit(const Round &round, const Step &step, u64 at, unsigned bytes) {
	const u64 *places = (const u64 *)(round.program + step.places), base = round.window + at;
	const unsigned sources = step.sources, targets = step.targets;
	Chunk result{};
	for (unsigned first = 0; first < sources; first += LOADS_IN_FLIGHT) {
		Chunk terms[LOADS_IN_FLIGHT] = {};
#pragma unroll
		for (unsigned i = 0; i < LOADS_IN_FLIGHT; i++)
			if (first + i < sources) terms[i] = load_unit(base + places[first + i], bytes);
#pragma unroll
		for (unsigned i = 0; i < LOADS_IN_FLIGHT; i++)
			if (first + i < sources) result = first + i ? reduce_chunks(round.element, round.reduction, result, terms[i]) : terms[i];
	}
	if (step.divisor) result = divide_chunk(round.element, result, step.divisor);
#pragma unroll 1
	for (unsigned i = 0; i < targets; i++) store_unit(base + places[sources + i], bytes, result);
}

// copy_chunks does the bulk of a step with one source, and returns where this thread has got to.
DEVICE u64 copy_chunks(const Round &round, const Step &step, u64 at, u64 end, u64 pitch) {
	const u64 *places = (const u64 *)(round.program + step.places), from = round.window + places[0];
	const unsigned targets = step.targets;
	for (; at + (LOADS_IN_FLIGHT - 1) * pitch < end; at += LOADS_IN_FLIGHT * pitch) {
		Chunk chunks[LOADS_IN_FLIGHT];
		for (unsigned i = 0; i < LOADS_IN_FLIGHT; i++) chunks[i] = load_chunk((const void *)(from + at + i * pitch));
#pragma unroll 1
		for (unsigned target = 1; target <= targets; target++) {
			const u64 to = round.window + places[target] + at;
			for (unsigned i = 0; i < LOADS_IN_FLIGHT; i++) store_chunk((void *)(to + i * pitch), chunks[i]);
		}
	}
	return at;
}

DEVICE void combine(const Round &round, const Step &step, Share share) {
	const u64 head = step.head, body = step.body, pitch = sizeof(Chunk) * share.threads;
	u64 at = head + sizeof(Chunk) * share.thread;
	if (step.sources == 1) at = copy_chunks(round, step, at, head + body, pitch);
	for (; at < head + body; at += pitch) combine_unit(round, step, at, sizeof(Chunk));

	const u64 unit = round.element_bytes, rest = step.bytes - body;
	for (at = unit * share.thread; at < rest; at += unit * share.threads) combine_unit(round, step, at < head ? at : at + body, unit);
}

// touch reads an element in each 64 bytes, and may write it back.
DEVICE void touch(u64 address, u64 bytes, unsigned element_bytes, bool rewrites, Share share) {
#pragma unroll 1
	for (u64 at = 64 * share.thread; at < bytes; at += 64 * share.threads) {
		const Chunk element = load_unit(address + at, element_bytes);
		if (rewrites) store_unit(address + at, element_bytes, element);
	}
}
