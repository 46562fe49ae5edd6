//go:build cgo

// The loop of fabric.Loop. It uses the queue as gin does, and returns whenever a wait lasts, so that
// timeouts and a failed job are noticed in one place.
#include "queue.h"

#include <time.h>

// As sys.Ticks.
static int64_t ticks(bool uses_counter) {
#if defined(__x86_64__)
	unsigned cpu;
	if (uses_counter) return __builtin_ia32_rdtscp(&cpu);
#elif defined(__aarch64__)
	if (uses_counter) {
		int64_t count;
		__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count) : : "memory");
		return count;
	}
#endif
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void mark(struct nic_loop *loop, int64_t *marks) {
	if (loop->marks < loop->most_marks) marks[loop->marks++] = ticks(loop->uses_counter);
}

// As fabric.Stamp.
static uint64_t stamp(const struct nic_loop *loop, uint64_t turn) { return (turn & 0x7f) * UINT64_C(0x0101010101010101) & loop->stamp_mask; }

static enum nic_stop await_completions(struct nic_queue *q, struct nic_loop *loop, uint64_t wanted) {
	for (uint64_t polls = loop->idle_polls; q->completed < wanted; polls--) {
		if (polls == 0) return loop->wanted = wanted, NIC_AWAITS_COMPLETIONS;
		if (!nic_poll(q)) return NIC_BROKEN;
	}
	return NIC_FINISHED;
}

// A write by a NIC, or through shared memory, lands without a poll, and should not have to wait for the end of one.
enum { LOOKS_PER_POLL = 16 };

static bool has_reached(const uint64_t *signal, uint64_t least) { return (int64_t)(__atomic_load_n(signal, __ATOMIC_ACQUIRE) - least) >= 0; }

bool nic_post_and_wait(struct nic_queue *q, const struct nic_op *ops, uint64_t count, const uint64_t *signal, uint64_t least) {
	enum { MAX_NS = 1000 };
	if (count && !nic_post(q, ops, count)) return false;
	if (q->completed == q->posted && has_reached(signal, least)) return true;
	int64_t began = 0;
	for (unsigned polls = 1;; polls++) {
		if (!nic_poll(q)) return false;
		for (int looks = 0; looks < LOOKS_PER_POLL; looks++)
			if (has_reached(signal, least)) return true;
		// A poll takes from a few nanoseconds to a system call, so the clock is read once early, and then seldom.
		if (polls == 4) began = ticks(false);
		else if ((polls == 6 || polls % 32 == 0) && ticks(false) - began > MAX_NS) return true;
	}
}

static void stamp_outgoing(const struct nic_loop *loop, uint64_t *outgoing) {
	*outgoing = loop->sent ^ stamp(loop, loop->turn);
	for (uint64_t slot = 1; slot < loop->slots; slot++) outgoing[slot * loop->stride / 8] = loop->sent ^ stamp(loop, loop->turn + slot);
}

static enum nic_stop check_incoming(const struct nic_loop *loop, const uint64_t *incoming, uint64_t turn) {
	for (uint64_t slot = 0; slot < loop->slots; slot++)
		if ((incoming[slot * loop->stride / 8] ^ loop->expected ^ stamp(loop, turn + slot)) & loop->stamp_mask) return NIC_EARLY_SIGNAL;
	return NIC_FINISHED;
}

static enum nic_stop await_word(struct nic_queue *q, struct nic_loop *loop, const uint64_t *word, const uint64_t *incoming) {
	uint64_t turn = loop->turn + loop->lead < loop->iterations ? loop->turn + loop->lead : loop->iterations;
	bool exact = loop->stamp_mask && !loop->slots;
	uint64_t wanted = exact ? loop->expected ^ stamp(loop, turn) : turn * loop->per_turn;
	// It polls before it looks, or a sender whose answers come at once would never reap a completion.
	for (uint64_t polls = loop->idle_polls; polls > 0; polls--) {
		if (!nic_poll(q)) return NIC_BROKEN;
		for (int looks = 0; looks < LOOKS_PER_POLL; looks++) {
			uint64_t seen = __atomic_load_n(word, __ATOMIC_ACQUIRE);
			if (exact ? seen == wanted : (int64_t)(seen - wanted) >= 0) return check_incoming(loop, incoming, turn);
		}
	}
	return loop->wanted = wanted, NIC_AWAITS_WORD;
}

static enum nic_stop post_iteration(struct nic_queue *q, struct nic_loop *loop, const struct nic_op *ops) {
	while (loop->next_op < loop->ops) {
		uint64_t count = loop->per_doorbell, credits = q->depth - (q->posted - q->completed);
		if (count > loop->ops - loop->next_op) count = loop->ops - loop->next_op;
		if (count > credits) {
			if (loop->skips_credits) return NIC_OVERRUN;
			if (count > q->depth) count = q->depth;
			enum nic_stop stop = await_completions(q, loop, q->posted + count - q->depth);
			if (stop) return stop;
		}
		if (!nic_post(q, ops + loop->next_op, count)) return NIC_BROKEN;
		loop->next_op += count;
		loop->doorbells++;
	}
	loop->next_op = 0;
	return NIC_FINISHED;
}

enum step { STARTING, POSTING, FLUSHING, AWAITING };

enum nic_stop nic_repeat(struct nic_queue *q, struct nic_loop *loop, const struct nic_op *ops, uint64_t *outgoing, const uint64_t *awaited,
                         const uint64_t *incoming, int64_t *marks) {
	enum nic_stop stop;
	if (loop->step == STARTING) {
		loop->step = POSTING, loop->turn = 1, loop->until_flush = loop->flush_every;
		loop->until_mark = loop->first_mark ? loop->first_mark : loop->batch;
		if (!loop->first_mark) mark(loop, marks);
	}
	for (; loop->turn <= loop->iterations; loop->turn++, loop->step = POSTING) {
		if (loop->step == POSTING) {
			if (outgoing) stamp_outgoing(loop, outgoing);
			if ((stop = post_iteration(q, loop, ops))) return stop;
			loop->step = FLUSHING;
		}
		if (loop->step == FLUSHING) {
			if (loop->until_flush == 1 && (stop = await_completions(q, loop, q->posted))) return stop;
			if (--loop->until_flush == 0) loop->until_flush = loop->flush_every;
			if (--loop->until_mark == 0 || loop->turn == loop->iterations) mark(loop, marks), loop->until_mark = loop->batch;
			loop->step = AWAITING;
		}
		if (awaited && (stop = await_word(q, loop, awaited, incoming))) return stop;
	}
	return NIC_FINISHED;
}
