// NCCL's real device headers on the CPU, with its proxy back end, or with -DNCCL_GIN_GDAKI_ENABLE its GDAKI. The test
// fills in the device communicators and carries the posts out. That depends on the layouts of one release.
#pragma once
#include <cuda_runtime.h>
#include <stdio.h>
#include <unistd.h>

#include <algorithm>

#include "device/portable.cuh"

#define NCCL_CHECK_CUDACC 1
#ifdef NCCL_GIN_GDAKI_ENABLE
#define NCCL_GIN_PROXY_ENABLE 0
#else
#define NCCL_GIN_GDAKI_ENABLE 0
#endif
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

#if NCCL_GIN_GDAKI_ENABLE
#include "doca_on_cpu.h"
#endif
#include "device/nccl_lane.cuh"

static_assert(NCCL_VERSION_CODE == NCCL_VERSION(2, 30, 7));

// Communicator is one rank's device communicator, as far as it is the same for every back end.
struct Communicator {
	struct Memory {
		char *window;
		uint64_t *signals; // by lane
	};
	const int rank, lanes, signals;
	const std::vector<Memory> memories; // by rank
	std::vector<uint64_t> shadows;
	ncclWindow_vidmem window = {};
	NcclHandles handles = {};
	bool reorders = false;
	int rails = 1;
	std::function<void(unsigned signal, bool strong)> on_signal = [](unsigned, bool) {};

	Communicator(int rank, const Resources &r, std::vector<Memory> all)
		: rank(rank), lanes(r.contexts + r.spare_contexts), signals(r.signals), memories(all), shadows(lanes * signals) {
		window.numSegments = 1;
		ncclDevComm &comm = handles.comm;
		comm.rank = rank, comm.nRanks = all.size(), comm.lsaSize = 1, comm.ginConnectionCount = 1, comm.ginContextCount = lanes;
		comm.ginSignalCount = signals, comm.ginCounterCount = 1, comm.ginSignalShadows = shadows.data();
		comm.ginStrongLegacySignals = true;
		handles.window = handles.peer_window = &window, handles.count_mask = ~0ull;
	}

	// NCCL would send it to the rank of the peer's team that is on this rail, and say nothing.
	void keep_to_rail(int peer) const {
		if (peer % rails != rank % rails) fprintf(stderr, "stand-in: rank %d leaves its rail for rank %d\n", rank, peer), _exit(70);
	}
};

#if NCCL_GIN_GDAKI_ENABLE
#include "gdaki_nic.h"
#else
#include "proxy_nic.h"
#endif

// Fixture is both ranks of a two-rank benchmark.
class Fixture {
	static constexpr int LANES = 2;

	const Plan &plan;
	uint64_t signals[2][LANES * SIGNALS] = {};
	const std::vector<NIC::Memory> memories{{(char *)plan.sides[0].window, signals[0]}, {(char *)plan.sides[1].window, signals[1]}};
	const Resources resources{.contexts = LANES, .signals = SIGNALS};
	NIC nics[2] = {{0, resources, memories}, {1, resources, memories}};
	std::atomic<u64> strong{0}, weak{0};
	std::jthread proxy;

public:
	static constexpr bool direct = false;

	Fixture(const Plan &p, KernelKey key) : plan(p) {
		for (NIC &nic : nics) nic.handles = nic.handles.for_kernel(key, 0);
		for (NIC &nic : nics) nic.on_signal = [this](unsigned signal, bool is_strong) { (is_strong ? strong : weak) += signal == PAYLOAD; };
		proxy = std::jthread([this](std::stop_token stop) {
			for (; !stop.stop_requested(); relax()) nics[0].drain(), nics[1].drain();
		});
	}

	template <int sharing> auto gin(const Lane &lane) { return NcclLane<sharing>(lane, nics[lane.side.rank].handles); }

	// saw checks that the payload's signals, if there are any, had the strength asked for.
	bool saw(int flags, const Plan &) {
		const bool signals = plan.op == SIGNAL || plan.op == PUT_SIGNAL || flags & SEVERAL;
		return (strong > 0) == (signals && flags & STRONG) && (weak > 0) == (signals && !(flags & STRONG));
	}
};
