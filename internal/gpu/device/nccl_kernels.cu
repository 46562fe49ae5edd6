// One part of libginbench_nccl.so: the kernels for the back end BACKEND, one of ncclGinType_t, and the
// sharing mode SHARING. With every back end inlined in it, a kernel would run out of registers.
//
// gdaki has a part for each sharing mode. The others have only that for GPU, which is always safe.
#define NCCL_GIN_PROXY_ENABLE (BACKEND == 2)
#define NCCL_GIN_GDAKI_ENABLE (BACKEND == 3)
#define NCCL_GIN_GPI_ENABLE (BACKEND == 4)
#define NCCL_GIN_EFA_GDA_ENABLE (BACKEND == 5)

#include "kernels.cuh"
#include "nccl_lane.cuh"
#include "nccl_link.cuh"
#include "nccl_moe.cuh"
#include "nccl_table.h"

namespace {

// The higher bound holds signal ping-pong to 64 registers.
template <int backend, int test, int op, int sharing, int flags>
__global__ void __launch_bounds__(test == PINGPONG && op == SIGNAL ? 1024 : most_threads(test, flags), 1)
	kernel(const __grid_constant__ Plan plan, const __grid_constant__ NcclHandles handles) {
	const Lane lane(plan, false);
	if constexpr (test == BARE) bare_pingpong(lane, handles.comm);
	else run<test, op, flags>(lane, NcclLane<sharing>(lane, handles));
}

// With more threads, each would have too few registers.
template <int backend>
__global__ void __launch_bounds__(256, 1) collective(const __grid_constant__ Round round, const __grid_constant__ NcclHandles handles) {
	execute(round, NcclLink{handles});
}

template <int backend>
__global__ void __launch_bounds__(256, 1) dispatch_and_combine(const __grid_constant__ moe::Launch launch, const __grid_constant__ NcclHandles handles) {
	moe::execute(launch, moe::GinLink{handles});
}

// A signal's strength is only a bit that NCCL passes on, so NcclLane takes it at run time. Ping-pong of plain puts is always ORDERED.
template <int test, int op, int sharing, int flags> void add() {
	if constexpr (!(flags & STRONG) && !(flags & AGGREGATE && sharing == THREAD) && (test != PINGPONG || op != PUT || flags & (ORDERED | SEVERAL)))
		kernel_table().push_back({BACKEND, {test, op, sharing, flags}, (const void *)kernel<BACKEND, test, op, sharing, flags>});
}

#define ADD(test, op, sharing, flags) add<test, op, sharing, flags>();

template <int sharing> bool add_all() {
#ifdef FEW_KERNELS // those with the fewest registers to spare, for a quick check
	ADD(PINGPONG, SIGNAL, sharing, 2) EACH_ONE_WAY_OP(ADD, BW, sharing, 2, 6)
#else
	EACH_PINGPONG(ADD, sharing) EACH_SEVERAL(ADD, sharing) EACH_PING(ADD, sharing) EACH_BW(ADD, sharing) EACH_AGGREGATED_BW(ADD, sharing)
	if constexpr (sharing == GPU) {
		ADD(BARE, SIGNAL, GPU, 0) ADD(PREPARE, SIGNAL, GPU, 0) ADD(VERIFY, SIGNAL, GPU, 0)
		kernel_table().push_back({BACKEND, COLLECTIVE_KEY, (const void *)collective<BACKEND>});
		kernel_table().push_back({BACKEND, MOE_KEY, (const void *)dispatch_and_combine<BACKEND>});
	}
#endif
	return true;
}

const bool added = add_all<SHARING>();

} // namespace
