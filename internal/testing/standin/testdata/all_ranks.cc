// Runs programs of collectives on CPU threads, all ranks in one process, so that ThreadSanitizer can
// watch. Each comes on standard input as a Header and its image.
#include <stdio.h>

#define GINBENCH_ON_CPU
#include "device/executor.cuh"

struct Header {
	Round round;
	u64 ranks, memory_bytes, image_bytes;
};

int main() {
	int runs = 0, failures = 0;
	for (Header header; fread(&header, sizeof header, 1, stdin); runs++) {
		Round &round = header.round;
		std::vector<Chunk> memory(header.memory_bytes / sizeof(Chunk));
		std::vector<u64> image(header.image_bytes / 8), stamps(header.ranks * round.stamps_per_rank), arrivals(header.ranks * ARRIVALS_SPACING / 8);
		std::vector<Report> reports(header.ranks);
		u64 abort = 0;
		if (!fread(image.data(), header.image_bytes, 1, stdin)) return 2;
		round.window = (u64)memory.data(), round.program = (u64)image.data(), round.stamps = (u64)stamps.data();
		round.arrivals = (u64)arrivals.data(), round.reports = (u64)reports.data(), round.abort = (u64)&abort;
		run_grid(header.ranks * round.blocks, 2, [&] {
			execute(round, MappedLink{});
			// Without a pause, as the next round might: a signal that is still on its way is then a race.
			const Team team(round);
			for (u64 i = 0; team.first && i < team.local_rank().signals; i++) *(u64 *)(round.window + team.table<Inbox>(team.local_rank().inboxes)[i].word) = 0;
		});
		for (const Report &report : reports) failures += report.outcome.failure != NONE || report.outcome.stamps != round.stamps_per_rank;
	}
	printf("%d runs, %d failed\n", runs, failures);
	return failures != 0;
}
