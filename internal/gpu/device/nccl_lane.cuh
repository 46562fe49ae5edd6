// A lane's GIN on NCCL's device API. Each lane has a context, with its signals by index and one counter.
//
// What a timed loop does is inlined. The work around it goes through calls, which keeps the library's
// build short. NCCL has no ordered get: InfiniBand keeps a context's order, but NCCL does not promise it.
#pragma once
#include "clocks.cuh"
#include "nccl.cuh"

// Increment is ncclGin_StrongSignalInc or ncclGin_WeakSignalInc, chosen at run time.
struct Increment : ncclGin_WeakSignalInc {
	bool strong;
};

DEVICE ncclGinSignalDescriptor ncclGin_getSignalDescriptor(const ncclGin &gin, Increment increment) {
	ncclGinSignalDescriptor descriptor = ncclGin_getSignalDescriptor(gin, (ncclGin_WeakSignalInc)increment);
	descriptor.isStrong = increment.strong;
	return descriptor;
}

template <int sharing> struct NcclLane {
	static constexpr u64 FINISHED = 1; // EFA sends a message for every unit that is added
	static constexpr bool orders_puts = false;

	const Nccl<sharing> nccl;

	DEVICE NcclLane(const Lane &lane, const NcclHandles &handles) : nccl(lane, handles) {}

	template <int op, int flags> DEVICE bool post(const Transfer &transfer, bool rings = !(flags & AGGREGATE)) const {
		const uint32_t options = (flags & SKIP_CREDIT ? ncclGinOptFlagsMaySkipCreditCheck : 0) | (rings ? 0 : ncclGinOptFlagsAggregateRequests);
		const Increment increment{{flags & ORDERED ? LANDED : PAYLOAD}, nccl.handles.strong};
		if constexpr (op == SIGNAL) nccl.post_signal(options, increment);
		else if constexpr (op == GET) nccl.post_get(options, transfer);
		else if constexpr (op == PUT_SIGNAL) nccl.post_put(options, transfer, increment, ncclGin_None{});
		else if constexpr (op == PUT_COUNTER) nccl.post_put(options, transfer, ncclGin_None{}, ncclGin_WeakCounterInc{0});
		else nccl.post_put(options, transfer, ncclGin_None{}, ncclGin_None{});
		return true;
	}

	DEVICE bool flush() const { return nccl.flush_inline(), true; }

	// readSignal and readCounter would look the address up at every poll.
	DEVICE auto reader(ncclGinOffsetPtr word) const {
		return [word, &handles = nccl.handles] { return (load_acquire((const u64 *)word.ptr) - word.offset) & handles.count_mask; };
	}
	DEVICE auto signal(u64 number) const { return reader(ncclGinCall<ncclGinApi_GetSignalPtr>(nccl.gin()._makeCtx(), (ncclGinSignal_t)number)); }
	DEVICE auto counter() const { return reader(ncclGinCall<ncclGinApi_GetCounterPtr>(nccl.gin()._makeCtx(), (ncclGinCounter_t)0)); }

	// NCCL's put fences for a source in device memory.
	DEVICE void publish() const {
		if (nccl.handles.in_host_memory) fence();
	}

	DEVICE bool has_strong_signals() const { return nccl.handles.comm.ginStrongLegacySignals; }
	DEVICE bool drain() const { return nccl.flush(); }

	// Without strong signals the flush stands in for the order:
	// EFA completes a write when the peer has acknowledged it.
	DEVICE bool tell(u64 signal, u64) const {
		if (!has_strong_signals()) drain();
		return Nccl<sharing>::template send<0>(nccl, Increment{{(ncclGinSignal_t)signal}, has_strong_signals()}), true;
	}

	static CALLED void get(Nccl<sharing> n, Transfer transfer) { n.post_get(0, transfer); }
	DEVICE bool get_in_order(const Transfer &transfer) const { return get(nccl, transfer), true; }

	DEVICE void reset() const {
		for (ncclGinSignal_t signal = 0; signal < SIGNALS; signal++) nccl.gin().resetSignal(signal);
		nccl.gin().resetCounter(0);
	}
};

// bare_pingpong is the plainest loop on ncclGin. It is what signal ping-pong is measured against.
DEVICE void bare_pingpong(const Lane &lane, const ncclDevComm &comm) {
	timed(lane, [&]() -> u64 {
		const ncclGin gin(comm, 0);
		const u64 exchanges = lane.plan.iterations + UNTIMED_EXCHANGES;
		for (u64 turn = 1; turn <= exchanges; turn++) {
			if (comm.rank == 1) gin.waitSignal(ncclCoopThread{}, PAYLOAD, turn, 31);
			gin.signal(ncclTeamWorld(comm), 1 - comm.rank, ncclGin_WeakSignalInc{PAYLOAD}, ncclCoopThread{}, ncclGin_None{},
			           cuda::thread_scope_thread, cuda::thread_scope_thread);
			if (turn == 2 || turn == exchanges) lane.stamps()[turn != 2] = cycles();
			if (comm.rank == 0) gin.waitSignal(ncclCoopThread{}, PAYLOAD, turn, 31);
		}
		gin.flush(ncclCoopThread{});
		return comm.rank == 0 ? 2 : 0;
	});
}
