// All that the kernels ask of a GPU. The tests supply the same names on CPU threads.
#pragma once
#include "plan.h"

// BlockState is what a block's threads share.
struct BlockState {
	u64 claimed, completed;       // the proxy's credits
	u64 wrong_bytes, first_wrong; // verification
	u64 start_cycles, start_ns;
};

#ifdef GINBENCH_ON_CPU
#include "on_cpu.h"
#else
#define DEVICE __device__ __forceinline__
#define CALLED __device__ __noinline__

constexpr unsigned POLLS_PER_LOOK = 1024; // at the deadline and the abort word

DEVICE unsigned thread_index() { return threadIdx.x; }
DEVICE unsigned thread_count() { return blockDim.x; }
DEVICE unsigned block_index() { return blockIdx.x; }
DEVICE bool block_and(bool value) { return __syncthreads_and(value); }

DEVICE BlockState &block_state() {
	__shared__ BlockState state;
	return state;
}

DEVICE u64 block_add(u64 *word, u64 amount) { return atomicAdd(word, amount); }
DEVICE void block_min(u64 *word, u64 value) { atomicMin(word, value); }
DEVICE u64 high_product(u64 a, u64 b) { return __umul64hi(a, b); }
DEVICE u64 cycles() { return clock64(); }
DEVICE void relax() {}
DEVICE void fence() { __threadfence_system(); }

DEVICE u64 nanoseconds() {
	u64 now;
	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
	return now;
}

// The peer may be another GPU or a CPU, so the scope is always the system.
#define LOAD(name, order) \
	DEVICE u64 name(const u64 *word) { \
		u64 value; \
		asm volatile("ld." order ".sys.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory"); \
		return value; \
	}
#define WRITE(name, Word, instruction, Register, constraint) \
	DEVICE void name(Word *word, Word value) { \
		asm volatile(instruction " [%0], %1;" : : "l"(word), constraint((Register)value) : "memory"); \
	}
LOAD(load_relaxed, "relaxed")
LOAD(load_acquire, "acquire")
WRITE(store_relaxed, u64, "st.relaxed.sys.u64", u64, "l")
WRITE(store_release, u64, "st.release.sys.u64", u64, "l")
WRITE(store_relaxed, uint32_t, "st.relaxed.sys.u32", uint32_t, "r")
WRITE(store_release, uint32_t, "st.release.sys.u32", uint32_t, "r")
WRITE(store_relaxed, uint8_t, "st.relaxed.sys.u8", uint32_t, "r")
WRITE(store_release, uint8_t, "st.release.sys.u8", uint32_t, "r")
WRITE(add_relaxed, u64, "red.relaxed.sys.add.u64", u64, "l")
WRITE(add_release, u64, "red.release.sys.add.u64", u64, "l")

// One fence and any number of these make as many releases.
DEVICE void store_after_fence(u64 *word, u64 value) { store_relaxed(word, value); }

DEVICE float from_half(uint16_t bits) {
	float value;
	asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
	return value;
}

DEVICE uint16_t to_half(float value) {
	uint16_t bits;
	asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
	return bits;
}

// Payloads move by volatile accesses, so that neither the compiler nor a cache can skip a repeat.
struct Chunk {
	u64 low, high;
};

DEVICE Chunk load_chunk(const void *from) {
	Chunk chunk;
	asm volatile("ld.volatile.v2.u64 {%0, %1}, [%2];" : "=l"(chunk.low), "=l"(chunk.high) : "l"(from) : "memory");
	return chunk;
}

DEVICE void store_chunk(void *to, Chunk chunk) {
	asm volatile("st.volatile.v2.u64 [%0], {%1, %2};" : : "l"(to), "l"(chunk.low), "l"(chunk.high) : "memory");
}
#endif
