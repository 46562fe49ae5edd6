// The queue code of NCCL's GDAKI back end is DOCA's. It compiles as it is installed, once its lines of PTX have a
// meaning on the CPU. Each header is included between the definitions that it needs.
#pragma once
#include <assert.h>

#include <nccl_device/utility.h>
#include <nccl_device/gin/gdaki/doca_gpunetio/common/doca_gpunetio_verbs_def.h>

#define __packed__ // g++ binds no reference to a packed member
#include <nccl_device/gin/gdaki/doca_gpunetio/common/doca_gpunetio_verbs_dev.h>
#undef __packed__

// Every loop that spins in there must give up the CPU.
template <class Word> Word atomicCAS(Word *word, Word expected, Word value) {
	if (!__atomic_compare_exchange_n(word, &expected, value, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) relax();
	return expected;
}
template <class Word> Word poll_word(Word *word) { return relax(), __atomic_load_n(word, __ATOMIC_ACQUIRE); }
template <int> uint64_t poll_index(uint64_t *word) { return poll_word(word); }
template <int> void fence_of_scope() { fence(); }
#define atomicCAS_block atomicCAS
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) { return ((u64)high << 32 | low) >> shift % 32; }

#define asm
#define volatile(...)
#include <nccl_device/gin/gdaki/doca_gpunetio/device/doca_gpunetio_dev_verbs_common.cuh>
#define doca_gpu_dev_verbs_bswap32 __builtin_bswap32
#define doca_gpu_dev_verbs_bswap64 __builtin_bswap64
#define doca_gpu_dev_verbs_fence_acquire fence_of_scope
#define doca_gpu_dev_verbs_fence_release fence_of_scope
#define doca_gpu_dev_verbs_load_relaxed poll_index
#define doca_gpu_dev_verbs_load_relaxed_sys_global poll_word
#define doca_gpu_dev_verbs_store_relaxed_mmio(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)

#define __CUDA_ARCH__ 900 // completions are polled as on Hopper and later
#include <nccl_device/gin/gdaki/doca_gpunetio/device/doca_gpunetio_dev_verbs_cq.cuh>
#undef __CUDA_ARCH__

// The next header has two lines of PTX. Each is told by which of these names its function's own variables hide.
constexpr struct Unused {} ptr, val, dbrec_val, prod_index;
inline void ptx(uint64_t *segment, uint64_t *words, Unused, Unused) { memcpy(segment, words, 16); }
inline void ptx(Unused, Unused, __be32 &record, uint32_t index) { record = __builtin_bswap32(index & 0xffff); }
#undef volatile
#define volatile(...) ptx(ptr, val, dbrec_val, prod_index)
#include <nccl_device/gin/gdaki/doca_gpunetio/device/doca_gpunetio_dev_verbs_qp.cuh>
#undef volatile
#undef asm
