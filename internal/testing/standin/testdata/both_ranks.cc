// Runs every kernel of one GIN on CPU threads, both ranks in one process, so that ThreadSanitizer can
// watch. Each block checks its payload the moment that its kernel ends, with no barrier between: only
// the kernels' own signals order that read after the peer's writes.
#include <stdio.h>
#include <stdlib.h>

#define GINBENCH_ON_CPU
#ifdef WITH_NCCL
#include "nccl_on_cpu.h"
#else
#include "device/direct.cuh"

struct Fixture {
	static constexpr bool direct = true;
	explicit Fixture(const Plan &) {}
	template <int sharing> auto gin(const Lane &lane) { return Direct<sharing>(lane); }
	bool saw(int, const Plan &) { return true; }
};
#endif
#include "device/kernels.cuh"

static int runs, failures;

template <int test, int sharing, int flags> void run_once(u64 op, u64 size, u64 bidirectional) {
	constexpr u64 lanes = 2, lane_bytes = 16384, iterations = 20;
	const u64 posts = test == BW && sharing != THREAD ? 3 : 1, together = Fixture::direct && size > 256;
	alignas(4096) static char windows[2][lanes * lane_bytes];
	static u64 stamps[2][lanes * (iterations + 1)], abort;
	Outcome outcomes[2][lanes] = {};
	Plan plan{.abort = (u64)&abort, .timeout_ns = 20000000000, .round = (u64)++runs, .iterations = iterations, .batch = 1,
		.stamps_per_lane = iterations + 1, .test = test, .op = op, .bidirectional = bidirectional, .lanes = lanes, .lane_bytes = lane_bytes,
		.size = size, .stride = size > 64 ? (size + 63) / 64 * 64 : 64, .slots = posts, .posts = posts, .depth = 16, .flush_every = 2,
		.together = together, .gate = 1};
	for (u64 rank = 0; rank < 2; rank++)
		plan.sides[rank] = {rank, (u64)windows[rank], (u64)windows[1 - rank], (u64)stamps[rank], (u64)outcomes[rank], 0};
	Fixture fixture(plan);
	run_grid(2 * lanes, 2, [&] { Lane lane(plan); run<PREPARE, 0>(lane, fixture.gin<GPU>(lane)); });
	run_grid(2 * lanes, together ? 2 : posts, [&] {
		Lane lane(plan);
		run<test, flags>(lane, fixture.gin<sharing>(lane));
		run<VERIFY, 0>(lane, fixture.gin<GPU>(lane));
	});
	bool well = fixture.saw(flags, plan) && outcomes[0][0].stamps == iterations + 1;
	for (auto &side : outcomes)
		for (auto &outcome : side) well = well && outcome.finished && outcome.failure == NONE;
	if (!well) failures++, printf("test %d op %llu sharing %d flags %d size %llu: failures %llu and %llu\n", test, op, sharing, flags, size,
		outcomes[0][0].failure, outcomes[1][0].failure);
}

template <int test, int sharing, int flags> void run_all() {
	run_once<test, sharing, flags>(SIGNAL, 0, 0);
	for (u64 op = PUT; op <= (test == PINGPONG ? PUT_SIGNAL : GET); op++)
		for (u64 size : {3, 1001}) run_once<test, sharing, flags>(op, size, test == BW && size == 3);
}

int main() {
#define RUN(test, sharing, flags) run_all<test, sharing, flags>();
#ifdef WITH_NCCL
	EACH_KERNEL(RUN, GPU) EACH_VARIANT(RUN, PINGPONG, THREAD) EACH_VARIANT(RUN, BW, CTA)
#else
	RUN(PINGPONG, GPU, 0) RUN(PINGPONG, GPU, 1) RUN(PING, GPU, 0) RUN(PING, GPU, 1) RUN(BW, GPU, 0) RUN(BW, GPU, 1)
#endif
	printf("%d runs, %d failed\n", runs, failures);
	return failures != 0;
}
