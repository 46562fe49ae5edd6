// NCCL's real device headers on the CPU, with its proxy back end. The test fills in the device
// communicators and plays the proxy thread. That depends on the layouts of one release.
#pragma once
#include <cuda_runtime.h>

#include <algorithm>

#include "../device/portable.cuh"

#define NCCL_CHECK_CUDACC 1
#define NCCL_GIN_GDAKI_ENABLE 0
#define NCCL_GIN_GPI_ENABLE 0
#undef __forceinline__
#define __forceinline__ inline

using std::max;
using std::min;
template <class T> T __ldg(const T *from) { return *from; }
// The proxy reads a descriptor once every word of it has its flag.
inline void __stwt(uint4 *to, uint4 value) {
	for (int i = 0; i < 2; i++) __atomic_store_n((u64 *)to + i, ((u64 *)&value)[i], __ATOMIC_RELEASE);
}
inline unsigned __umulhi(unsigned a, unsigned b) { return (u64)a * b >> 32; }
inline u64 __umul64hi(u64 a, u64 b) { return high_product(a, b); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
// These are named by parts of the headers that the kernels do not use, so they are never defined.
extern uint3 threadIdx, blockIdx, blockDim;
void __syncwarp(unsigned = ~0u), __syncthreads(), __barrier_sync_count(int, int), __threadfence_system();
unsigned __activemask(), __fns(unsigned, unsigned, int), __ffs(unsigned);
long long clock64();
template <class T> T __shfl_sync(unsigned, T, int, int = 32);

#include "../device/nccl.cuh"

static_assert(NCCL_VERSION_CODE == NCCL_VERSION(2, 30, 7));

class Fixture {
	static constexpr int LANES = 2, QUEUE = 16;

	struct Context {
		ncclGinProxyGfd_t queues[2 * QUEUE];
		uint32_t posted[2], completed[2], issued_get[2], visible_get[2];
		uint64_t counter, signals[SIGNALS], signal_offsets[SIGNALS];
	} contexts[2][LANES] = {};
	ncclGinProxyGpuCtx_t device_contexts[2][LANES];
	ncclWindow_vidmem windows[2] = {};
	NcclHandles handles[2] = {};
	uint64_t shadows[2][LANES * SIGNALS];
	std::atomic<u64> strong{0}, weak{0};
	const Plan &plan;
	std::jthread proxy;

	void carry_out(int rank, int lane, int peer, const ncclGinProxyQword_t *words) {
		const unsigned op = words[ncclGinProxyGfdHeaderExt].headerExt.op;
		const u64 bytes = words[ncclGinProxyGfdHeader].header.size;
		const u64 from = words[ncclGinProxyGfdSrcOff].srcOff.srcOff, to = words[ncclGinProxyGfdDstOff].dstOff.dstOff;
		char *own = (char *)plan.sides[rank].window, *theirs = (char *)plan.sides[peer].window;
		if (op & ncclGinProxyOpGet) memcpy(own + to, theirs + from, bytes);
		else if (op & ncclGinProxyOpPut && !(op & ncclGinProxyOpWithInline)) memcpy(theirs + to, own + from, bytes);
		const auto &completion = words[ncclGinProxyGfdCompletion].completion;
		const auto &value = words[ncclGinProxyGfdSignalVal].signalVal;
		if (op & (ncclGinProxyOpWithSignalInc | ncclGinProxyOpWithSignalAdd)) {
			const u64 amount = op & ncclGinProxyOpWithSignalInc ? 1 : completion.signalValLow | (u64)value.signalValLow2 << 16 | (u64)value.signalValHigh << 32;
			if (completion.signalId == PAYLOAD) (value.isStrongSignal ? strong : weak)++;
			add_release((u64 *)&contexts[peer][lane].signals[completion.signalId], amount);
		}
		if (op & ncclGinProxyOpWithCounter) add_release((u64 *)&contexts[rank][lane].counter, 1);
	}

	void drain(int rank, int lane, int peer) {
		Context &context = contexts[rank][lane];
		for (;;) {
			ncclGinProxyQword_t *words = context.queues[peer * QUEUE + context.completed[peer] % QUEUE].qword;
			for (int i = 0; i < ncclGinProxyGfdQwords; i++)
				if (!(load_acquire((u64 *)&words[i]) & 1)) return;
			carry_out(rank, lane, peer, words);
			memset(words, 0, sizeof(ncclGinProxyGfd_t));
			store_release(&context.completed[peer], context.completed[peer] + 1);
		}
	}

public:
	static constexpr bool direct = false;

	explicit Fixture(const Plan &p) : plan(p) {
		for (int rank = 0; rank < 2; rank++) {
			for (int lane = 0; lane < LANES; lane++) {
				Context &c = contexts[rank][lane];
				device_contexts[rank][lane] = {2, QUEUE, c.queues, c.posted, c.completed, &c.counter, c.signals, c.signal_offsets, c.issued_get, c.visible_get};
			}
			windows[rank].ginWins[0] = &windows[rank], windows[rank].numSegments = 1;
			ncclDevComm &comm = handles[rank].comm;
			comm.rank = rank, comm.nRanks = 2, comm.lsaSize = 1, comm.ginConnectionCount = 1, comm.ginContextCount = LANES;
			comm.ginNetDeviceTypes[0] = NCCL_NET_DEVICE_GIN_PROXY, comm.ginHandles[0] = device_contexts[rank];
			comm.ginSignalCount = SIGNALS, comm.ginCounterCount = 1, comm.ginSignalShadows = shadows[rank];
			handles[rank].window = &windows[rank];
		}
		proxy = std::jthread([this](std::stop_token stop) {
			for (; !stop.stop_requested(); relax())
				for (int queue = 0; queue < 2 * LANES * 2; queue++) drain(queue & 1, queue >> 2, queue >> 1 & 1);
		});
	}

	template <int sharing> auto gin(const Lane &lane) { return Nccl<sharing>(lane, handles[lane.side.rank]); }

	// saw checks that the payload's signals, if there are any, had the strength asked for.
	bool saw(int flags, const Plan &) {
		const bool signals = plan.op == SIGNAL || plan.op == PUT_SIGNAL;
		return (strong > 0) == (signals && flags & STRONG) && (weak > 0) == (signals && !(flags & STRONG));
	}
};
