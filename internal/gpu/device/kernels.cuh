// pingpong, ping and bw, once for every implementation of GIN. They issue the same operations as
// the host kernels in internal/bench/p2p, whose comments give the reasons, and a test compares the two.
//
// A Gin has post<flags>, flush, read_signal, read_counter, publish and reset. Every method of Kernel
// is called by all of a block's threads and returns the same to each.
#pragma once
#include "clocks.cuh"
#include "payload.cuh"

template <class Gin, int flags> struct Kernel {
	static constexpr int ringing = flags & ~AGGREGATE;

	const Lane &lane;
	Gin &gin;
	const Plan &plan = lane.plan;
	u64 *const stamps = (u64 *)lane.side.stamps + lane.index * plan.stamps_per_lane;
	u64 marks = 0, until_flush = plan.flush_every;

	DEVICE void mark() {
		if (lane.first) stamps[marks] = cycles();
		marks++;
	}

	DEVICE void extend() { marks--, mark(); }

	// once posts one operation for the whole block.
	template <int with> DEVICE bool once(const Post &op) { return lane.all(!(lane.first || plan.together) || gin.template post<with>(op)); }
	DEVICE bool tell(u64 signal, u64 amount) { return once<STRONG>({KIND_SIGNAL, 0, 0, 0, 0, signal, amount}); }
	DEVICE bool flush() { return lane.all(!lane.first || gin.flush()); }

	// NCCL counts through a second queue, which only a wait for the counter is sure to empty.
	DEVICE bool flush_if_due(u64 counted = 0) {
		if (!(flags & SKIP_CREDIT) || --until_flush) return true;
		until_flush = plan.flush_every;
		return flush() && (!counted || wait_counter(counted));
	}

	template <class Read> DEVICE bool wait(Failure subject, u64 wanted, u64 offset, Read read) {
		return lane.all(!lane.first || lane.wait(subject, wanted, offset, read));
	}

	DEVICE bool wait_signal(u64 signal, u64 least) {
		return wait(WAIT_SIGNAL, least, signal, [&] { return gin.read_signal(signal); });
	}

	DEVICE bool wait_counter(u64 least) {
		return wait(WAIT_COUNTER, least, 0, [&] { return gin.read_counter(); });
	}

	DEVICE Post operation(u64 number) const {
		const u64 slot = number % plan.slots * plan.stride, from = lane.source + slot, to = lane.destination + slot;
		switch (plan.op) {
		case SIGNAL: return {KIND_SIGNAL, 0, 0, 0, 0, PAYLOAD, 1};
		case PUT_SIGNAL: return {KIND_PUT, 0, to, from, plan.size, PAYLOAD, 1};
		case GET: return {KIND_GET, 0, from, to, plan.size, NO_SIGNAL, 0};
		default: return {KIND_PUT, plan.op == PUT_COUNTER ? (u64)COUNTED : 0, to, from, plan.size, NO_SIGNAL, 0};
		}
	}

	template <class Send, class Await> DEVICE bool trade(Send send, Await await) {
		const u64 exchanges = plan.iterations + UNTIMED_EXCHANGES, rank = lane.side.rank;
		if (rank == 1 && !await(1)) return false;
		for (u64 turn = 1; turn <= exchanges; turn++) {
			if (!send(turn)) return false;
			if (rank == 0 && turn > 1 && (plan.batch == 1 || turn == 2 || turn == exchanges)) mark();
			if (!flush_if_due() || !await(turn + rank < exchanges ? turn + rank : exchanges)) return false;
		}
		return true;
	}

	DEVICE bool pingpong() {
		Post body = operation(0), last = body;
		if (plan.op != PUT) return trade([&](u64) { return once<flags>(body); }, [&](u64 turn) { return wait_signal(PAYLOAD, turn); });

		const Tail tail(plan.size);
		const Pattern incoming(lane, 1 - lane.side.rank);
		const u64 sent = Pattern(lane, lane.side.rank).word(tail.offset);
		last.remote += tail.offset, last.local += tail.offset, last.bytes = tail.bytes;
		if ((body.bytes = tail.offset)) last.flags = ORDERED;
		return trade(
			[&](u64 turn) {
				if (lane.first) store_relaxed(lane.word(last.local), sent ^ tail.stamp(turn)), gin.publish();
				return (!body.bytes || once<flags | AGGREGATE>(body)) && once<flags>(last);
			},
			[&](u64 turn) {
				return wait(WAIT_VALUE, tail.arrived(incoming, turn), last.remote, [&] { return load_acquire(lane.word(last.remote)); });
			});
	}

	template <class Iteration> DEVICE bool in_batches(Iteration iteration) {
		mark();
		for (u64 done = 0; done < plan.iterations; mark())
			for (u64 end = done + plan.batch < plan.iterations ? done + plan.batch : plan.iterations; done < end;)
				if (!iteration(++done)) return false;
		return true;
	}

	DEVICE bool ping() {
		const Post op = operation(0);
		return in_batches([&](u64 count) {
			if (!once<flags>(op)) return false;
			if (plan.op != PUT_COUNTER) return flush();
			// Counting does not return credits to a sender that skips the check. Only a flush does.
			return wait_counter(count) && flush_if_due();
		});
	}

	// post_together has the block copy one payload after another.
	DEVICE bool post_together() {
		for (u64 number = 0, unannounced = 0; number < plan.posts; number++) {
			if (unannounced >= PULSE_BYTES && (unannounced = 0, !tell(DONE, 1))) return false;
			gin.template post<ringing>(operation(number));
			unannounced += plan.stride;
		}
		return lane.all(true);
	}

	// post_each has each thread post one operation. When they aggregate, the last rings for them all.
	DEVICE bool post_each(const Post &op) {
		if constexpr (flags & AGGREGATE) {
			const bool last = thread_index() + 1 == thread_count();
			return lane.all(last || gin.template post<flags>(op)) && lane.all(!last || gin.template post<ringing>(op));
		}
		return lane.all(gin.template post<flags>(op));
	}

	DEVICE bool stream() {
		const Post op = operation(thread_index());
		const u64 counts = plan.op == PUT_COUNTER ? plan.posts : 0;
		if (!in_batches([&](u64 done) { return (plan.together ? post_together() : post_each(op)) && flush_if_due(done * counts); })) return false;
		if (plan.op != GET && !plan.bidirectional) return true;
		const u64 spare = lane.buffer_bytes() - 8;
		if (plan.op != GET && !once<0>({KIND_GET, ORDERED, lane.destination + spare, lane.source + spare, 8, NO_SIGNAL, 0})) return false;
		return flush() && (extend(), true);
	}

	template <int test> DEVICE bool one_way() {
		if (lane.posts() && !((test == PING ? ping() : stream()) && tell(DONE, FINISHED))) return false;
		if (lane.peer_posts() && !wait_signal(DONE, FINISHED)) return false;
		if (test != BW || plan.op == GET || plan.bidirectional) return true;
		if (lane.peer_posts()) return tell(LANDED, 1);
		return wait_signal(LANDED, 1) && (extend(), true);
	}
};

// run is the body of every kernel.
template <int test, int flags, class Gin> DEVICE void run(const Lane &lane, Gin gin) {
	if constexpr (test == PREPARE) prepare(lane, gin);
	else if constexpr (test == VERIFY) verify(lane, gin);
	else timed(lane, [&] {
		Kernel<Gin, flags> kernel{lane, gin};
		// Two launches start tens of microseconds apart, which must not be taken for latency.
		bool well = !lane.plan.gate || (kernel.tell(READY, 1) && kernel.wait_signal(READY, 1) && kernel.flush());
		if constexpr (test == PINGPONG) well = well && kernel.pingpong();
		else well = well && kernel.template one_way<test>();
		well = well && kernel.flush();
		if (test == BW && lane.plan.op == PUT_COUNTER && lane.posts()) // a counter may trail the flush
			well = well && kernel.wait_counter(lane.plan.iterations * lane.plan.posts);
		if (well && lane.first) lane.outcome().counted = gin.read_counter();
		return kernel.marks;
	});
}

// These call X(test, sharing, flags) for every specialisation with one sharing mode.
#define EACH_VARIANT(X, test, sharing) X(test, sharing, 0) X(test, sharing, 1) X(test, sharing, 2) X(test, sharing, 3)
#define EACH_KERNEL(X, sharing) \
	EACH_VARIANT(X, PINGPONG, sharing) EACH_VARIANT(X, PING, sharing) EACH_VARIANT(X, BW, sharing) \
	X(BW, sharing, 4) X(BW, sharing, 5) X(BW, sharing, 6) X(BW, sharing, 7)
