// The kernels that ginbench embeds as PTX for the collectives.
#include "executor.cuh"

#ifndef KERNEL_OF
#define KERNEL_OF(name, Argument, argument) \
	extern "C" __global__ void __launch_bounds__(512, 1) name(const __grid_constant__ Argument argument)
#endif

KERNEL_OF(collective, Round, round) { execute(round, MappedLink{}); }

KERNEL_OF(touch_buffer, Touch, buffer) {
	const Share share{(u64)block_index() * thread_count() + thread_index(), buffer.blocks * thread_count()};
	touch(buffer.address, buffer.bytes, buffer.element_bytes, buffer.rewrites, share);
}
