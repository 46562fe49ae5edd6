// pingpong, ping and bw, once for every implementation of GIN. They issue the same operations as
// the host kernels in internal/bench/p2p, whose comments give the reasons, and a test compares the two.
//
// The op, its flags and the block's shape are template parameters, so that a timed loop tests none of
// them. A Gin has, for those loops:
//
//	post<op, flags>(Transfer), flush()   with AGGREGATE, post has a second argument that can ring the doorbell
//	signal(number), counter()    which find a word once, and return what reads it
//
// and for the work around them: tell(signal, amount), get_in_order(Transfer), drain(), reset(),
// has_strong_signals() and FINISHED. Unless it orders_puts, an ORDERED PUT_SIGNAL raises LANDED.
#pragma once
#include "clocks.cuh"
#include "payload.cuh"

// Every method is called by all of a block's threads, and returns the same to each.
template <class Gin, int test, int op, int options> struct Kernel {
	static constexpr bool together = options & TOGETHER, one_thread = test != BW && !together;
	static constexpr int flags = (options & ~(ORDERED | SEVERAL)) | (test == BW && !together ? EACH_THREAD : 0);

	const Lane &lane;
	Gin &gin;
	const Plan &plan = lane.plan;
	unsigned marks = 0, until_flush = plan.flush_every;

	DEVICE bool first() const { return one_thread || lane.first; }

	// all meets the block's other threads, and tells each whether all are well. Threads must fail
	// together, or those that go on would wait for the others for ever.
	DEVICE bool all(bool well) const { return one_thread ? well : block_and(well); }

	DEVICE void mark() {
		if (first()) lane.stamps()[marks] = cycles();
		marks++;
	}

	DEVICE void extend() { marks--, mark(); }

	template <int with> DEVICE bool post(const Transfer &transfer) { return all(gin.template post<op, with>(transfer)); }
	DEVICE bool flush() { return all(!first() || gin.flush()); }
	DEVICE bool tell(u64 signal, u64 amount) { return all(!first() || gin.tell(signal, amount)); }
	DEVICE bool drain() { return all(!first() || gin.drain()); }

	template <class Read> DEVICE bool wait(Failure subject, u64 wanted, u64 offset, Read read) {
		return all(!first() || lane.wait(subject, wanted, offset, read));
	}

	DEVICE bool wait_signal(u64 signal, u64 least) { return wait(WAIT_SIGNAL, least, signal, gin.signal(signal)); }

	DEVICE bool flush_is_due() {
		if (!(flags & SKIP_CREDIT) || --until_flush) return false;
		until_flush = plan.flush_every;
		return true;
	}

	DEVICE Transfer transfer(unsigned slot) const {
		const u64 from = lane.source + slot * plan.stride, to = lane.destination + slot * plan.stride;
		if (op == SIGNAL) return {};
		return op == GET ? Transfer{from, to, plan.size} : Transfer{to, from, plan.size};
	}

	// All bookkeeping comes between a send and the wait, while the message is in flight. The reply then
	// follows the poll at once. Rank 1 starts with the wait.
	template <class Send, class Await> DEVICE bool exchange(Send send, Await await) {
		const u64 exchanges = plan.iterations + UNTIMED_EXCHANGES, rank = lane.side.rank;
		if (rank == 1 && !await(1)) return false;
		for (u64 turn = 1;;) {
			if (!send(turn)) return false;
			if (rank == 0 && turn > 1 && (plan.batch == 1 || turn == 2 || turn == exchanges)) mark();
			if (flush_is_due() && !flush()) return false;
			if (turn == exchanges) break;
			if (!await(turn++ + rank)) return false;
		}
		return rank == 1 || await(exchanges);
	}

	DEVICE bool exchange_signals() {
		const Transfer message = transfer(0);
		const auto payload = gin.signal(PAYLOAD);
		return exchange([&](u64) { return post<flags>(message); }, [&](u64 turn) { return wait(WAIT_SIGNAL, turn, PAYLOAD, payload); });
	}

	DEVICE bool exchange_puts() {
		const Tail tail(plan.size);
		const Pattern incoming(lane, 1 - lane.side.rank);
		const u64 sent = Pattern(lane, lane.side.rank).word(tail.offset), remote = lane.destination, local = lane.source;
		u64 *const outgoing = lane.word(local + tail.offset), *const watched = lane.word(remote + tail.offset);
		constexpr bool signalled = options & ORDERED && !Gin::orders_puts; // then only a signal shows that the whole put has landed
		const auto landed = gin.signal(LANDED);
		return exchange(
			[&](u64 turn) {
				if (first()) store_relaxed(outgoing, sent ^ tail.stamp(turn)), gin.publish();
				all(true);
				if constexpr (signalled) {
					if (tail.offset) return all(gin.template post<PUT_SIGNAL, flags | ORDERED>({remote, local, plan.size}));
				} else if constexpr (options & ORDERED) {
					if (tail.offset)
						return post<flags | AGGREGATE>({remote, local, tail.offset}) &&
						       post<flags | ORDERED>({remote + tail.offset, local + tail.offset, tail.bytes});
				}
				return post<flags>({remote, local, tail.offset + tail.bytes});
			},
			[&](u64 turn) {
				if constexpr (signalled) {
					if (tail.offset) return wait(WAIT_SIGNAL, turn, LANDED, landed);
				}
				return wait(WAIT_VALUE, tail.arrived(incoming, turn), remote + tail.offset, [&] { return load_acquire(watched); });
			});
	}

	DEVICE bool exchange_several() {
		const Ends outgoing(lane, lane.side.rank), incoming(lane, 1 - lane.side.rank);
		const auto payload = gin.signal(PAYLOAD);
		const unsigned posts = plan.posts, per_turn = op == PUT ? 1 : posts;
		const auto vouched_for = [&](u64 turn) {
			for (unsigned slot = 0; slot < posts; slot++)
				if ((load_relaxed(lane.word(lane.destination + slot * plan.stride + incoming.tail.offset)) ^ incoming.word(turn, slot)) & incoming.mask)
					return lane.fail(EARLY_SIGNAL, posts, slot + 1, turn);
			return true;
		};
		return exchange(
			[&](u64 turn) {
				if (first()) {
					for (unsigned slot = 0; slot < posts; slot++)
						store_relaxed(lane.word(lane.source + slot * plan.stride + outgoing.tail.offset), outgoing.word(turn, slot));
					gin.publish();
				}
				all(true);
#pragma unroll 1
				for (unsigned slot = 0; slot < posts; slot++)
					if (!post<flags>(transfer(slot))) return false;
				if constexpr (op == PUT) return all(gin.template post<SIGNAL, flags | STRONG>({}));
				else return true;
			},
			[&](u64 turn) { return wait(WAIT_SIGNAL, turn * per_turn, PAYLOAD, payload) && all(!first() || vouched_for(turn)); });
	}

	template <class Iteration> DEVICE bool in_batches(Iteration iteration) {
		mark();
		for (u64 done = 0; done < plan.iterations; mark())
			for (u64 end = done + plan.batch < plan.iterations ? done + plan.batch : plan.iterations; done < end;)
				if (!iteration(++done)) return false;
		return true;
	}

	DEVICE bool ping() {
		const Transfer message = transfer(0);
		const auto counter = gin.counter();
		return in_batches([&](u64 count) {
			if (!post<flags>(message)) return false;
			if constexpr (op != PUT_COUNTER) return flush();
			// Counting does not return credits to a sender that skips the check. Only a flush does.
			else return wait(WAIT_COUNTER, count, 0, counter) && (!flush_is_due() || flush());
		});
	}

	// post_together has the block copy one payload after another.
	DEVICE bool post_together() {
		u64 unannounced = 0;
		for (unsigned number = 0, slot = 0; number < plan.posts; number++, slot = slot + 1 == plan.slots ? 0 : slot + 1) {
			if (unannounced >= PULSE_BYTES && (unannounced = 0, !tell(DONE, 1))) return false;
			gin.template post<op, flags>(transfer(slot));
			unannounced += plan.stride;
		}
		return all(true);
	}

	// post_each has each thread post one operation. When they aggregate, the last rings for them all.
	DEVICE bool post_each(const Transfer &message) {
		if constexpr (flags & AGGREGATE) {
			const bool last = thread_index() + 1 == thread_count();
#pragma unroll 1
			for (int rings = 0; rings < 2; rings++)
				if (!all(last != rings || gin.template post<op, flags>(message, rings))) return false;
			return true;
		} else {
			return post<flags>(message);
		}
	}

	DEVICE bool stream() {
		const Transfer message = transfer(thread_index() % (unsigned)plan.slots);
		const bool well = in_batches([&](u64 done) {
			if constexpr (together) {
				return post_together();
			} else {
				if (!post_each(message)) return false;
				// A flush is rare enough here for a call. NCCL counts through a second queue,
				// which only a wait for the counter is sure to empty.
				return !flush_is_due() || (drain() && (op != PUT_COUNTER || wait(WAIT_COUNTER, done * plan.posts, 0, gin.counter())));
			}
		});
		if (!well || (op != GET && !plan.bidirectional)) return well;
		const u64 spare = lane.buffer_bytes() - 8;
		if constexpr (op != GET) {
			if (!all(!first() || gin.get_in_order({lane.destination + spare, lane.source + spare, 8}))) return false;
		}
		return drain() && (extend(), true);
	}

	DEVICE bool one_way() {
		if (lane.posts()) {
			if constexpr (test == PING) {
				if (!ping()) return false;
			} else if (!stream()) {
				return false;
			}
			if (!tell(DONE, Gin::FINISHED)) return false;
		}
		if (lane.peer_posts() && !wait_signal(DONE, Gin::FINISHED)) return false;
		// A weak DONE may have overtaken the payloads' signals.
		if ((op == SIGNAL || op == PUT_SIGNAL) && !gin.has_strong_signals() && lane.peer_posts() && !wait_signal(PAYLOAD, plan.iterations * plan.posts))
			return false;
		if (test != BW || op == GET || plan.bidirectional) return true;
		if (lane.peer_posts()) return tell(LANDED, 1);
		return wait_signal(LANDED, 1) && (extend(), true);
	}

	DEVICE bool run() {
		// Two launches start tens of microseconds apart, which a stream's time must not include.
		if constexpr (test == BW) {
			if (plan.gate && !(tell(READY, 1) && wait_signal(READY, 1) && drain())) return false;
		}
		if constexpr (test != PINGPONG) return one_way() && drain();
		else if constexpr (options & SEVERAL) return exchange_several() && drain();
		else if constexpr (op == PUT) return exchange_puts() && drain();
		else return exchange_signals() && drain();
	}

	// A counter may trail the flush.
	DEVICE void report_counter() {
		if (lane.posts() && wait(WAIT_COUNTER, plan.iterations * plan.posts, 0, gin.counter()) && first()) lane.outcome().counted = gin.counter()();
	}
};

// run is the body of every kernel.
template <int test, int op, int options, class Gin> DEVICE void run(const Lane &lane, Gin gin) {
	if constexpr (test == PREPARE) prepare(lane, gin);
	else if constexpr (test == VERIFY) verify(lane, gin);
	else timed(lane, [&] {
		Kernel<Gin, test, op, options> kernel{lane, gin};
		if (kernel.run() && op == PUT_COUNTER) kernel.report_counter();
		return kernel.marks;
	});
}

// These call X(test, op, sharing, flags) for every kernel of a GIN with a queue. The flags are sums of
// STRONG 1, SKIP_CREDIT 2, AGGREGATE 4, ORDERED 8 and SEVERAL 128, spelled out because they become part of a name.
#define EACH_CREDIT(X, test, op, sharing, checked, skipped) X(test, op, sharing, checked) X(test, op, sharing, skipped)
#define EACH_SIGNALLING_OP(X, test, sharing, ...) EACH_CREDIT(X, test, SIGNAL, sharing, __VA_ARGS__) EACH_CREDIT(X, test, PUT_SIGNAL, sharing, __VA_ARGS__)
#define EACH_ONE_WAY_OP(X, test, sharing, ...) \
	EACH_SIGNALLING_OP(X, test, sharing, __VA_ARGS__) EACH_CREDIT(X, test, PUT, sharing, __VA_ARGS__) \
	EACH_CREDIT(X, test, PUT_COUNTER, sharing, __VA_ARGS__) EACH_CREDIT(X, test, GET, sharing, __VA_ARGS__)

#define EACH_PINGPONG(X, sharing) \
	EACH_SIGNALLING_OP(X, PINGPONG, sharing, 0, 2) EACH_SIGNALLING_OP(X, PINGPONG, sharing, 1, 3) \
	EACH_CREDIT(X, PINGPONG, PUT, sharing, 0, 2) EACH_CREDIT(X, PINGPONG, PUT, sharing, 8, 10)
#define EACH_SEVERAL(X, sharing) EACH_CREDIT(X, PINGPONG, PUT, sharing, 128, 130) EACH_CREDIT(X, PINGPONG, PUT_SIGNAL, sharing, 128, 130)
#define EACH_PING(X, sharing) EACH_ONE_WAY_OP(X, PING, sharing, 0, 2) EACH_SIGNALLING_OP(X, PING, sharing, 1, 3)
#define EACH_BW(X, sharing) EACH_ONE_WAY_OP(X, BW, sharing, 0, 2) EACH_SIGNALLING_OP(X, BW, sharing, 1, 3)
// A context that one thread owns has one post an iteration, and so nothing to aggregate.
#define EACH_AGGREGATED_BW(X, sharing) EACH_ONE_WAY_OP(X, BW, sharing, 4, 6) EACH_SIGNALLING_OP(X, BW, sharing, 5, 7)
