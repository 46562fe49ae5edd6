package gpu

import "unsafe"

// MoEKernel is MOE_KEY of device/nccl_table.h.
var MoEKernel = KernelKey{Test: 1<<64 - 2, Sharing: 2}

// LaunchMoE starts the kernel of dispatch and combine.
func (n *GIN) LaunchMoE(launch unsafe.Pointer, threads int) error {
	return n.context.Do(func() error { return errorOf(n.moe(n.handle, launch, int32(threads), n.context.Stream())) })
}
