// A libcuda.so.1 for tests, which executes the PTX that it is given. It enforces the rules
// that a real driver does and a CPU would forgive. It never ships, and its times mean nothing.
//
// STAND_IN_GPUS is the number of GPUs, and STAND_IN_BLOCKS that of their multiprocessors.
// STAND_IN_FAULT is "no-ipc", "pcie", "slow-compile", "fragmented", "corrupt", "mute" or "stray".
// STAND_IN_THREADS is the most threads in a block. Without it blocks are tiny, so that short messages take several.
// STAND_IN_EDIT is a script of sed for the PTX. With STAND_IN_TRACE it tells of each event, and with STAND_IN_LAUNCHES of each launch.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <sstream>
#include <string>

#define GINBENCH_ON_CPU
#include "machine.h"
#include "stand_in.h"
#include "stand_in_moe.h"

enum Result { OK, INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED, NO_DEVICE = 100, INVALID_DEVICE, INVALID_CONTEXT = 201, NO_PEER_ACCESS = 217,
	INVALID_PTX, INVALID_HANDLE = 400, NOT_FOUND = 500, NOT_READY = 600, ILLEGAL_ADDRESS = 700, ALREADY_REGISTERED = 712, NOT_REGISTERED };

constexpr u64 DEVICE_BYTES = 1ull << 30, TAG = 1ull << 62;

// A device address has TAG set, so that the host faults on it, and a kernel on a host address.
struct Range {
	u64 bytes;
	int fd;
	enum { ALLOCATED, PINNED, IMPORTED } kind;
	bool is_device_memory = kind == ALLOCATED;
};

static bool initialized;
static std::vector<int> visible;
static std::mutex lock;
static std::map<u64, Range> ranges; // by CPU address
static thread_local int current;    // the device, from 1
static int retained;

// The stream runs its work in order, on a thread of its own.
static std::atomic<u64> queued, finished;
static std::atomic<int> stream_error;

typedef std::vector<std::function<void()>> Graph;
static Graph *capturing;

void enqueue(std::function<void()> work) {
	if (capturing) return capturing->push_back(work);
	static struct Stream {
		std::mutex lock;
		std::condition_variable filled;
		std::deque<std::function<void()>> works;
	} &stream = *new Stream; // which outlives the process's destructors, as its thread does
	std::lock_guard<std::mutex> held(stream.lock);
	stream.works.push_back(work), stream.filled.notify_one();
	if (queued++) return;
	std::thread([] {
		unpin();
		for (;; finished++) {
			std::unique_lock<std::mutex> held(stream.lock);
			stream.filled.wait(held, [] { return !stream.works.empty(); });
			const auto next = stream.works.front();
			stream.works.pop_front(), held.unlock();
			next();
		}
	}).detach();
}

static unsigned multiprocessors() { return getenv("STAND_IN_BLOCKS") ? atoi(getenv("STAND_IN_BLOCKS")) : 1; }

// reach turns a device address into the CPU's, if it lies in memory that the GPU has.
bool reach(u64 &address, u64 bytes) {
	if (!(address & TAG)) return false;
	address &= ~TAG;
	auto after = ranges.upper_bound(address);
	return after != ranges.begin() && address + bytes <= std::prev(after)->first + std::prev(after)->second.bytes;
}

void take_for_device_memory(void *pinned) { ranges.at((u64)pinned).is_device_memory = true; }

static Result map(int fd, u64 bytes, u64 *address, decltype(Range::kind) kind) {
	void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED) return OUT_OF_MEMORY;
	ranges[(u64)memory] = {bytes, fd, kind};
	return *address = (u64)memory | TAG, OK;
}

static Result release(u64 address, decltype(Range::kind) kind) {
	auto range = ranges.find(address);
	if (range == ranges.end() || range->second.kind != kind) return INVALID_VALUE;
	if (queued != finished) return NOT_READY;
	if (kind != Range::PINNED) munmap((void *)address, range->second.bytes), close(range->second.fd);
	return ranges.erase(range), OK;
}

struct IpcHandle {
	u64 pid, fd, bytes, rest[5];
};

struct Event {
	std::atomic<u64> ns;
};

#define DRIVER if (!initialized) return NOT_INITIALIZED; std::lock_guard<std::mutex> held(lock)
#define CONTEXT DRIVER; if (!current) return INVALID_CONTEXT
#define ON_DEVICE DRIVER; if ((size_t)device >= visible.size()) return INVALID_DEVICE

// Module is the output of package ptx, with the text that it came from.
struct Module {
	struct Header {
		u64 kernels, instructions, shared_bytes;
	};
	struct Function {
		const Module *module;
		const machine::Kernel *kernel;
	};
	std::string text, program;
	std::deque<Function> functions;

	const Header &header() const { return *(const Header *)program.data(); }
	const machine::Kernel *kernels() const { return (const machine::Kernel *)(&header() + 1); }
};

static unsigned most_threads_of(const machine::Kernel &kernel) {
	const bool needs_warps = !strcmp(kernel.name, "dispatch_and_combine");
	return std::min<u64>(kernel.threads, getenv("STAND_IN_THREADS") ? atoi(getenv("STAND_IN_THREADS")) : needs_warps ? 64 : 4);
}

// Launch has a copy of the argument, and the memory that the GPU has when it is made.
struct Launch {
	Module::Function function;
	unsigned blocks, threads;
	machine::Grid grid;

	template <class Argument> Argument &argument() { return *(Argument *)grid.argument.data(); }

	void run(unsigned blocks) const try {
		machine::run(grid, *function.kernel, function.module->header().shared_bytes, blocks, threads);
	} catch (const machine::Fault &fault) {
		std::istringstream lines(function.module->text);
		std::string line;
		for (unsigned i = 0; i < fault.line; i++) getline(lines, line);
		fprintf(stderr, "stand-in: %s, in thread %u of block %u of %s, at%s\n", fault.why, fault.thread, fault.block, function.kernel->name, line.c_str());
		stream_error = ILLEGAL_ADDRESS;
	}
};

static char *on_cpu(u64 address) { return (char *)(address & ~TAG); }

// These three add the faults that STAND_IN_FAULT asks for.
static Result launch_collective(Launch launch) {
	const Round round = launch.argument<Round>();
	const unsigned local_ranks = launch.blocks / round.blocks, gpu = visible[current - 1];
	if (round.blocks > 1 && launch.blocks > multiprocessors()) return INVALID_VALUE;
	const bool runs = round.purpose == RUN_CALLS;
	if (runs && fault("mute") && local_ranks == 1 && gpu == 1) return enqueue([] { sleep(1000); }), OK;
	enqueue([=] {
		launch.run(runs && fault("mute") && local_ranks > 1 ? launch.blocks - round.blocks : launch.blocks);
		const LocalRank &last = ((LocalRank *)on_cpu(round.program))[local_ranks - 1];
		if (runs && fault("corrupt") && last.output_bytes > 100) on_cpu(round.window)[last.output + 100] ^= 1;
		if (runs && fault("stray") && gpu == 0) on_cpu(round.window)[-3] = 0;
	});
	return OK;
}

static Result launch_moe(Launch launch) {
	const moe::Launch l = launch.argument<moe::Launch>();
	if (l.blocks > 1 && launch.blocks > multiprocessors()) return INVALID_VALUE;
	return enqueue_moe(l, launch.blocks / l.blocks, [=](const moe::Launch &, unsigned blocks) { launch.run(blocks); }) ? OK : ILLEGAL_ADDRESS;
}

static Result launch_point_to_point(Launch launch, const std::string &name) {
	Plan &plan = launch.argument<Plan>();
	const u64 window = plan.lanes * plan.lane_bytes;
	if (launch.blocks > 2 * plan.lanes || (plan.iterations + plan.batch - 1) / (plan.batch ? plan.batch : plan.iterations) >= plan.stamps_per_lane) return INVALID_VALUE;
	const bool verifies = name.starts_with("Direct_VERIFY"), timed = !verifies && !name.starts_with("Direct_PREPARE");
	if (timed && fault("mute")) launch.grid.memories.push_back({plan.sides[0].peer_window = TAG, window, (char *)calloc(1, window), true});
	enqueue([=] {
		if (verifies && fault("corrupt") && plan.size > 100) on_cpu(plan.sides[launch.blocks / plan.lanes - 1].window)[plan.lane_bytes / 2 + 100] ^= 1;
		if (timed && fault("stray") && plan.sides[0].rank == 0) on_cpu(plan.sides[0].peer_window)[window + 3] = 0;
		launch.run(launch.blocks);
	});
	return OK;
}

extern "C" {

Result cuInit(unsigned flags) {
	const int count = getenv("STAND_IN_GPUS") ? atoi(getenv("STAND_IN_GPUS")) : 1;
	const char *list = getenv("CUDA_VISIBLE_DEVICES");
	for (int i = 0; !list && i < count; i++) visible.push_back(i);
	for (int i, length; list && (sscanf(list, "GPU-%2x%*[^,]%n", &i, &length) == 1 || sscanf(list, "%d%n", &i, &length) == 1) && i < count;)
		visible.push_back(i), list += length + (list[length] == ',');
	initialized = !flags && !visible.empty();
	return initialized ? OK : NO_DEVICE;
}

Result cuGetErrorString(int code, const char **text) { return *text = code == NO_DEVICE ? "no CUDA-capable device is detected" : "refused by the stand-in", OK; }
Result cuDriverGetVersion(int *version) { return *version = 12000, OK; }
Result cuDeviceGetCount(int *count) { DRIVER; return *count = visible.size(), OK; }
Result cuDeviceGet(int *found, int device) { ON_DEVICE; return *found = device, OK; }
Result cuDeviceGetName(char *name, int room, int device) { ON_DEVICE; return snprintf(name, room, "CPU stand-in, not a GPU"), OK; }
Result cuDeviceGetUuid_v2(char *uuid, int device) { ON_DEVICE; return memset(uuid, visible[device], 16), OK; }
Result cuDeviceGetPCIBusId(char *id, int room, int device) { ON_DEVICE; return snprintf(id, room, "0000:%02X:00.0", visible[device]), OK; }
Result cuDeviceGetAttribute(int *value, int attribute, int device) {
	ON_DEVICE;
	const std::map<int, int> values{{13, 1500000}, {16, multiprocessors()}, {75, 9}, {86, 0}}; // no atomics in host memory
	return values.count(attribute) ? (*value = values.at(attribute), OK) : INVALID_VALUE;
}
Result cuDeviceGetP2PAttribute(int *value, int attribute, int device, int peer) { ON_DEVICE; return *value = !fault("pcie"), attribute == 3 && peer != device ? OK : INVALID_VALUE; }
Result cuDevicePrimaryCtxRetain(u64 *context, int device) { ON_DEVICE; return *context = retained = device + 1, OK; }
Result cuDevicePrimaryCtxRelease_v2(int device) { ON_DEVICE; return retained = 0, ranges.empty() ? OK : INVALID_VALUE; }
Result cuCtxSetCurrent(u64 context) { DRIVER; return context == (u64)retained ? (current = context, OK) : INVALID_CONTEXT; }
Result cuMemGetInfo_v2(u64 *free, u64 *total) {
	CONTEXT;
	*free = *total = DEVICE_BYTES;
	for (const auto &[address, range] : ranges) *free -= range.kind == Range::ALLOCATED && getenv("STAND_IN_COUNTS_MEMORY") ? range.bytes : 0;
	return OK;
}

Result cuMemAlloc_v2(u64 *address, u64 bytes) {
	CONTEXT;
	if (fault("fragmented") && bytes > 16 << 20) return OUT_OF_MEMORY;
	int fd = memfd_create("stand-in", MFD_CLOEXEC);
	if (!bytes || bytes > DEVICE_BYTES || ftruncate(fd, bytes)) return bytes ? OUT_OF_MEMORY : INVALID_VALUE;
	Result result = map(fd, bytes, address, Range::ALLOCATED);
	if (result == OK) memset((void *)(*address & ~TAG), 0xa5, bytes); // device memory does not come zeroed
	return result;
}

// An address that the driver does not know is no error, and gives zeros.
Result cuPointerGetAttributes(unsigned count, const int *names, void **values, u64 address) {
	CONTEXT;
	u64 inside = address | TAG;
	const auto range = reach(inside, 1) ? std::prev(ranges.upper_bound(inside)) : ranges.end();
	const bool known = range != ranges.end() && (address & TAG || range->second.kind == Range::PINNED);
	for (unsigned i = 0; i < count; i++) switch (names[i]) {
		case 2: *(unsigned *)values[i] = !known ? 0 : range->second.kind == Range::PINNED ? 1 : 2; break;
		case 8: *(bool *)values[i] = false; break;
		case 9: *(int *)values[i] = known ? current - 1 : -2; break;
		case 11: *(u64 *)values[i] = known ? range->first | (address & TAG) : 0; break;
		case 12: *(u64 *)values[i] = known ? range->second.bytes : 0; break;
		default: return INVALID_VALUE;
	}
	return OK;
}

Result cuMemFree_v2(u64 address) { CONTEXT; return release(address ^ TAG, Range::ALLOCATED); }

Result cuMemHostRegister_v2(void *memory, u64 bytes, unsigned flags) {
	CONTEXT;
	u64 address = (u64)memory | TAG;
	if (reach(address, 1)) return ALREADY_REGISTERED;
	if (!bytes || flags != 2 || address % getpagesize()) return INVALID_VALUE;
	return ranges[address] = {bytes, -1, Range::PINNED}, OK;
}

// The memory must still be mapped.
Result cuMemHostUnregister(void *memory) { CONTEXT; return msync(memory, 1, MS_ASYNC) ? NOT_REGISTERED : release((u64)memory, Range::PINNED); }
Result cuMemHostGetDevicePointer_v2(u64 *address, void *memory, unsigned flags) { CONTEXT; return *address = (u64)memory | TAG, !flags && ranges.count((u64)memory) ? OK : INVALID_VALUE; }
Result cuMemcpyDtoH_v2(void *to, u64 from, u64 bytes) { CONTEXT; return queued == finished && reach(from, bytes) ? (memcpy(to, (void *)from, bytes), OK) : INVALID_VALUE; }
Result cuMemcpyHtoD_v2(u64 to, const void *from, u64 bytes) { CONTEXT; return queued == finished && reach(to, bytes) ? (memcpy((void *)to, from, bytes), OK) : INVALID_VALUE; }

Result cuMemcpyDtoDAsync_v2(u64 to, u64 from, u64 bytes, void *stream) {
	CONTEXT;
	return stream == &queued && reach(to, bytes) && reach(from, bytes) ? (enqueue([=] { memcpy((void *)to, (void *)from, bytes); }), OK) : INVALID_VALUE;
}

Result cuIpcGetMemHandle(IpcHandle *handle, u64 address) {
	CONTEXT;
	auto range = ranges.find(address ^ TAG);
	if (range == ranges.end() || range->second.kind != Range::ALLOCATED) return INVALID_VALUE;
	return *handle = {(u64)getpid(), (u64)range->second.fd, range->second.bytes, {1, 2, 3, 4, 5}}, OK;
}

// The file cannot start in the middle of an allocation, as a real dma-buf can.
Result cuMemGetHandleForAddressRange(int *fd, u64 address, u64 bytes, int type, u64 flags) {
	CONTEXT;
	if (!reach(address, bytes) || address % getpagesize() || bytes % getpagesize() || type != 1 || flags) return INVALID_VALUE;
	const auto range = std::prev(ranges.upper_bound(address));
	if (range->second.kind != Range::ALLOCATED) return INVALID_VALUE;
	// The descriptor's position says where in the allocation the range starts.
	*fd = open(("/proc/self/fd/" + std::to_string(range->second.fd)).c_str(), O_RDWR | O_CLOEXEC);
	return lseek(*fd, address - range->first, SEEK_SET) < 0 ? INVALID_VALUE : OK;
}

Result cuIpcOpenMemHandle_v2(u64 *address, IpcHandle handle, unsigned flags) {
	CONTEXT;
	if (flags != 1 || handle.rest[4] != 5 || handle.pid == (u64)getpid()) return INVALID_VALUE;
	if (fault("no-ipc")) return NO_PEER_ACCESS;
	int fd = open(("/proc/" + std::to_string(handle.pid) + "/fd/" + std::to_string(handle.fd)).c_str(), O_RDWR | O_CLOEXEC);
	return fd < 0 ? INVALID_HANDLE : map(fd, handle.bytes, address, Range::IMPORTED);
}

Result cuIpcCloseMemHandle(u64 address) { CONTEXT; return release(address ^ TAG, Range::IMPORTED); }

// The options must be the error log and its size.
Result cuModuleLoadDataEx(Module **loaded, const char *ptx, unsigned count, int *options, void **values) {
	CONTEXT;
	if (count != 2 || options[0] != 5 || options[1] != 6) return INVALID_VALUE;
	if (fault("slow-compile")) sleep(3);
	auto module = std::make_unique<Module>(Module{ptx});
	const int file = memfd_create("ptx", 0);
	if (write(file, ptx, strlen(ptx)) != (ssize_t)strlen(ptx)) return OUT_OF_MEMORY;
	const std::string command = "unset LD_PRELOAD; sed -E \"$STAND_IN_EDIT\" /proc/self/fd/" + std::to_string(file) + " | '" TRANSLATOR "' 2>&1";
	FILE *output = popen(command.c_str(), "re");
	close(file);
	if (!output) return OUT_OF_MEMORY;
	for (char part[4096]; const size_t bytes = fread(part, 1, sizeof part, output);) module->program.append(part, bytes);
	if (pclose(output)) return snprintf((char *)values[0], (size_t)values[1], "%s", module->program.c_str()), INVALID_PTX;
	return *loaded = module.release(), OK;
}

Result cuModuleUnload(Module *module) { CONTEXT; return queued == finished ? (delete module, OK) : NOT_READY; }

Result cuModuleGetFunction(Module::Function **function, Module *module, const char *name) {
	CONTEXT;
	if (queued != finished) return NOT_READY; // a real driver could wait here for a spinning kernel
	for (u64 i = 0; i < module->header().kernels; i++)
		if (!strcmp(module->kernels()[i].name, name)) return *function = &module->functions.emplace_back(Module::Function{module, module->kernels() + i}), OK;
	return NOT_FOUND;
}

Result cuFuncGetAttribute(int *value, int attribute, Module::Function *function) { CONTEXT; return *value = most_threads_of(*function->kernel), attribute == 0 ? OK : INVALID_VALUE; }

Result cuLaunchCooperativeKernel(Module::Function *function, unsigned blocks, unsigned y, unsigned z, unsigned threads, unsigned ty, unsigned tz,
                                 unsigned shared, void *stream, char **arguments) {
	CONTEXT;
	const auto [module, kernel] = *function;
	const std::string name = kernel->name;
	if (!blocks || !threads || threads > most_threads_of(*kernel) || y * z * ty * tz != 1 || shared || stream != &queued) return INVALID_VALUE;
	if (getenv("STAND_IN_LAUNCHES")) fprintf(stderr, "stand-in: launch %s with %u blocks of %u\n", kernel->name, blocks, threads);
	Launch launch{*function, blocks, threads, {(const machine::Instruction *)(module->kernels() + module->header().kernels), {*arguments, *arguments + kernel->argument_bytes}}};
	for (const auto &[address, range] : ranges)
		launch.grid.memories.push_back({address | TAG, range.bytes, (char *)address, range.is_device_memory || (range.kind == Range::IMPORTED && !fault("pcie"))});
	if (name == "touch_buffer") return blocks == launch.argument<Touch>().blocks ? (enqueue([=] { launch.run(blocks); }), OK) : INVALID_VALUE;
	return name == "collective" ? launch_collective(launch) : name == "dispatch_and_combine" ? launch_moe(launch) : launch_point_to_point(launch, name);
}

Result cuStreamCreate(void **stream, unsigned flags) { CONTEXT; return *stream = &queued, flags == 1 ? OK : INVALID_VALUE; }
Result cuStreamDestroy_v2(void *) { CONTEXT; return OK; }
Result cuStreamSynchronize(void *stream) { CONTEXT; return stream ? INVALID_VALUE : OK; } // ours could be spinning
Result cuStreamBeginCapture_v2(void *stream, int mode) { CONTEXT; return stream == &queued && mode == 1 && !capturing ? (capturing = new Graph, OK) : INVALID_VALUE; }
Result cuStreamEndCapture(void *, Graph **graph) { CONTEXT; return *graph = capturing, capturing = nullptr, *graph ? OK : INVALID_VALUE; }
Result cuGraphInstantiateWithFlags(Graph **executable, Graph *graph, u64 flags) { CONTEXT; return *executable = new Graph(*graph), flags ? INVALID_VALUE : OK; }
Result cuGraphDestroy(Graph *graph) { CONTEXT; return delete graph, OK; }
Result cuGraphExecDestroy(Graph *executable) { CONTEXT; return delete executable, queued == finished ? OK : NOT_READY; }

Result cuGraphLaunch(Graph *executable, void *stream) {
	CONTEXT;
	for (auto &work : *executable) enqueue(work);
	return stream == &queued && !capturing ? OK : INVALID_VALUE;
}

Result cuStreamQuery(void *) { CONTEXT; return capturing ? INVALID_VALUE : stream_error ? ILLEGAL_ADDRESS : queued == finished ? OK : NOT_READY; }
Result cuEventCreate(Event **event, unsigned) { CONTEXT; return *event = new Event{}, OK; }
Result cuEventDestroy_v2(Event *event) { CONTEXT; return delete event, OK; }
Result cuEventRecord(Event *event, void *) {
	CONTEXT;
	if (getenv("STAND_IN_TRACE")) fputs("stand-in: an event\n", stderr);
	return event->ns = 0, enqueue([=] { event->ns = exact_nanoseconds(); }), OK;
}
Result cuEventElapsedTime(float *ms, Event *start, Event *end) { CONTEXT; return *ms = (end->ns - start->ns) / 1e6, start->ns && end->ns ? OK : NOT_READY; }
}
