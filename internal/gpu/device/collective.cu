// The kernels that ginbench embeds as PTX for the collectives.
#include "executor.cuh"

extern "C" __global__ void __launch_bounds__(512, 1) collective(const __grid_constant__ Round round) { execute(round, MappedLink{}); }

extern "C" __global__ void __launch_bounds__(512, 1) touch_buffer(const __grid_constant__ Touch buffer) {
	const Share share{(u64)block_index() * thread_count() + thread_index(), buffer.blocks * thread_count()};
	touch(buffer.address, buffer.bytes, buffer.element_bytes, buffer.rewrites, share);
}
