// A libginbench_nccl.so for tests of the collectives. It runs the real kernel on NCCL's real headers,
// and its proxy thread carries the posts out in files under TMPDIR that all ranks map.
//
// On closing it says how many strong signals it has carried.
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string>

#define GINBENCH_ON_CPU
#include "nccl_on_cpu.h"
#include "device/nccl_link.cuh"
#include "stand_in.h"

struct Session {
	std::string folder;
	int rank, ranks;
	void *window;
	u64 strong;
	std::unique_ptr<NIC> card;
	std::jthread proxy;
};

extern "C" {

const char *ginbench_nccl_check(u64 argument_bytes, int *version) { return *version = NCCL_VERSION_CODE, argument_bytes == sizeof(Round) ? NULL : "only collectives"; }
const char *ginbench_nccl_id(char *id) { return snprintf(id, 128, "%s/XXXXXX", getenv("TMPDIR")), mkdtemp(id) ? NULL : "no folder"; }
const char *ginbench_nccl_launch() { return "only collectives"; }

const char *ginbench_nccl_join(const char *id, int rank, int ranks, int, Session **opened, int *backend) {
	return *opened = new Session{id, rank, ranks}, *backend = NCCL_NET_DEVICE_GIN_PROXY, nullptr;
}

const char *ginbench_nccl_connect(Session *s, u64 bytes, int contexts, int signals, int, int, u64 *window) {
	std::vector<NIC::Memory> memories;
	for (int rank = 0; rank < s->ranks; rank++) {
		const u64 size = bytes + 8 * contexts * signals;
		const int fd = open((s->folder + "/" + std::to_string(rank)).c_str(), O_RDWR | O_CREAT, 0600);
		if (ftruncate(fd, size)) return "no file";
		char *memory = (char *)mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		memories.push_back({memory, (uint64_t *)(memory + bytes)}), close(fd);
	}
	s->window = memories[s->rank].window, s->card = std::make_unique<NIC>(s->rank, contexts, signals, memories);
	s->card->on_signal = [s](unsigned, bool strong) { s->strong += strong; };
	s->proxy = std::jthread([s](std::stop_token stop) {
		for (unpin(); !stop.stop_requested(); relax()) s->card->drain();
	});
	return cuMemHostRegister_v2(s->window, bytes, 2) || cuMemHostGetDevicePointer_v2(window, s->window, 0) ? "no window" : NULL;
}

const char *ginbench_nccl_collective(Session *s, Round *argument, int threads, void *) {
	Round round = *argument;
	if (!reach_all(round, 1)) return "an address is not the GPU's";
	if (round.errand == RUN_CALLS && fault("mute") && s->rank == 1) return enqueue([] { sleep(1000); }), nullptr;
	enqueue([=] { run_grid(round.blocks, std::min(threads, 2), [&] { execute(round, NcclLink{s->card->handles}); }); });
	return NULL;
}

void ginbench_nccl_close(Session *s, int) {
	if (s->rank == 0) fprintf(stderr, "stand-in: %llu strong signals\n", s->strong);
	if (s->window) cuMemHostUnregister(s->window);
	delete s;
}
}
