// The work of NCCL's proxy thread, for nccl_on_cpu.h.
#pragma once

class NIC : public Communicator {
	static constexpr int QUEUE = 16, MOST_LANES = 8, MOST_RANKS = 6;

	struct Context {
		ncclGinProxyGfd_t queues[MOST_RANKS * QUEUE];
		uint32_t posted[MOST_RANKS], completed[MOST_RANKS], issued_get[MOST_RANKS], visible_get[MOST_RANKS];
		uint64_t counter;
	} contexts[MOST_LANES] = {};
	ncclGinProxyGpuCtx_t device_contexts[MOST_LANES];
	std::vector<uint64_t> signal_offsets;

	void carry_out(int lane, int peer, const ncclGinProxyQword_t *words) {
		const unsigned op = words[ncclGinProxyGfdHeaderExt].headerExt.op;
		const u64 bytes = words[ncclGinProxyGfdHeader].header.size;
		const u64 from = words[ncclGinProxyGfdSrcOff].srcOff.srcOff, to = words[ncclGinProxyGfdDstOff].dstOff.dstOff;
		char *own = memories[rank].window, *theirs = memories[peer].window;
		const bool signalled = op & (ncclGinProxyOpWithSignalInc | ncclGinProxyOpWithSignalAdd);
		const u64 late = reorders && !signalled && bytes ? (bytes - 1) / 8 * 8 : 0;
		if (op & ncclGinProxyOpGet) memcpy(own + to, theirs + from, bytes);
		else if (op & ncclGinProxyOpPut && !(op & ncclGinProxyOpWithInline)) memcpy(theirs + to + late, own + from + late, bytes - late);
		const auto &completion = words[ncclGinProxyGfdCompletion].completion;
		const auto &value = words[ncclGinProxyGfdSignalVal].signalVal;
		if (signalled) {
			const u64 amount = op & ncclGinProxyOpWithSignalInc ? 1 : completion.signalValLow | (u64)value.signalValLow2 << 16 | (u64)value.signalValHigh << 32;
			if (completion.signalId >= signals) __builtin_trap();
			on_signal(completion.signalId, value.isStrongSignal);
			add_release((u64 *)&memories[peer].signals[lane * signals + completion.signalId], amount);
		}
		if (op & ncclGinProxyOpWithCounter) add_release((u64 *)&contexts[lane].counter, 1);
	}

	void drain(int lane, int peer) {
		Context &context = contexts[lane];
		for (;;) {
			ncclGinProxyQword_t *words = context.queues[peer * QUEUE + context.completed[peer] % QUEUE].qword;
			for (int i = 0; i < ncclGinProxyGfdQwords; i++)
				if (!(load_acquire((u64 *)&words[i]) & 1)) return;
			keep_to_rail(peer), carry_out(lane, peer, words);
			memset(words, 0, sizeof(ncclGinProxyGfd_t));
			store_release(&context.completed[peer], context.completed[peer] + 1);
		}
	}

public:
	NIC(int rank, const Resources &r, std::vector<Memory> all) : Communicator(rank, r, all), signal_offsets(lanes * signals) {
		if (lanes > MOST_LANES || all.size() > MOST_RANKS) __builtin_trap();
		for (int lane = 0; lane < lanes; lane++) {
			Context &c = contexts[lane];
			device_contexts[lane] = {(int)all.size(), QUEUE, c.queues, c.posted, c.completed, &c.counter, all[rank].signals + lane * signals,
			                         &signal_offsets[lane * signals], c.issued_get, c.visible_get};
		}
		window.ginWins[0] = &window;
		handles.comm.ginNetDeviceTypes[0] = NCCL_NET_DEVICE_GIN_PROXY, handles.comm.ginHandles[0] = device_contexts;
	}

	void drain() {
		for (int lane = 0; lane < lanes; lane++)
			for (size_t peer = 0; peer < memories.size(); peer++) drain(lane, peer);
	}
};
