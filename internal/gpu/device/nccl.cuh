// The calls of NCCL's device API, for one context and one peer.
#pragma once
#include <nccl_device.h>

#include <type_traits>

#include "lane.cuh"

struct NcclHandles {
	ncclDevComm comm;
	ncclWindow_t window, peer_window; // the same, unless the ranks differ in their kind of memory
	u64 count_mask;                   // the bits that signals and counters have
	bool in_host_memory;
	bool strong; // the payload's signals, in one launch

	NcclHandles for_kernel(const KernelKey &key, u64 abort) const {
		NcclHandles launch = *this;
		launch.strong = key.flags & STRONG;
		launch.comm.abortFlag = (uint32_t *)abort; // which NCCL's flush polls
		return launch;
	}
};

template <int sharing> struct Nccl {
	static constexpr ncclGinResourceSharingMode mode =
		sharing == THREAD ? NCCL_GIN_RESOURCE_SHARING_THREAD : sharing == CTA ? NCCL_GIN_RESOURCE_SHARING_CTA : NCCL_GIN_RESOURCE_SHARING_GPU;

	const NcclHandles &handles;
	const int context, peer;

	DEVICE Nccl(const Lane &lane, const NcclHandles &h) : handles(h), context(lane.index), peer(1 - lane.side.rank) {}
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

	// NCCL's flush heeds only the abort word and its credit wait nothing, so the host keeps one for the whole launch.
	static CALLED void await_sources(Nccl n) { n.gin().flush(ncclCoopThread{}); }
	DEVICE bool flush() const { return await_sources(*this), true; }
	DEVICE u64 read_signal(u64 signal) const { return gin().readSignal(signal) & handles.count_mask; }
};
