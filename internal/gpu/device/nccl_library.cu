// libginbench_nccl.so: a flat C interface to NCCL and to nccl_kernels.cu. NCCL's device structures
// change between releases, so they stay in here, and the library runs only with the NCCL it was built on.
//
// Functions that can fail return the reason, which lasts until the thread's next call, or NULL.
#include <stdio.h>
#include <string.h>

#include "host_window.h"
#include "moe.h"
#include "nccl.cuh"
#include "nccl_table.h"
#include "program.h"

static_assert(NCCL_VERSION_CODE >= NCCL_VERSION(2, 30, 7), "strong and weak signals need NCCL 2.30.7");
static_assert(WITHOUT_GIN == +NCCL_GIN_CONNECTION_NONE && BETWEEN_ALL == +NCCL_GIN_CONNECTION_FULL && ON_RAILS == +NCCL_GIN_CONNECTION_RAIL);

struct Session {
	ncclComm_t comm;
	int device;
	u64 backend;
	void *device_memory;
	HostWindow host_memory;
	ncclWindow_t windows[2]; // in device memory, and in host memory
	NcclHandles handles;
	bool has_device_comm;
};

static thread_local char reason[512];
#define FAIL(...) return snprintf(reason, sizeof reason, __VA_ARGS__), reason
#define NCCL(function, ...) \
	if (ncclResult_t result = function(__VA_ARGS__)) FAIL(#function ": %s (%s)", ncclGetErrorString(result), ncclGetLastError(NULL))
#define CUDA(function, ...) \
	if (cudaError_t result = function(__VA_ARGS__)) FAIL(#function ": %s", cudaGetErrorString(result))

constexpr int EFA_GDA = 5; // NCCL_GIN_TYPE_EFA_GDA, which 2.30.7 lacks

// NCCL_WIN_COLL_SYMMETRIC would set up NCCL's own kernels, with a second GIN communicator for its proxy to poll.
#ifdef NCCL_WIN_GIN_ONLY
constexpr int WINDOW_FLAGS = NCCL_WIN_GIN_ONLY;
#else
constexpr int WINDOW_FLAGS = NCCL_WIN_DEFAULT;
#endif

// Registration is symmetric, so every rank makes each kind of window that any of them uses.
static const char *register_windows(Session *session, const Resources &r) {
	const int flags = r.maps_peers ? NCCL_WIN_DEFAULT : WINDOW_FLAGS;
	if (!r.own_on_host || !r.peers_on_host) {
		NCCL(ncclMemAlloc, &session->device_memory, r.window_bytes);
		NCCL(ncclCommWindowRegister, session->comm, session->device_memory, r.window_bytes, &session->windows[0], flags);
	}
	if (r.own_on_host || r.peers_on_host) {
		HostWindow &host = session->host_memory;
		if (const char *call = host.allocate(r.window_bytes, session->device)) FAIL("a window in host memory: %s: CUDA error %d", call, host.result);
		NCCL(ncclCommWindowRegister, session->comm, (void *)host.address, r.window_bytes, &session->windows[1], flags);
	}
	NcclHandles &handles = session->handles;
	handles.window = session->windows[r.own_on_host], handles.peer_window = session->windows[r.peers_on_host], handles.in_host_memory = r.own_on_host;
	if (!handles.window || !handles.peer_window) FAIL("NCCL did not register the window; NCCL_DEBUG=INFO says why");
	return NULL;
}

// Strong signals are asked for, and done without where the back end or its plug-in has none.
static const char *create_device_comm(Session *session, const Resources &r) {
	ncclCommProperties_t properties = NCCL_COMM_PROPERTIES_INITIALIZER;
	NCCL(ncclCommQueryProperties, session->comm, &properties);
	ncclDevCommRequirements_t wanted = NCCL_DEV_COMM_REQUIREMENTS_INITIALIZER;
	wanted.ginConnectionType = (ncclGinConnectionType_t)r.connections;
	wanted.ginContextCount = r.contexts + r.spare_contexts;
	wanted.ginExclusiveContexts = true; // or the depth, and sharing within less than the GPU, would not be ours to choose
	wanted.ginSignalCount = r.signals;
	wanted.ginCounterCount = 1;
	wanted.ginQueueDepth = r.depth;
	wanted.ginVaSignalsRequired = false;
	wanted.ginStrongSignalsRequired = (int)properties.railedGinType != EFA_GDA;
	ncclResult_t created = ncclDevCommCreate(session->comm, &wanted, &session->handles.comm);
	if (created == ncclInvalidUsage && wanted.ginStrongSignalsRequired) {
		wanted.ginStrongSignalsRequired = false;
		created = ncclDevCommCreate(session->comm, &wanted, &session->handles.comm);
	}
	if (created) FAIL("ncclDevCommCreate: %s (%s)", ncclGetErrorString(created), ncclGetLastError(NULL));
	session->has_device_comm = true;
	if (session->handles.comm.ginContextCount < r.contexts)
		FAIL("NCCL gave %d contexts of the %llu asked for", (int)session->handles.comm.ginContextCount, r.contexts);
	return NULL;
}

extern "C" {

// ginbench_nccl_check gives NCCL's version. argument_bytes guards against a library from another ginbench.
const char *ginbench_nccl_check(u64 argument_bytes, int *version) {
	if (argument_bytes != sizeof(Plan) && argument_bytes != sizeof(Round) && argument_bytes != sizeof(moe::Launch))
		FAIL("it belongs to another version of ginbench; run make again");
	NCCL(ncclGetVersion, version);
	if (*version != NCCL_VERSION_CODE)
		FAIL("it was built with NCCL %d.%d.%d, but NCCL %d.%d.%d was loaded; run make again with NCCL_HOME set to this one", NCCL_MAJOR, NCCL_MINOR,
		     NCCL_PATCH, *version / 10000, *version / 100 % 100, *version % 100);
	return NULL;
}

const char *ginbench_nccl_id(char id[NCCL_UNIQUE_ID_BYTES]) {
	NCCL(ncclGetUniqueId, (ncclUniqueId *)id);
	return NULL;
}

// ginbench_nccl_join is collective.
const char *ginbench_nccl_join(const char *id, int rank, int ranks, int device, Session **opened) {
	Session *session = *opened = new Session{};
	session->device = device;
	ncclUniqueId unique;
	memcpy(&unique, id, sizeof unique);
	CUDA(cudaSetDevice, device);
	NCCL(ncclCommInitRank, &session->comm, ranks, unique, rank);
	return NULL;
}

const char *ginbench_nccl_offer(Session *session, Offer *offer) {
	ncclCommProperties_t properties = NCCL_COMM_PROPERTIES_INITIALIZER;
	NCCL(ncclCommQueryProperties, session->comm, &properties);
	const int team_size = ncclTeamLsa(session->comm).nRanks;
	if (team_size < 1) FAIL("NCCL gave no LSA team; NCCL_DEBUG=INFO says why");
	const u64 connections = properties.ginType != NCCL_GIN_TYPE_NONE ? BETWEEN_ALL : properties.railedGinType != NCCL_GIN_TYPE_NONE ? ON_RAILS : WITHOUT_GIN;
	*offer = {properties.deviceApiSupport, connections, (u64)team_size};
	return NULL;
}

// ginbench_nccl_connect is collective. The windows come last: NCCL gives earlier ones their GIN handles only
// if the first try at a device communicator succeeds.
const char *ginbench_nccl_connect(Session *session, const Resources *resources, Connection *connection) {
	if (const char *failure = resources->connections == WITHOUT_GIN ? NULL : create_device_comm(session, *resources)) return failure;
	if (const char *failure = register_windows(session, *resources)) return failure;
	NcclHandles &handles = session->handles;
	const u64 backend = session->backend = handles.comm.ginNetDeviceTypes[0];
	handles.count_mask = backend == EFA_GDA ? 0x7fffffff : ~0ull; // the NIC's counters wrap at 2^31
	int kilohertz;
	CUDA(cudaDeviceGetAttribute, &kilohertz, cudaDevAttrClockRate, session->device);
	handles.flush_cycles = resources->timeout_ns ? (resources->timeout_ns / 1000000 + 1) * kilohertz : INT64_MAX;
	*connection = {resources->own_on_host ? session->host_memory.address : (u64)session->device_memory, backend,
	               handles.comm.ginStrongLegacySignals, handles.count_mask};
	return NULL;
}

const char *ginbench_nccl_peer_window(Session *session, int peer, void **window) {
	NCCL(ncclGetPeerDevicePointer, session->handles.window, 0, peer, window);
	if (!*window) FAIL("NCCL has not mapped the window of rank %d", peer);
	return NULL;
}

// ginbench_nccl_error tells of a failure in the network, or in NCCL's threads.
const char *ginbench_nccl_error(Session *session) {
	ncclResult_t found;
	NCCL(ncclCommGetAsyncError, session->comm, &found);
	if (found != ncclSuccess && found != ncclInProgress) FAIL("%s (%s)", ncclGetErrorString(found), ncclGetLastError(NULL));
	return NULL;
}

// ginbench_nccl_load loads one kernel, or without a key that of the collectives. Loaded on first use, a
// kernel could wait for one that is spinning.
const char *ginbench_nccl_load(Session *session, const KernelKey *key, int *most_threads) {
	if (!key) key = &COLLECTIVE_KEY;
	const void *function = find_kernel(session->backend, *key);
	if (!function)
		FAIL("no kernel for GIN type %llu, test %lld, op %llu, sharing %llu and flags %llu", session->backend, key->test, key->op, key->sharing, key->flags);
	cudaFuncAttributes attributes;
	CUDA(cudaFuncGetAttributes, &attributes, function);
	*most_threads = attributes.maxThreadsPerBlock;
	return NULL;
}

const char *ginbench_nccl_launch(Session *session, const KernelKey *key, Plan *plan, int threads, cudaStream_t stream) {
	NcclHandles handles = session->handles.for_lanes(*key, *plan);
	void *arguments[] = {plan, &handles};
	CUDA(cudaLaunchKernel, find_kernel(session->backend, *key), plan->lanes, threads, arguments, 0, stream);
	return NULL;
}

// The launch is cooperative, because the blocks wait for each other.
const char *ginbench_nccl_collective(Session *session, Round *round, int threads, cudaStream_t stream) {
	NcclHandles handles = session->handles.for_kernel(COLLECTIVE_KEY, round->abort);
	void *arguments[] = {round, &handles};
	CUDA(cudaLaunchCooperativeKernel, find_kernel(session->backend, COLLECTIVE_KEY), round->blocks, threads, arguments, 0, stream);
	return NULL;
}

const char *ginbench_nccl_moe(Session *session, moe::Launch *launch, int threads, cudaStream_t stream) {
	NcclHandles handles = session->handles.for_kernel(MOE_KEY, launch->abort);
	void *arguments[] = {launch, &handles};
	CUDA(cudaLaunchCooperativeKernel, find_kernel(session->backend, MOE_KEY), launch->blocks, threads, arguments, 0, stream);
	return NULL;
}

// ginbench_nccl_close is collective unless it aborts.
void ginbench_nccl_close(Session *session, int abort) {
	if (abort) {
		if (session->comm) ncclCommAbort(session->comm);
	} else {
		if (session->has_device_comm) ncclDevCommDestroy(session->comm, &session->handles.comm);
		for (ncclWindow_t window : session->windows)
			if (window) ncclCommWindowDeregister(session->comm, window);
		if (session->comm) ncclCommDestroy(session->comm);
	}
	if (session->device_memory) ncclMemFree(session->device_memory);
	session->host_memory.free();
	delete session;
}
}
