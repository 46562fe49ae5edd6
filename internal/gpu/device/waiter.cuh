// The bounded wait that every spin for a peer goes through.
#pragma once
#include "portable.cuh"

// Self has an outcome(), and a plan with an abort word and a timeout.
template <class Self> struct Waiter {
	DEVICE const Self &self() const { return *static_cast<const Self *>(this); }

	DEVICE bool fail(Failure failure, u64 expected, u64 seen, u64 offset = 0) const {
		store_relaxed(&self().outcome().expected, expected);
		store_relaxed(&self().outcome().seen, seen);
		store_relaxed(&self().outcome().offset, offset);
		store_relaxed(&self().outcome().failure, (u64)failure);
		return false;
	}

	// wait polls until read gives the value wanted, or for a count, has reached it. It looks at the
	// clock and at the host's word only now and then, because each costs a microsecond.
	template <class Read> DEVICE bool wait(Failure subject, u64 wanted, u64 offset, Read read) const {
		u64 last = 0, since = 0;
		for (unsigned polls = 1;; polls++) {
			u64 seen = read();
			if (subject == WAIT_VALUE ? seen == wanted : (long long)(seen - wanted) >= 0) return true;
			relax();
			if (polls % POLLS_PER_LOOK) continue;
			if (load_relaxed((const u64 *)self().plan.abort)) return fail(ABORTED, wanted, seen);
			u64 now = nanoseconds();
			if (since == 0 || seen != last) last = seen, since = now;
			if (self().plan.timeout_ns && now - since > self().plan.timeout_ns) return fail(subject, wanted, seen, offset);
		}
	}
};
