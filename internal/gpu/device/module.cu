// The kernels that ginbench embeds as PTX, named GIN_TEST_OP_SHARING_FLAGS. make-ptx builds a module for
// each GIN and test. Kernels that would be the same code are built once: Direct has no queue, and Proxy
// shares alike in a block and a GPU.
#include "direct.cuh"
#include "kernels.cuh"
#include "proxy.cuh"

#define ENTRY(name, threads) extern "C" __global__ void __launch_bounds__(threads, 1) name(const __grid_constant__ Plan plan)

#define KERNEL(name, Gin, test, op, flags) \
	ENTRY(name, most_threads(test, flags)) { \
		const Lane lane(plan); \
		run<test, op, flags>(lane, Gin(lane)); \
	}
#define DIRECT(test, op, flags) KERNEL(Direct_##test##_##op##_GPU_##flags, Direct, test, op, flags)
#define PROXY(test, op, sharing, flags) KERNEL(Proxy_##test##_##op##_##sharing##_##flags, Proxy<sharing>, test, op, flags)
// 32 is TOGETHER. A put's signal is a release whatever its strength.
#define EACH_SHAPE(test, op) DIRECT(test, op, 0) DIRECT(test, op, 32)
#define EACH_DIRECT(test) DIRECT(test, SIGNAL, 0) DIRECT(test, SIGNAL, 1) EACH_SHAPE(test, PUT) EACH_SHAPE(test, PUT_SIGNAL)

DIRECT(PREPARE, SIGNAL, 0) DIRECT(VERIFY, SIGNAL, 0) // which serve the proxy too

#ifdef direct_pingpong
EACH_DIRECT(PINGPONG) DIRECT(PINGPONG, PUT, 8) DIRECT(PINGPONG, PUT, 40)

// bare passes a flag with nothing else in the loop. It is what signal ping-pong is measured against.
ENTRY(bare, 32) {
	const Lane lane(plan);
	timed(lane, [&]() -> u64 {
		const u64 *own = lane.word(lane.signal_offset(PAYLOAD)), rank = lane.side.rank, exchanges = plan.iterations + UNTIMED_EXCHANGES;
		u64 *theirs = (u64 *)(lane.side.peer_window + lane.signal_offset(PAYLOAD));
		for (u64 turn = 1; turn <= exchanges; turn++) {
			if (rank == 0) store_relaxed(theirs, turn);
			if (turn == 2 || turn == exchanges) lane.stamps()[turn != 2] = cycles();
			if (!lane.wait(WAIT_SIGNAL, turn, PAYLOAD, [&] { return load_relaxed(own); })) return 0;
			if (rank == 1) store_relaxed(theirs, turn);
		}
		return rank == 0 ? 2 : 0;
	});
}
#endif

#ifdef direct_several
DIRECT(PINGPONG, PUT, 128) DIRECT(PINGPONG, PUT, 160) DIRECT(PINGPONG, PUT_SIGNAL, 128) DIRECT(PINGPONG, PUT_SIGNAL, 160)
#endif

#ifdef direct_ping
EACH_DIRECT(PING) EACH_SHAPE(PING, PUT_COUNTER) EACH_SHAPE(PING, GET)
#endif

#ifdef direct_bw
EACH_DIRECT(BW) EACH_SHAPE(BW, PUT_COUNTER) EACH_SHAPE(BW, GET) DIRECT(BW, SIGNAL, 32) DIRECT(BW, SIGNAL, 33)
#endif

#ifdef proxy_pingpong
EACH_PINGPONG(PROXY, THREAD) EACH_PINGPONG(PROXY, GPU)
#endif

#ifdef proxy_several
EACH_SEVERAL(PROXY, THREAD) EACH_SEVERAL(PROXY, GPU)
#endif

#ifdef proxy_ping
EACH_PING(PROXY, THREAD) EACH_PING(PROXY, GPU)
#endif

#ifdef proxy_bw
EACH_BW(PROXY, GPU)
#endif

#ifdef proxy_bw_thread
EACH_BW(PROXY, THREAD)
#endif

#ifdef proxy_bw_aggregated
EACH_AGGREGATED_BW(PROXY, GPU)
#endif
