// The kernel that ginbench embeds as PTX for dispatch and combine.
#include "moe.cuh"

extern "C" __global__ void __launch_bounds__(512, 1) dispatch_and_combine(const __grid_constant__ moe::Launch launch) { moe::execute(launch, moe::NoLink{}); }
