// The executor's posts on NCCL's GIN. One thread posts, and each context has its own signals, by index.
#pragma once
#include "executor.cuh"
#include "nccl.cuh"

struct NcclLink {
	static constexpr bool mapped = false;
	using Gin = Nccl<THREAD>;
	const NcclHandles &handles;

	template <uint32_t options> DEVICE void post_with(const Step &step) const {
		const Gin gin(handles, step.context, step.peer);
		const ncclGinSignal_t signal = step.signal;
		if (step.action == DO_RAISE && step.flags & STRONG) Gin::send<options>(gin, ncclGin_StrongSignalInc{signal});
		else if (step.action == DO_RAISE) Gin::send<options>(gin, ncclGin_WeakSignalInc{signal});
		else if (step.signal == UNSIGNALLED) Gin::put<options>(gin, step.to, step.from, step.bytes, ncclGin_None{}, ncclGin_None{});
		else Gin::put<options>(gin, step.to, step.from, step.bytes, ncclGin_WeakSignalInc{signal}, ncclGin_None{});
	}

	// The executor has fenced at system scope, which is the most that NCCL would do for a source.
	DEVICE void post(const Step &step) const { step.flags & SKIP_CREDIT ? post_with<ncclGinOptFlagsMaySkipCreditCheck>(step) : post_with<0>(step); }
	DEVICE void flush(const Step &step) const {
		if (!Gin::flushes_all || step.count == 0) Gin(handles, step.context, step.peer).flush();
	}
	DEVICE u64 read(u64 context, u64 signal) const { return Gin(handles, context, 0).read_signal(signal); }

	// Many threads reset at once, and on the GPI back end a reset is a post.
	DEVICE void reset(u64 context, u64 signal) const { Nccl<GPU>(handles, context, 0).gin().resetSignal((ncclGinSignal_t)signal); }
};
