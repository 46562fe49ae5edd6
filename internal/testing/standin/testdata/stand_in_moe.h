// What the stand-ins for the driver and for NCCL's GIN both do around the kernel of dispatch and combine.
//
// STAND_IN_FAULT is "mute", with which rank 1 never runs, "corrupt" for a wrong token of rank 0, "stray", "late" for
// a signal from rank 1 that nobody waited for, or "overcount", with which all that rank 1 sends is a count of 99.
#pragma once
#include <unistd.h>

#include "device/moe.h"
#include "stand_in.h"

// run gets the launch with the CPU's addresses, and the number of blocks.
inline bool enqueue_moe(moe::Launch l, unsigned local_ranks, std::function<void(const moe::Launch &, unsigned)> run) {
	if (!reach(l.window, (local_ranks - 1) * l.window_pitch + l.end) || !reach(l.abort, 8) ||
	    !reach(l.reports, local_ranks * l.blocks * sizeof(moe::Report)) || l.stamps + 8 * (l.iterations + 1) > l.end)
		return false;
	enqueue([=] {
		const bool runs = l.purpose == moe::RUN, has_rank_0 = l.first_rank == 0, mute = runs && (fault("mute") || fault("overcount"));
		char *window = (char *)l.window;
		if (mute && l.first_rank == 1) sleep(1000);
		if (runs && fault("overcount")) window[l.signals + 4 * moe::SIGNAL_BYTES] = 100;
		if (runs && fault("corrupt") && has_rank_0) window[l.input + l.header_bytes + 3] ^= 1;
		run(l, (mute ? 1 : local_ranks) * l.blocks);
		if (runs && fault("stray") && has_rank_0) window[-3] = 0;
		if (runs && fault("late") && has_rank_0) window[l.signals + 5 * moe::SIGNAL_BYTES]++;
	});
	return true;
}

template <class Kernel> bool enqueue_moe(moe::Launch launch, unsigned local_ranks, unsigned threads, Kernel kernel) {
	return enqueue_moe(launch, local_ranks, [=](const moe::Launch &l, unsigned blocks) { run_grid(blocks, threads, [&] { kernel(l); }); });
}
