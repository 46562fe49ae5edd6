// libginbench_nccl.so: the kernels on NCCL's GIN, behind a flat C interface. NCCL's device structures
// change between releases, so they stay in here, and the library runs only with the NCCL it was built on.
//
// Functions that can fail return the reason, which lasts until the thread's next call, or NULL.
#include <stdio.h>
#include <string.h>

#include "kernels.cuh"
#include "nccl_link.cuh"

static_assert(NCCL_VERSION_CODE >= NCCL_VERSION(2, 30, 7), "strong and weak signals need NCCL 2.30.7");

template <int test, int sharing, int flags>
__global__ void __launch_bounds__(test == BW || test >= PREPARE ? 1024 : 32) kernel(const __grid_constant__ Plan plan, const __grid_constant__ NcclHandles handles) {
	const Lane lane(plan);
	run<test, flags>(lane, Nccl<sharing>(lane, handles));
}

#define ROW(test, sharing, flags) {test, sharing, flags, (const void *)kernel<test, sharing, flags>},
static const struct {
	int test, sharing, flags;
	const void *function;
} kernels[] = {EACH_KERNEL(ROW, THREAD) EACH_KERNEL(ROW, CTA) EACH_KERNEL(ROW, GPU) ROW(PREPARE, GPU, 0) ROW(VERIFY, GPU, 0)};

__global__ void __launch_bounds__(512, 1) collective(const __grid_constant__ Round round, const __grid_constant__ NcclHandles handles) {
	execute(round, NcclLink{handles});
}

struct Session {
	ncclComm_t comm;
	void *memory;
	NcclHandles handles;
	bool has_device_comm;
};

static thread_local char reason[512];
#define FAIL(...) return snprintf(reason, sizeof reason, __VA_ARGS__), reason
#define NCCL(function, ...) \
	if (ncclResult_t result = function(__VA_ARGS__)) FAIL(#function ": %s (%s)", ncclGetErrorString(result), ncclGetLastError(NULL))
#define CUDA(function, ...) \
	if (cudaError_t result = function(__VA_ARGS__)) FAIL(#function ": %s", cudaGetErrorString(result))

extern "C" {

// ginbench_nccl_check gives NCCL's version. argument_bytes guards against a library from another ginbench.
const char *ginbench_nccl_check(u64 argument_bytes, int *version) {
	if (argument_bytes != sizeof(Plan) && argument_bytes != sizeof(Round)) FAIL("it belongs to another version of ginbench; run make again");
	NCCL(ncclGetVersion, version);
	if (*version != NCCL_VERSION_CODE)
		FAIL("it was built with NCCL %d.%d.%d, but NCCL %d.%d.%d was loaded; run make again with this one", NCCL_MAJOR, NCCL_MINOR,
		     NCCL_PATCH, *version / 10000, *version / 100 % 100, *version % 100);
	return NULL;
}

const char *ginbench_nccl_id(char id[NCCL_UNIQUE_ID_BYTES]) {
	NCCL(ncclGetUniqueId, (ncclUniqueId *)id);
	return NULL;
}

// ginbench_nccl_join is collective, and gives the kind of GIN: one of ncclGinType_t.
const char *ginbench_nccl_join(const char *id, int rank, int ranks, int device, Session **opened, int *backend) {
	Session *session = *opened = new Session{};
	ncclUniqueId unique;
	memcpy(&unique, id, sizeof unique);
	CUDA(cudaSetDevice, device);
	NCCL(ncclCommInitRank, &session->comm, ranks, unique, rank);
	ncclCommProperties_t properties = NCCL_COMM_PROPERTIES_INITIALIZER;
	NCCL(ncclCommQueryProperties, session->comm, &properties);
	if (!properties.deviceApiSupport) FAIL("NCCL has no device API on this communicator; NCCL_DEBUG=INFO says why");
	if ((*backend = properties.ginType) == NCCL_GIN_TYPE_NONE)
		FAIL("NCCL has no GIN between these GPUs: it needs a network card with GPUDirect RDMA; NCCL_DEBUG=INFO says more");
	return NULL;
}

// ginbench_nccl_connect is collective, and gives the window's address. A strict window keeps the order
// of writes on the bus, at a cost in bandwidth.
const char *ginbench_nccl_connect(Session *session, u64 bytes, int contexts, int signals, int depth, int strict, u64 *window) {
	NCCL(ncclMemAlloc, &session->memory, bytes);
	NCCL(ncclCommWindowRegister, session->comm, session->memory, bytes, &session->handles.window,
	     NCCL_WIN_COLL_SYMMETRIC | (strict ? NCCL_WIN_STRICT_ORDERING : 0));
	ncclDevCommRequirements_t wanted = NCCL_DEV_COMM_REQUIREMENTS_INITIALIZER;
	wanted.ginConnectionType = NCCL_GIN_CONNECTION_FULL;
	wanted.ginContextCount = contexts;
	wanted.ginExclusiveContexts = true; // or the depth, and sharing within less than the GPU, would not be ours to choose
	wanted.ginSignalCount = signals;
	wanted.ginCounterCount = 1;
	wanted.ginQueueDepth = depth;
	wanted.ginVaSignalsRequired = false;
	NCCL(ncclDevCommCreate, session->comm, &wanted, &session->handles.comm);
	session->has_device_comm = true;
	if ((int)session->handles.comm.ginContextCount < contexts)
		FAIL("NCCL gave %d contexts of the %d asked for", (int)session->handles.comm.ginContextCount, contexts);
	// A kernel that is loaded on first use could wait for one that is spinning.
	cudaFuncAttributes attributes;
	for (auto &row : kernels) CUDA(cudaFuncGetAttributes, &attributes, row.function);
	CUDA(cudaFuncGetAttributes, &attributes, (const void *)collective);
	*window = (u64)session->memory;
	return NULL;
}

const char *ginbench_nccl_launch(Session *session, int test, int sharing, int flags, Plan *plan, int threads, cudaStream_t stream) {
	NcclHandles handles = session->handles;
	handles.comm.abortFlag = (uint32_t *)plan->abort; // which NCCL's flush polls
	void *arguments[] = {plan, &handles};
	for (auto &row : kernels) {
		if (row.test != test || row.sharing != sharing || row.flags != flags) continue;
		CUDA(cudaLaunchKernel, row.function, plan->lanes, threads, arguments, 0, stream);
		return NULL;
	}
	FAIL("no kernel for test %d, sharing %d and flags %d", test, sharing, flags);
}

// The launch is cooperative, because the blocks wait for each other.
const char *ginbench_nccl_collective(Session *session, Round *round, int threads, cudaStream_t stream) {
	NcclHandles handles = session->handles;
	handles.comm.abortFlag = (uint32_t *)round->abort;
	void *arguments[] = {round, &handles};
	CUDA(cudaLaunchCooperativeKernel, (const void *)collective, round->blocks, threads, arguments, 0, stream);
	return NULL;
}

// ginbench_nccl_close is collective unless it aborts.
void ginbench_nccl_close(Session *session, int abort) {
	if (abort) {
		if (session->comm) ncclCommAbort(session->comm);
	} else {
		if (session->has_device_comm) ncclDevCommDestroy(session->comm, &session->handles.comm);
		if (session->handles.window) ncclCommWindowDeregister(session->comm, session->handles.window);
		if (session->comm) ncclCommDestroy(session->comm);
	}
	if (session->memory) ncclMemFree(session->memory);
	delete session;
}
}
