// The calls of NCCL's device API, for one context and one peer.
#pragma once
#include <nccl_device.h>

#include <type_traits>

#include "lane.cuh"

struct NcclHandles {
	ncclDevComm comm;
	ncclWindow_t window, peer_window; // the same, unless the ranks differ in their kind of memory
	u64 count_mask;                   // the bits that signals and counters have
	u64 flush_cycles;                 // the longest that a flush may take, where NCCL takes a limit
	bool in_host_memory;
	bool strong;       // the payload's signals, in one launch
	int first_context; // of the lanes, in one launch

	NcclHandles for_kernel(const KernelKey &key, u64 abort) const {
		NcclHandles launch = *this;
		launch.strong = key.flags & STRONG;
		launch.comm.abortFlag = (uint32_t *)abort; // which NCCL's flush polls
		return launch;
	}

	// A variant that skips credits takes a second set of contexts, if there is one. Contexts go round the
	// NICs, so that set starts where the first did.
	NcclHandles for_lanes(const KernelKey &key, const Plan &plan) const {
		NcclHandles launch = for_kernel(key, plan.abort);
		const u64 nics = comm.ginConnectionCount, second = (plan.lanes + nics - 1) / nics * nics;
		if (plan.flush_every && second + plan.lanes <= comm.ginContextCount) launch.first_context = second;
		return launch;
	}
};

template <int sharing> struct Nccl {
	static constexpr ncclGinResourceSharingMode mode =
		sharing == THREAD ? NCCL_GIN_RESOURCE_SHARING_THREAD : sharing == CTA ? NCCL_GIN_RESOURCE_SHARING_CTA : NCCL_GIN_RESOURCE_SHARING_GPU;

	const NcclHandles &handles;
	const int context, peer;

	DEVICE Nccl(const Lane &lane, const NcclHandles &h) : handles(h), context(h.first_context + lane.index), peer(1 - lane.side.rank) {}
	DEVICE Nccl(const NcclHandles &h, int on, int to) : handles(h), context(on), peer(to) {}

	DEVICE ncclGin gin() const { return ncclGin(handles.comm, context, mode); }
	DEVICE ncclTeam team() const { return ncclTeamWorld(handles.comm); }

	DEVICE void post_get(uint32_t options, const Transfer &t) const {
		gin().get(team(), peer, handles.peer_window, t.remote, handles.window, t.local, t.bytes, ncclCoopThread{}, ncclGin_None{}, options);
	}

	template <class Action> DEVICE void post_signal(uint32_t options, Action action) const {
		gin().signal(team(), peer, action, ncclCoopThread{}, ncclGin_None{}, cuda::thread_scope_thread, cuda::thread_scope_thread, options);
	}

	template <class There, class Here> DEVICE void post_put(uint32_t options, const Transfer &t, There there, Here here) const {
		gin().put(team(), peer, handles.peer_window, t.remote, handles.window, t.local, t.bytes, there, here, ncclCoopThread{},
		          ncclGin_None{}, cuda::thread_scope_thread, cuda::thread_scope_thread, options);
	}

	// These are the same behind a call, for kernels that post from many places.
	template <uint32_t options, class Action> static CALLED void send(Nccl n, Action action) { n.post_signal(options, action); }
	template <uint32_t options, class There, class Here> static CALLED void put(Nccl n, u64 remote, u64 local, u64 bytes, There there, Here here) {
		n.post_put(options, {remote, local, bytes}, there, here);
	}

	// flush_inline awaits the peer's queue. On EFA, flushAsync and wait do nothing, so there it takes every queue of the context.
	// NCCL's credit wait has no limit, nor has its flush before 2.32, so the host keeps one for the whole launch.
#if NCCL_GIN_EFA_GDA_ENABLE
	static constexpr bool flushes_all = true;
	DEVICE void flush_inline() const { note(gin().flush(ncclCoopThread{}, cuda::memory_order_acquire, ncclGin_None{}, handles.flush_cycles)); }
#else
	static constexpr bool flushes_all = false;
	DEVICE void flush_inline() const {
		ncclGinRequest_t request;
		gin().flushAsync(team(), peer, &request);
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 32, 0) && !NCCL_GIN_PROXY_ENABLE // whose kernels have no registers left for it
		note(gin().wait(request, ncclCoopThread{}, ncclGin_None{}, cuda::memory_order_acquire, handles.flush_cycles));
#else
		gin().wait(request);
#endif
	}
#endif

	// The abort word ends every other wait, and tells the host why.
	DEVICE void note(ncclResult_t flushed) const {
		if (flushed != ncclSuccess) store_relaxed((u64 *)handles.comm.abortFlag, FLUSH_OVERDUE);
	}

	static CALLED void await_sources(Nccl n) { n.flush_inline(); }
	DEVICE bool flush() const { return await_sources(*this), true; }
	DEVICE u64 read_signal(u64 signal) const { return gin().readSignal(signal) & handles.count_mask; }
};
