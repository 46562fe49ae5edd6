// GIN on NCCL's device API. Each lane has a context, with its signals by index and one counter.
#pragma once
#include <nccl_device.h>

#include <type_traits>

#include "lane.cuh"

struct NcclHandles {
	ncclDevComm comm;
	ncclWindow_t window;
};

// Posts are CALLED: inlined at every use, with every back end, they make the library take many minutes to compile.
template <int sharing> struct Nccl {
	static constexpr ncclGinResourceSharingMode mode =
		sharing == THREAD ? NCCL_GIN_RESOURCE_SHARING_THREAD : sharing == CTA ? NCCL_GIN_RESOURCE_SHARING_CTA : NCCL_GIN_RESOURCE_SHARING_GPU;

	const NcclHandles &handles;
	const int context, peer;

	DEVICE Nccl(const Lane &lane, const NcclHandles &h) : handles(h), context(lane.index), peer(1 - lane.side.rank) {}
	DEVICE Nccl(const NcclHandles &h, int on, int to) : handles(h), context(on), peer(to) {}

	DEVICE ncclGin gin() const { return ncclGin(handles.comm, context, mode); }
	DEVICE ncclTeam team() const { return ncclTeamWorld(handles.comm); }

	// NCCL has no ordered put or get. Its back ends keep one context's order in practice, but do not promise to.
	template <int flags> DEVICE bool post(const Post &op) const {
		constexpr uint32_t options = (flags & SKIP_CREDIT ? ncclGinOptFlagsMaySkipCreditCheck : 0) |
		                             (flags & AGGREGATE ? ncclGinOptFlagsAggregateRequests : 0);
		using Increment = std::conditional_t<(flags & STRONG) != 0, ncclGin_StrongSignalInc, ncclGin_WeakSignalInc>;
		if (op.kind == KIND_GET) get<options>(*this, op.remote, op.local, op.bytes);
		else if (op.signal == PAYLOAD && op.kind == KIND_SIGNAL) send<options>(*this, Increment{PAYLOAD});
		else if (op.signal == PAYLOAD) put<options>(*this, op.remote, op.local, op.bytes, Increment{PAYLOAD}, ncclGin_None{});
		else if (op.signal != NO_SIGNAL) send<0>(*this, ncclGin_StrongSignalAdd{(ncclGinSignal_t)op.signal, op.amount});
		else if (op.flags & COUNTED) put<options>(*this, op.remote, op.local, op.bytes, ncclGin_None{}, ncclGin_WeakCounterInc{0});
		else put<options>(*this, op.remote, op.local, op.bytes, ncclGin_None{}, ncclGin_None{});
		return true;
	}

	template <uint32_t options> static CALLED void get(Nccl n, u64 remote, u64 local, u64 bytes) {
		n.gin().get(n.team(), n.peer, n.handles.window, remote, n.handles.window, local, bytes, ncclCoopThread{}, ncclGin_None{}, options);
	}

	template <uint32_t options, class Action> static CALLED void send(Nccl n, Action action) {
		n.gin().signal(n.team(), n.peer, action, ncclCoopThread{}, ncclGin_None{}, cuda::thread_scope_thread, cuda::thread_scope_thread, options);
	}

	// This has no fence. One that has written the source in the same launch must publish first.
	template <uint32_t options, class There, class Here> static CALLED void put(Nccl n, u64 remote, u64 local, u64 bytes, There there, Here here) {
		n.gin().put(n.team(), n.peer, n.handles.window, remote, n.handles.window, local, bytes, there, here, ncclCoopThread{},
		            ncclGin_None{}, cuda::thread_scope_thread, cuda::thread_scope_thread, options);
	}

	// NCCL's flush heeds only the abort word and its credit wait nothing, so the host keeps one for the whole launch.
	static CALLED void await_sources(Nccl n) { n.gin().flush(ncclCoopThread{}); }
	DEVICE bool flush() const { return await_sources(*this), true; }
	DEVICE u64 read_signal(u64 signal) const { return gin().readSignal(signal); }
	DEVICE u64 read_counter() const { return gin().readCounter(0); }

	DEVICE void reset() const {
		for (ncclGinSignal_t signal = 0; signal < SIGNALS; signal++) gin().resetSignal(signal);
		gin().resetCounter(0);
	}

	// A card reads sources from outside the GPU, so it needs a fence to see what this thread stored.
	DEVICE void publish() const { fence(); }
};
