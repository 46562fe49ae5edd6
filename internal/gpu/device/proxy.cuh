// GIN by descriptors in a ring, which a host thread carries out on one of the host's transports.
#pragma once
#include "lane.cuh"

template <int sharing> struct Proxy : SignalsInWindow {
	Ring *const ring;
	BlockState &state = block_state();

	DEVICE explicit Proxy(const Lane &l)
		: SignalsInWindow{l}, ring((Ring *)(l.side.rings + l.index * (sizeof(Ring) + l.plan.depth * sizeof(Descriptor)))) {
		if (lane.first) state.claimed = state.completed = 0;
		block_and(true);
	}

	template <int op, int flags> DEVICE bool post(const Transfer &t, bool rings = !(flags & AGGREGATE)) {
		constexpr u64 kind = op == SIGNAL ? KIND_SIGNAL : op == GET ? KIND_GET : KIND_PUT, signals = op == SIGNAL || op == PUT_SIGNAL;
		const u64 told = (flags & ~(EACH_THREAD | AGGREGATE)) | (rings ? 0 : AGGREGATE) | (op == PUT_COUNTER ? COUNTED : 0);
		return push<flags & SKIP_CREDIT>({kind, told, t.remote, t.local, t.bytes, signals ? PAYLOAD : NO_SIGNAL, signals});
	}

	DEVICE bool tell(u64 signal, u64 amount) { return push<0>({KIND_SIGNAL, STRONG, 0, 0, 0, signal, amount}); }
	DEVICE bool get_in_order(const Transfer &t) { return push<0>({KIND_GET, ORDERED, t.remote, t.local, t.bytes, NO_SIGNAL, 0}); }

	template <int flags> DEVICE bool push(const Post &op) {
		const u64 ticket = sharing == THREAD ? state.claimed++ : block_add(&state.claimed, 1), depth = lane.plan.depth;
		// state.completed is what the last flush saw. Only a checked post asks the host for more.
		if (ticket - state.completed >= depth) {
			if (flags & SKIP_CREDIT) return lane.fail(OVERRUN, depth, ticket - state.completed);
			if (!await_completions(ticket + 1 - depth, ticket)) return false;
		}
		Descriptor *descriptor = (Descriptor *)(ring + 1) + ticket % depth;
		descriptor->post = op;
		store_release(&descriptor->number, ticket + 1);
		return true;
	}

	// One thread calls this, after the block has met, and the block meets again before it posts.
	DEVICE bool flush() {
		if (!await_completions(state.claimed, state.claimed)) return false;
		state.completed = state.claimed;
		return true;
	}

	DEVICE bool drain() { return flush(); }
	DEVICE auto counter() const {
		return [word = &ring->counted] { return load_acquire(word); };
	}

	DEVICE bool await_completions(u64 wanted, u64 posted) {
		if (known >= wanted) return true;
		bool kick = false; // not at once: a full queue is rare, and usually the doorbell has rung
		return lane.wait(WAIT_QUEUE, wanted, 0, [&] {
			if (kick) store_relaxed(&ring->kick, posted);
			kick = true;
			return known = load_acquire(&ring->completed);
		});
	}

	u64 known = 0; // completions that this thread has seen
};
