// A libnccl.so.2 for tests, declared by the real nccl.h. Its messages are files under TMPDIR.
//
// STAND_IN_FAULT is "corrupt", "mute", "stuck" or "background". All but the first afflict rank 1. With "slow-start",
// the first communicator of every rank takes 6 s.
// STAND_IN_NCCL is the version code to give. With STAND_IN_TRACE, rank 0 tells of some calls.
// Sending from memory that is being received into is refused, unless STAND_IN_RACES is set.
#include <math.h>
#include <nccl.h>
#include <stdio.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <string>
#include <utility>

#define GINBENCH_ON_CPU
#include "device/arithmetic.cuh"
#include "stand_in.h"

struct ncclComm {
	std::string folder;
	int rank, ranks;
	std::map<int, u64> sent, received;
	std::atomic<bool> aborted;
	int registrations;

	std::string path(int from, int to, u64 number) { return folder + "/" + std::to_string(from) + "-" + std::to_string(to) + "-" + std::to_string(number); }

	void send(u64 from, u64 bytes, int peer) {
		const std::string name = path(rank, peer, sent[peer]++);
		std::ofstream(name + "~").write((char *)from, bytes);
		if (!(fault("mute") && rank == 1)) rename((name + "~").c_str(), name.c_str());
	}

	void receive(u64 to, u64 bytes, int peer) {
		const std::string name = path(peer, rank, received[peer]++);
		while (access(name.c_str(), F_OK) && !aborted) relax();
		std::ifstream file(name);
		if (!aborted && (!file.read((char *)to, bytes) || file.get() != EOF)) __builtin_trap(); // the two ends disagree on the size
		if (fault("corrupt") && bytes > 100) ((char *)to)[100] ^= 1;
		unlink(name.c_str());
	}
};

template <class... Values> static void trace(ncclComm_t comm, const char *format, Values... values) {
	if (comm->rank == 0 && getenv("STAND_IN_TRACE")) fprintf(stderr, format, values...);
}

static const u64 sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
static_assert(ncclBfloat16 == +AS_BFLOAT16 && ncclHalf == +AS_HALF && ncclUint32 == +AS_UINT32 && ncclMax == +BY_MAX && ncclAvg == +BY_AVG);

// An 8-bit float, by a search for the nearest.
template <int fraction_bits, int bias, int largest> struct Float8 : Plain<uint8_t, float> {
	static float read(uint8_t bits) {
		const int exponent = (bits & 0x7f) >> fraction_bits, fraction = bits % (1 << fraction_bits);
		return (bits & 0x80 ? -1 : 1) * ldexpf(fraction + (exponent ? 1 << fraction_bits : 0), std::max(exponent, 1) - bias - fraction_bits);
	}
	static uint8_t write(float number) {
		int bits = 0;
		while (bits < largest && (bits % 2 ? 2 * fabsf(number) >= read(bits) + read(bits + 1) : 2 * fabsf(number) > read(bits) + read(bits + 1))) bits++;
		return bits | (number < 0) << 7;
	}
};

template <class Visit> static Chunk in_any_format(ncclDataType_t type, Visit visit) {
	return type == ncclFloat8e4m3 ? visit(Float8<3, 7, 0x7e>{}) : type == ncclFloat8e5m2 ? visit(Float8<2, 15, 0x7b>{}) : in_format(type, visit);
}

static Chunk combine(ncclDataType_t type, unsigned op, Chunk a, Chunk b) {
	if (type < ncclFloat8e4m3) return reduce_chunks(type, op, a, b);
	return in_any_format(type, [&](auto format) {
		return each_element<decltype(format)>(a, b, [&](auto x, auto y) { return op == BY_PROD ? x * y : op == BY_MAX ? std::max(x, y) : op == BY_MIN ? std::min(x, y) : x + y; });
	});
}

// The scalar of each PreMulSum that exists, in every element.
static std::map<int, Chunk> scalars;

// sender gives what sends a rank's terms. The op may be destroyed before the stream comes to that.
static auto sender(ncclComm_t comm, ncclDataType_t type, ncclRedOp_t op) {
	const Chunk scalar = op >= ncclNumOps ? scalars.at(op) : Chunk{};
	return [=](u64 from, u64 bytes, int peer) {
		std::vector<Chunk> terms(bytes / 16 + 1);
		memcpy(terms.data(), (void *)from, bytes);
		for (Chunk &term : terms)
			if (op >= ncclNumOps) term = combine(type, BY_PROD, term, scalar);
		comm->send((u64)terms.data(), bytes, peer);
	};
}

// Like NCCL, this scales each term of a floating average, and divides the sum of integers.
static void receive_reduced(ncclComm_t comm, u64 to, u64 bytes, ncclDataType_t type, ncclRedOp_t op) {
	std::vector<Chunk> result(bytes / 16 + 1), term(result.size());
	const bool scales = op == ncclAvg && type >= ncclHalf;
	const Chunk reciprocal = in_any_format(type, [&](auto format) {
		return each_element<decltype(format)>({}, {}, [&](auto zero, auto) { return (decltype(zero))(1.0 / comm->ranks); });
	});
	for (int peer = 0; peer < comm->ranks; peer++) {
		comm->receive((u64)term.data(), bytes, peer);
		for (size_t i = 0; i < term.size(); i++) {
			if (scales) term[i] = combine(type, BY_PROD, term[i], reciprocal);
			result[i] = peer ? combine(type, op, result[i], term[i]) : term[i];
		}
	}
	for (Chunk &sums : result)
		if (op == ncclAvg && !scales) sums = divide_chunk(type, sums, comm->ranks);
	memcpy((void *)to, result.data(), bytes);
}

struct Message {
	ncclComm_t comm;
	u64 address, bytes;
	int peer;
};

static bool may_race(ncclComm_t comm) { return trace(comm, "stand-in: %s\n", "a race"), getenv("STAND_IN_RACES"); }

static thread_local int depth;
static thread_local std::vector<Message> sends, receives;
static thread_local void *accumulator; // of the group's last reduce_scatter

static ncclResult_t list(std::vector<Message> &messages, Message message) {
	if (!depth || message.peer < 0 || message.peer >= message.comm->ranks || !reach(message.address, message.bytes)) return ncclInvalidArgument;
	return messages.push_back(message), ncclSuccess;
}

template <class Work> static ncclResult_t post(ncclComm_t comm, const void *input, u64 input_bytes, void *output, u64 output_bytes, Work work) {
	u64 from = (u64)input, to = (u64)output;
	if (!reach(from, input_bytes) || !reach(to, output_bytes)) return ncclInvalidArgument;
	static int calls;
	if (fault("stuck") && comm->rank == 1 && ++calls > 2) sleep(1000); // after those of the start
	return enqueue([=] { work(from, to); }), ncclSuccess;
}

ncclResult_t ncclGetVersion(int *version) { return *version = getenv("STAND_IN_NCCL") ? atoi(getenv("STAND_IN_NCCL")) : NCCL_VERSION_CODE, ncclSuccess; }
const char *ncclGetErrorString(ncclResult_t) { return "refused by the stand-in"; }
ncclResult_t ncclCommDestroy(ncclComm_t comm) { return comm->registrations || !scalars.empty() ? ncclInvalidUsage : (delete comm, ncclSuccess); }
ncclResult_t ncclCommAbort(ncclComm_t comm) { return fputs("stand-in: aborted\n", stderr), comm->aborted = true, ncclSuccess; }
ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *found) { return *found = fault("background") && comm->rank == 1 ? ncclRemoteError : ncclSuccess, ncclSuccess; }

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
	memset(id, 0x5a, sizeof *id), snprintf(id->internal, sizeof *id - 1, "%s/XXXXXX", getenv("TMPDIR"));
	return mkdtemp(id->internal) ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank) {
	static int made;
	if (fault("slow-start") && !made++) for (int i = 0; i < 600; i++) usleep(10000);
	return id.internal[sizeof id - 1] == 0x5a && rank < ranks ? (*comm = new ncclComm{id.internal, rank, ranks}, ncclSuccess) : ncclInvalidArgument;
}

// Like NCCL, this takes the defaults for what lies beyond the caller's size.
ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank, ncclConfig_t *given) {
	ncclConfig_t config = NCCL_CONFIG_INITIALIZER, usual = NCCL_CONFIG_INITIALIZER;
	memcpy(&config, given, std::min(given->size, sizeof config));
	usual.size = config.size, usual.version = config.version, usual.nvlinkCentricSched = config.nvlinkCentricSched, usual.maxP2pPeers = config.maxP2pPeers;
	usual.CTAPolicy = config.CTAPolicy;
	if (config.version < NCCL_VERSION(2, 30, 0) || memcmp(&config, &usual, sizeof config) || ncclCommInitRank(comm, ranks, id, rank)) return ncclInvalidArgument;
	trace(*comm, "stand-in: nvlinkCentricSched %d, maxP2pPeers %d\n", config.nvlinkCentricSched, config.maxP2pPeers);
	if (config.CTAPolicy != NCCL_CONFIG_UNDEF_INT) trace(*comm, "stand-in: CTAPolicy %d\n", config.CTAPolicy);
	return ncclSuccess;
}

ncclResult_t ncclGroupStart() { return depth++, ncclSuccess; }

ncclResult_t ncclGroupEnd() {
	if (--depth) return ncclSuccess;
	accumulator = nullptr;
	const std::vector<Message> outgoing = std::move(sends), incoming = std::move(receives);
	for (auto &a : outgoing)
		for (auto &b : incoming)
			if (a.address < b.address + b.bytes && b.address < a.address + a.bytes && !may_race(a.comm)) return ncclInvalidUsage;
	enqueue([=] {
		for (auto &t : outgoing) t.comm->send(t.address, t.bytes, t.peer);
		for (auto &t : incoming) t.comm->receive(t.address, t.bytes, t.peer);
	});
	return ncclSuccess;
}

ncclResult_t ncclSend(const void *from, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t) { return list(sends, {comm, (u64)from, count * sizes[type], peer}); }
ncclResult_t ncclRecv(void *to, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t) { return list(receives, {comm, (u64)to, count * sizes[type], peer}); }

ncclResult_t ncclAllReduce(const void *input, void *output, size_t count, ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm, cudaStream_t) {
	const u64 bytes = count * sizes[type];
	return post(comm, input, bytes, output, bytes, [=, send = sender(comm, type, op)](u64 from, u64 to) {
		for (int peer = 0; peer < comm->ranks; peer++) send(from, bytes, peer);
		receive_reduced(comm, to, bytes, type, op);
	});
}

ncclResult_t ncclReduceScatter(const void *input, void *output, size_t count, ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm, cudaStream_t) {
	const u64 bytes = count * sizes[type];
	const bool races = depth && std::exchange(accumulator, output) == output; // as PAT would, which adds up in the output
	return post(comm, input, bytes * comm->ranks, output, bytes, [=, send = sender(comm, type, op)](u64 from, u64 to) {
		for (int peer = 0; peer < comm->ranks; peer++) send(from + peer * bytes, bytes, peer);
		receive_reduced(comm, to, bytes, type, op);
		if (races && bytes) *(char *)to ^= 1;
	});
}

ncclResult_t ncclReduce(const void *input, void *output, size_t count, ncclDataType_t type, ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t) {
	const u64 bytes = count * sizes[type];
	trace(comm, "stand-in: ncclReduce %s\n", input == output ? "in place" : "out of place");
	return post(comm, input, bytes, output, bytes, [=, send = sender(comm, type, op)](u64 from, u64 to) {
		send(from, bytes, root);
		if (comm->rank == root) receive_reduced(comm, to, bytes, type, op);
	});
}

ncclResult_t ncclAllGather(const void *input, void *output, size_t count, ncclDataType_t type, ncclComm_t comm, cudaStream_t) {
	const u64 bytes = count * sizes[type];
	return post(comm, input, bytes, output, bytes * comm->ranks, [=](u64 from, u64 to) {
		for (int peer = 0; peer < comm->ranks; peer++) comm->send(from, bytes, peer);
		for (int peer = 0; peer < comm->ranks; peer++) comm->receive(to + peer * bytes, bytes, peer);
	});
}

ncclResult_t ncclBroadcast(const void *input, void *output, size_t count, ncclDataType_t type, int root, ncclComm_t comm, cudaStream_t) {
	const u64 bytes = count * sizes[type];
	return post(comm, input, bytes, output, bytes, [=](u64 from, u64 to) {
		for (int peer = 0; comm->rank == root && peer < comm->ranks; peer++) comm->send(from, bytes, peer);
		comm->receive(to, bytes, root);
	});
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t *op, void *scalar, ncclDataType_t type, ncclScalarResidence_t residence, ncclComm_t) {
	*op = (ncclRedOp_t)(ncclNumOps + scalars.size());
	for (u64 at = 0; at < sizeof(Chunk); at += sizes[type]) memcpy((char *)&scalars[*op] + at, scalar, sizes[type]);
	return residence == ncclScalarHostImmediate ? ncclSuccess : ncclInvalidArgument;
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t) { return scalars.erase(op) ? ncclSuccess : ncclInvalidArgument; }

extern "C" int cuMemAlloc_v2(u64 *address, u64 bytes), cuMemFree_v2(u64 address);
static void *allocated;

ncclResult_t ncclMemAlloc(void **memory, size_t bytes) { return cuMemAlloc_v2((u64 *)memory, bytes) ? ncclUnhandledCudaError : (allocated = *memory, ncclSuccess); }
ncclResult_t ncclMemFree(void *memory) { return memory != allocated || cuMemFree_v2((u64)memory) ? ncclUnhandledCudaError : ncclSuccess; }

static ncclResult_t enrol(ncclComm_t comm, void *memory, size_t bytes, void **handle, const char *kind) {
	u64 address = (u64)memory;
	fprintf(stderr, "stand-in: rank %d has a %s registration\n", comm->rank, kind);
	return *handle = comm, comm->registrations++, memory == allocated && reach(address, bytes) ? ncclSuccess : ncclInvalidArgument;
}

ncclResult_t ncclCommRegister(const ncclComm_t comm, void *memory, size_t bytes, void **handle) { return enrol(comm, memory, bytes, handle, "local"); }
ncclResult_t ncclCommDeregister(const ncclComm_t comm, void *handle) { return comm->registrations--, handle == comm ? ncclSuccess : ncclInvalidArgument; }
ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t window) { return ncclCommDeregister(comm, window); }

ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void *memory, size_t bytes, ncclWindow_t *window, int flags) {
	return flags == NCCL_WIN_COLL_SYMMETRIC ? enrol(comm, memory, bytes, (void **)window, "symmetric") : ncclInvalidArgument;
}

ncclResult_t ncclAlltoAll(const void *input, void *output, size_t count, ncclDataType_t type, ncclComm_t comm, cudaStream_t) {
	const u64 bytes = count * sizes[type];
	if (bytes && input == output && !may_race(comm)) return ncclInvalidUsage;
	return post(comm, input, bytes * comm->ranks, output, bytes * comm->ranks, [=](u64 from, u64 to) {
		for (int peer = 0; peer < comm->ranks; peer++) comm->send(from + peer * bytes, bytes, peer);
		for (int peer = 0; peer < comm->ranks; peer++) comm->receive(to + peer * bytes, bytes, peer);
	});
}

ncclResult_t ncclGather(const void *input, void *output, size_t count, ncclDataType_t type, int root, ncclComm_t comm, cudaStream_t) {
	const u64 bytes = count * sizes[type];
	return post(comm, input, bytes, output, bytes * comm->ranks, [=](u64 from, u64 to) {
		comm->send(from, bytes, root);
		for (int peer = 0; comm->rank == root && peer < comm->ranks; peer++) comm->receive(to + peer * bytes, bytes, peer);
	});
}

ncclResult_t ncclScatter(const void *input, void *output, size_t count, ncclDataType_t type, int root, ncclComm_t comm, cudaStream_t) {
	const u64 bytes = count * sizes[type];
	return post(comm, input, bytes * comm->ranks, output, bytes, [=](u64 from, u64 to) {
		for (int peer = 0; comm->rank == root && peer < comm->ranks; peer++) comm->send(from + peer * bytes, bytes, peer);
		comm->receive(to, bytes, root);
	});
}
