// The posts of dispatch and combine on NCCL's GIN. They share one context, which has a queue for each peer.
#pragma once
#include "moe.cuh"
#include "nccl.cuh"

namespace moe {

struct GinLink {
	static constexpr bool posts = true;
	using Gin = Nccl<GPU>;
	const NcclHandles &handles;

	DEVICE static uint32_t options(unsigned flags) {
		return (flags & SKIP_CREDIT ? ncclGinOptFlagsMaySkipCreditCheck : 0) | (flags & AGGREGATE ? ncclGinOptFlagsAggregateRequests : 0);
	}

	template <class There> static CALLED void post_put(Gin gin, uint32_t with, u64 to, u64 from, unsigned bytes, There there) {
		gin.post_put(with, {to, from, bytes}, there, ncclGin_None{});
	}
	template <class Action> static CALLED void post_signal(Gin gin, uint32_t with, Action action) { gin.post_signal(with, action); }

	DEVICE void put(int peer, u64 to, u64 from, unsigned bytes, bool signals, ncclGinSignal_t signal, unsigned flags) const {
		if (signals) post_put(Gin(handles, 0, peer), options(flags), to, from, bytes, ncclGin_WeakSignalInc{signal});
		else post_put(Gin(handles, 0, peer), options(flags), to, from, bytes, ncclGin_None{});
	}

	DEVICE void add(int peer, ncclGinSignal_t signal, u64 amount, unsigned flags) const {
		if (flags & STRONG) post_signal(Gin(handles, 0, peer), options(flags), ncclGin_StrongSignalAdd{signal, amount});
		else post_signal(Gin(handles, 0, peer), options(flags), ncclGin_WeakSignalAdd{signal, amount});
	}

	DEVICE void flush(int peer) const { Gin(handles, 0, peer).flush(); }
	DEVICE u64 read(ncclGinSignal_t signal) const { return Gin(handles, 0, 0).read_signal(signal); }
	DEVICE void reset(ncclGinSignal_t signal) const { Gin(handles, 0, 0).gin().resetSignal(signal); }
};

} // namespace moe
