// The kernels that ginbench embeds as PTX, named GIN_TEST_SHARING_FLAGS. They make two modules, so
// that a driver compiles only the one in use. Specialisations that would
// be the same code are built once: Direct knows only strength, and Proxy shares alike in a block and a GPU.
#include "direct.cuh"
#include "kernels.cuh"
#include "proxy.cuh"

#ifndef ENTRY
// Only bw may have 1,024 threads. A bound that high leaves the others too few registers.
#define ENTRY(name, threads) extern "C" __global__ void __launch_bounds__(threads) name(const __grid_constant__ Plan plan)
#endif

#define KERNEL(Gin, test, sharing, flags) \
	ENTRY(Gin##_##test##_##sharing##_##flags, test == BW ? 1024 : 512) { \
		const Lane lane(plan); \
		run<test, flags>(lane, Gin<sharing>(lane)); \
	}
#define DIRECT(test) KERNEL(Direct, test, GPU, 0) KERNEL(Direct, test, GPU, 1)
#define PROXY(test, sharing, flags) KERNEL(Proxy, test, sharing, flags)

KERNEL(Direct, PREPARE, GPU, 0) KERNEL(Direct, VERIFY, GPU, 0) // which serve the proxy too

#ifdef WITH_PROXY
EACH_KERNEL(PROXY, THREAD) EACH_KERNEL(PROXY, GPU)
#endif

#ifdef WITH_DIRECT
DIRECT(PINGPONG) DIRECT(PING) DIRECT(BW)

// bare trades flags with nothing else in the loop. It is what signal ping-pong is measured against.
ENTRY(bare, 512) {
	const Lane lane(plan);
	timed(lane, [&]() -> u64 {
		const u64 *own = lane.word(lane.signal_offset(PAYLOAD)), rank = lane.side.rank, exchanges = plan.iterations + UNTIMED_EXCHANGES;
		u64 *theirs = (u64 *)(lane.side.peer_window + lane.signal_offset(PAYLOAD)), *stamps = (u64 *)lane.side.stamps;
		for (u64 turn = 1; turn <= exchanges; turn++) {
			if (rank == 0) add_relaxed(theirs, 1ull);
			if (turn == 2 || turn == exchanges) stamps[turn != 2] = cycles();
			if (!lane.wait(WAIT_SIGNAL, turn, PAYLOAD, [&] { return load_relaxed(own); })) return 0;
			if (rank == 1) add_relaxed(theirs, 1ull);
		}
		return rank == 0 ? 2 : 0;
	});
}
#endif
