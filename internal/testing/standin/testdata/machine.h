// Executes PTX as package ptx has translated it; INSTRUCTIONS comes from there. A grid's threads take turns on one CPU
// thread, each until it waits, as independent thread scheduling allows. This shows no ordering of memory, and no time.
#pragma once
#include <array>
#include <cmath>
#include <deque>
#include <string>
#include <utility>

#include "device/portable.cuh"

namespace machine {

using u8 = uint8_t; using u16 = uint16_t; using u32 = uint32_t;
using s8 = int8_t; using s16 = int16_t; using s32 = int32_t; using s64 = int64_t;
using b8 = u8; using b16 = u16; using b32 = u32; using b64 = u64;
using f16 = _Float16; using f32 = float; using f64 = double; using pred = bool;

struct Instruction {
	u32 form, line, guard, skip_if;
	struct { u64 reg, constant; } operands[5];
};

struct Kernel {
	char name[64];
	u64 start, registers, threads, argument_bytes;
};

enum SpecialRegister { ZERO, TID, NTID, CTAID };

// Memory is a range that the GPU has.
struct Memory {
	u64 address, bytes;
	char *at;
	bool has_atomics;
};

struct Fault {
	const char *why;
	unsigned line, block, thread;
};

struct Thread;

struct Barrier {
	size_t members = 0;
	std::vector<Thread *> waiting;
	bool all = true, deserted = false;
};

struct Block {
	std::vector<char> shared;
	Barrier barrier, warps[32];
};

struct Grid {
	const Instruction *code;
	std::vector<char> argument;
	std::vector<Memory> memories;
	std::deque<Thread *> ready;
	u64 pauses = 0;
};

template <class T> T load(T *word) {
	T value;
	return __atomic_load(word, &value, __ATOMIC_ACQUIRE), value;
}
template <class T> void store(T *word, T value) { __atomic_store(word, &value, __ATOMIC_RELEASE); }
template <class T> T add(T *word, T amount) { return __atomic_fetch_add(word, amount, __ATOMIC_SEQ_CST); }

// Only doubles keep the payload of a NaN.
inline f64 rounded(f64 value) { return value; }
inline f32 rounded(f32 value) { return value == value ? value : std::bit_cast<f32>(0x7fffffff); }
inline f16 rounded(f16 value) { return value == value ? value : std::bit_cast<f16>((u16)0x7fff); }

template <class T> T insert_bits(T field, T into, unsigned position, unsigned length) {
	const u64 mask = length < 64 ? (1ull << length) - 1 : ~0ull;
	return position < 64 ? (into & ~(mask << position)) | (field & mask) << position : into;
}

inline u32 permute(u64 bytes, u32 selectors) {
	u32 result = 0;
	for (int i = 0; i < 4; i++, selectors >>= 4) {
		const s8 byte = bytes >> 8 * (selectors & 7);
		result |= (u32)(u8)(selectors & 8 ? byte >> 7 : byte) << 8 * i;
	}
	return result;
}

#define INLINE __attribute__((always_inline))

struct Thread {
	Grid &grid;
	Block &block;
	u64 *const registers;
	const Instruction *next, *now = nullptr, *back = nullptr;
	bool waits = false; // it has looked at a clock or polled since its turn began
	alignas(8) std::array<char, 128> parameters;

	[[noreturn]] void fail(const char *why) const { throw Fault{why, now->line, (unsigned)registers[CTAID], (unsigned)registers[TID]}; }

	template <class T> INLINE T get(int operand) const {
		const u64 bits = registers[now->operands[operand].reg] + now->operands[operand].constant;
		if constexpr (std::is_integral_v<T>) return (T)bits;
		else return std::bit_cast<T>((std::conditional_t<sizeof(T) == 2, u16, std::conditional_t<sizeof(T) == 4, u32, u64>>)bits);
	}

	// An integer is extended by its own sign, as a load or a conversion does into a wider register.
	template <class T> INLINE void set(int operand, T value) {
		u64 bits = 0;
		if constexpr (std::is_integral_v<T>) bits = value;
		else memcpy(&bits, &value, sizeof value);
		registers[now->operands[operand].reg] = bits;
	}

	template <class T> T divisor(T value) const { return value ? value : (fail("division by zero"), value); }

	char *reach(u64 address, u64 bytes, bool atomic) const {
		if (address & (bytes - 1)) fail("misaligned address");
		for (const Memory &m : grid.memories)
			if (address - m.address < m.bytes && address - m.address + bytes <= m.bytes) {
				if (atomic && !m.has_atomics) fail("an atomic in memory that has none");
				return m.at + (address - m.address);
			}
		fail("illegal address");
	}

	template <class T> INLINE T *global(int operand, int count = 1, bool atomic = false) const { return (T *)reach(get<u64>(operand), count * sizeof(T), atomic); }

	template <class T> T *within(auto &space, int operand) const {
		const u64 address = get<u64>(operand);
		if (address % sizeof(T) || address >= space.size() || address + sizeof(T) > space.size()) fail("illegal address of a parameter or of shared memory");
		asm volatile("" ::: "memory"); // what was stored there may have had another type
		return (T *)&space[address];
	}

	// jump says whether the thread may be spinning.
	INLINE bool jump() { return next = grid.code + get<u64>(0), waits && next <= now; }

	void pause() {
		waits = false, grid.ready.push_back(this);
		if (++grid.pauses > 128 + 4 * grid.ready.size()) grid.pauses = 0, sched_yield();
	}

	// Every member must come to the same instruction. They go on in the reverse order, so that none is always first.
	void meet(Barrier &b, bool known, bool vote = true) {
		if (!known) fail("unknown barrier or mask");
		if (b.deserted) fail("divergence: a thread has ended without this barrier");
		if (!b.waiting.empty() && b.waiting[0]->now != now) fail("divergence: a thread waits at another barrier");
		b.waiting.push_back(this), b.all &= vote;
		if (b.waiting.size() < b.members) return;
		for (; !b.waiting.empty(); b.waiting.pop_back()) {
			if (&b == &block.barrier) b.waiting.back()->set(0, b.all);
			grid.ready.push_back(b.waiting.back());
		}
		b.all = true;
	}

	void leave() {
		for (Barrier *b : {&block.barrier, &block.warps[registers[TID] / 32]}) {
			if (!b->waiting.empty()) b->waiting[0]->fail("divergence: a thread has ended without this barrier");
			b->deserted = true;
		}
	}

	void take_turn() {
#define A get<T>(1)
#define B get<T>(2)
#define C get<T>(3)
#define WIDTH u32(8 * sizeof(T))
		for (;;) {
			now = next++;
			if ((registers[now->guard] != 0) != now->skip_if) switch (now->form) { INSTRUCTIONS }
		}
#undef A
#undef B
#undef C
	}
};

// run returns when every thread has ended, or throws a Fault. Registers and shared memory start as rubbish.
inline void run(Grid grid, const Kernel &kernel, u64 shared_bytes, unsigned block_count, unsigned block_threads) {
	static std::vector<u64> &registers = *new std::vector<u64>; // which is kept, since page faults would take most of the time
	const u64 count = block_count * block_threads;
	registers.assign(count * kernel.registers, 0xa5a5a5a5a5a5a5a5);
	std::vector<Block> blocks(block_count);
	std::deque<Thread> threads;
	for (u64 i = 0; i < count; i++) {
		u64 *own = &registers[i * kernel.registers];
		own[ZERO] = 0, own[TID] = i % block_threads, own[NTID] = block_threads, own[CTAID] = i / block_threads;
		Block &block = blocks[own[CTAID]];
		block.shared.resize(shared_bytes, 0xa5), block.barrier.members++, block.warps[own[TID] / 32].members++;
		grid.ready.push_back(&threads.emplace_back(Thread{grid, block, own, grid.code + kernel.start}));
	}
	for (; !grid.ready.empty(); grid.ready.pop_front()) grid.ready.front()->take_turn();
	for (Block &block : blocks)
		if (!block.barrier.waiting.empty()) block.barrier.waiting[0]->fail("divergence: a thread waits at its warp's barrier instead");
}

}
