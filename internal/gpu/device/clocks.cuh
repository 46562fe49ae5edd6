// The readings by which the host turns a launch's cycles into time.
#pragma once
#include "portable.cuh"

// read_clocks reads the cycle counter just as the nanosecond timer steps, which on some GPUs it does
// only once a microsecond. Two such readings give the cycles' rate during this very round.
DEVICE void read_clocks(u64 &at_cycles, u64 &at_ns) {
	const u64 before = nanoseconds();
	for (int polls = 0; polls < 1 << 20 && (at_ns = nanoseconds()) == before; polls++) {}
	at_cycles = cycles();
}

// timed runs body, which returns the number of stamps that it made, and tells the host.
template <class Timer, class Body> DEVICE void timed(const Timer &lane, Body body) {
	u64 &start_cycles = block_state().start_cycles, &start_ns = block_state().start_ns; // which leaves body four more registers
	if (lane.first) read_clocks(start_cycles, start_ns);
	const u64 stamps = body();
	if (!lane.first) return;
	Outcome &outcome = lane.outcome();
	u64 end_cycles, end_ns = 0;
	read_clocks(end_cycles, end_ns);
	// A short round is followed by a wait, so that the rate is good to a part in a thousand.
	for (int tries = 0; tries < 1 << 16 && end_ns - start_ns < 50000; tries++) read_clocks(end_cycles, end_ns);
	outcome.start_cycles = start_cycles, outcome.start_ns = start_ns, outcome.end_cycles = end_cycles, outcome.end_ns = end_ns;
	outcome.stamps = stamps;
	store_release(&outcome.finished, 1ull);
}
