// What the stand-in for the driver lends to the stand-ins for NCCL, which are loaded beside it.
#pragma once
#include <stdlib.h>

#include "device/portable.cuh"
#include "device/program.h"

void enqueue(std::function<void()> work);
bool reach(u64 &address, u64 bytes);
void take_for_device_memory(void *pinned);

inline bool fault(const char *name) { return getenv("STAND_IN_FAULT") && !strcmp(getenv("STAND_IN_FAULT"), name); }

// The thread that starts another is pinned, and a GPU would not take its CPU.
inline void unpin() {
	cpu_set_t everywhere;
	memset(&everywhere, 0xff, sizeof everywhere);
	sched_setaffinity(0, sizeof everywhere, &everywhere);
}

inline bool reach_all(Round &round, u64 local_ranks) {
	return reach(round.window, 1) && reach(round.program, local_ranks * sizeof(LocalRank)) && reach(round.abort, 8) &&
	       reach(round.reports, local_ranks * sizeof(Report)) && reach(round.arrivals, local_ranks * ARRIVALS_SPACING) &&
	       reach(round.stamps, 8 * local_ranks * round.stamps_per_rank) &&
	       (round.purpose != RUN_CALLS || (round.iterations + round.batch - 1) / round.batch < round.stamps_per_rank);
}
