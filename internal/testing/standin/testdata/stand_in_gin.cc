// A libginbench_nccl.so for tests. It runs the real kernels on NCCL's real headers,
// and a thread carries the posts out in files under TMPDIR that all ranks map.
//
// On closing it says how many strong signals it has carried. STAND_IN_FAULT is "mute", "background", "overdue" for a flush that gave up,
// "reorder", with which the proxy delivers only the last word of a put that has no signal,
// or "weak" for a back end like EFA's, whose signals here count only to 1023.
// STAND_IN_LSA is the number of ranks on a host, which is otherwise 1. As in NCCL, NCCL_CROSS_NIC=0 leaves only rails,
// NCCL_GIN_ENABLE=0 no GIN, and NCCL_WIN_ENABLE=0 no windows on that rank.
// With the fault "slow-start", rank 1 takes 7 s to join, and with "dies-at-start" the others wait for ever.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <numeric>
#include <string>

#define GINBENCH_ON_CPU
#include "nccl_on_cpu.h"
#include "device/kernels.cuh"
#include "device/nccl_link.cuh"
#include "device/nccl_moe.cuh"
#include "device/nccl_table.h"
#include "stand_in.h"
#include "stand_in_moe.h"

struct Session {
	std::string folder;
	int rank, ranks;
	void *window;
	bool maps_peers, has_gin;
	std::vector<void *> peer_windows;
	u64 strong;
	std::unique_ptr<NIC> nic;
	std::jthread proxy;
};

template <int test, int op, int sharing, int flags> void kernel(const Plan &plan, const NcclHandles &handles) {
	const Lane lane(plan);
	if constexpr (test == BARE) bare_pingpong(lane, handles.comm);
	else run<test, op, flags>(lane, NcclLane<sharing>(lane, handles));
}

typedef void (*Entry)(const Plan &, const NcclHandles &);

#define ADD(test, op, sharing, flags) kernel_table().push_back({0, {test, op, sharing, flags & ~STRONG}, (const void *)kernel<test, op, sharing, flags & ~STRONG>});
#define ADD_ALL(sharing) EACH_PINGPONG(ADD, sharing) EACH_SEVERAL(ADD, sharing) EACH_PING(ADD, sharing) EACH_BW(ADD, sharing)
static const bool added = [] {
	ADD_ALL(GPU) EACH_AGGREGATED_BW(ADD, GPU)
#if NCCL_GIN_GDAKI_ENABLE
	ADD_ALL(CTA) EACH_AGGREGATED_BW(ADD, CTA) ADD_ALL(THREAD)
#endif
	ADD(BARE, SIGNAL, GPU, 0) ADD(PREPARE, SIGNAL, GPU, 0) ADD(VERIFY, SIGNAL, GPU, 0)
	return true;
}();

static Entry find(const KernelKey &key) { return (Entry)find_kernel(0, key); }

// As in NCCL, the teams are of one size, which divides that of every host.
static int lsa_size(const Session *s) {
	const int host = getenv("STAND_IN_LSA") ? atoi(getenv("STAND_IN_LSA")) : 1;
	return host >= s->ranks ? s->ranks : std::gcd(host, s->ranks);
}

static bool is_zero(const char *variable) { return getenv(variable) && !strcmp(getenv(variable), "0"); }
static u64 offered() { return is_zero("NCCL_GIN_ENABLE") ? WITHOUT_GIN : is_zero("NCCL_CROSS_NIC") ? ON_RAILS : BETWEEN_ALL; }

extern "C" {

const char *ginbench_nccl_check(u64 argument_bytes, int *version) { return *version = NCCL_VERSION_CODE, argument_bytes == sizeof(Round) || argument_bytes == sizeof(Plan) || argument_bytes == sizeof(moe::Launch) ? NULL : "another version"; }
const char *ginbench_nccl_id(char *id) { return snprintf(id, 128, "%s/XXXXXX", getenv("TMPDIR")), mkdtemp(id) ? NULL : "no folder"; }
const char *ginbench_nccl_load(Session *s, const KernelKey *key, int *threads) { return !s->has_gin ? "a kernel on GIN, where there is none" : (*threads = key ? 4 : 512, !key || key->test == MOE_KEY.test || find(*key)) ? NULL : "no kernel"; }
const char *ginbench_nccl_error(Session *s) { return fault("background") && s->rank == 1 ? "remote process exited or there was a network error" : NULL; }

const char *ginbench_nccl_join(const char *id, int rank, int ranks, int, Session **opened) {
	while (fault("dies-at-start")) rank == 1 ? raise(SIGKILL) : pause();
	if (fault("slow-start") && rank == 1) for (int i = 0; i < 700; i++) usleep(10000);
	return *opened = new Session{id, rank, ranks}, nullptr;
}

const char *ginbench_nccl_offer(Session *s, Offer *offer) {
	return *offer = {!is_zero("NCCL_WIN_ENABLE") && (offered() != WITHOUT_GIN || lsa_size(s) == s->ranks), offered(), (u64)lsa_size(s)}, nullptr;
}

const char *ginbench_nccl_connect(Session *s, const Resources *r, Connection *connection) {
	const u64 bytes = r->window_bytes, contexts = r->contexts + r->spare_contexts, signals = r->signals;
	if ((s->has_gin = r->connections != WITHOUT_GIN) && r->connections != offered()) return "ncclDevCommCreate: invalid argument";
	if (s->rank == 0) fprintf(stderr, "stand-in: on host %llu and %llu\n", r->own_on_host, r->peers_on_host);
	std::vector<NIC::Memory> memories;
	for (int rank = 0; rank < s->ranks; rank++) {
		const u64 size = bytes + 8 * contexts * signals;
		const int fd = open((s->folder + "/" + std::to_string(rank)).c_str(), O_RDWR | O_CREAT, 0600);
		if (ftruncate(fd, size)) return "no file";
		char *memory = (char *)mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		memories.push_back({memory, (uint64_t *)(memory + bytes)}), close(fd);
	}
	s->maps_peers = r->maps_peers;
	s->window = memories[s->rank].window, s->nic = std::make_unique<NIC>(s->rank, *r, memories);
	s->nic->on_signal = [s](unsigned, bool strong) { s->strong += strong; };
	s->nic->reorders = fault("reorder"), s->nic->rails = r->connections == ON_RAILS ? lsa_size(s) : 1;
	NcclHandles &handles = s->nic->handles;
	if (fault("weak")) handles.comm.ginStrongLegacySignals = false, handles.count_mask = 1023;
	*connection = {0, fault("weak") ? 5ull : handles.comm.ginNetDeviceTypes[0], handles.comm.ginStrongLegacySignals, handles.count_mask};
	if (s->has_gin) s->proxy = std::jthread([s](std::stop_token stop) {
		for (unpin(); !stop.stop_requested(); relax()) s->nic->drain();
	});
	return cuMemHostRegister_v2(s->window, bytes, 2) || cuMemHostGetDevicePointer_v2(&connection->window, s->window, 0) ? "no window" : (take_for_device_memory(s->window), nullptr);
}

const char *ginbench_nccl_peer_window(Session *s, int peer, u64 *window) {
	void *theirs = s->peer_windows.emplace_back(s->nic->memories[peer].window);
	const u64 bytes = (char *)s->nic->memories[peer].signals - (char *)theirs;
	if (!s->maps_peers || peer / lsa_size(s) != s->rank / lsa_size(s) || cuMemHostRegister_v2(theirs, bytes, 2)) return "not mapped";
	return take_for_device_memory(theirs), cuMemHostGetDevicePointer_v2(window, theirs, 0) ? "not mapped" : NULL;
}

const char *ginbench_nccl_launch(Session *s, const KernelKey *key, Plan *argument, int threads, void *) {
	Plan plan = *argument;
	Side &side = plan.sides[0];
	if (!reach(plan.abort, 8) || !reach(side.window, plan.lanes * plan.lane_bytes) || !reach(side.stamps, 8 * plan.lanes * plan.stamps_per_lane) ||
	    !reach(side.outcomes, plan.lanes * sizeof(Outcome)))
		return "an address is not the GPU's";
	enqueue([=, function = find(*key), handles = s->nic->handles.for_lanes(*key, plan)] { run_grid(plan.lanes, threads, [&] { function(plan, handles); }); });
	if (fault("overdue") && key->test == PING)
		enqueue([handles = s->nic->handles.for_lanes(*key, plan)] { Nccl<GPU>(handles, 0, 0).note(ncclSystemError); });
	return NULL;
}

const char *ginbench_nccl_collective(Session *s, Round *argument, int threads, void *) {
	Round round = *argument;
	if (!reach_all(round, 1)) return "an address is not the GPU's";
	if (round.purpose == RUN_CALLS && fault("mute") && s->rank == 1) return enqueue([] { sleep(1000); }), nullptr;
	enqueue([=] { run_grid(round.blocks, std::min(threads, 2), [&] { execute(round, NcclLink{s->nic->handles.for_kernel(COLLECTIVE_KEY, round.abort)}); }); });
	return NULL;
}

const char *ginbench_nccl_moe(Session *s, moe::Launch *launch, int, void *) {
	return enqueue_moe(*launch, 1, 2, [s](const moe::Launch &l) { moe::execute(l, moe::GinLink{s->nic->handles.for_kernel(MOE_KEY, l.abort)}); }) ? NULL : "an address is not the GPU's";
}

void ginbench_nccl_close(Session *s, int) {
	if (s->rank == 0) fprintf(stderr, "stand-in: %llu strong signals\n", s->strong);
	if (s->window) cuMemHostUnregister(s->window);
	for (void *theirs : s->peer_windows) cuMemHostUnregister(theirs);
	delete s;
}
}
