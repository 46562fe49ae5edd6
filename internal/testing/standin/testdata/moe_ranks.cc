// Runs one round of dispatch and combine on CPU threads, all ranks in one process, so that ThreadSanitizer can watch.
// Standard input has a Launch and the ranks' windows, and standard output gets the reports and the windows.
//
// Ranks that are not mapped are reached over the worst network that GIN allows. With the argument "weakened", its strong
// signals are weak. On rails it refuses to leave them.
#include <stdio.h>
#include <stdlib.h>

#include <mutex>

#define GINBENCH_ON_CPU
#include "device/moe.cuh"

// Queue is from one rank to another. A put without a signal lands only when a strong signal or a flush forces it to,
// a weak signal overtakes all before it, and nothing moves until the doorbell rings.
struct Queue {
	struct Entry {
		u64 to, from, bytes, signal, amount;
		bool strong;
	};
	std::mutex lock;
	std::vector<Entry> held, unsettled;
	u64 since_flush = 0;
};

static moe::Launch launch;
static std::vector<Queue> queues;
static std::vector<u64> signals;
static bool weakened;

static void require(bool holds, const char *complaint) {
	if (!holds) fprintf(stderr, "%s\n", complaint), _Exit(1);
}

struct Network {
	static constexpr bool posts = true;
	const u64 rank;

	char *window(u64 of) const { return (char *)launch.window + of * launch.window_pitch; }
	u64 *signal_of(u64 owner, u64 signal) const { return &signals[owner * 4 * launch.ranks + signal]; }

	Queue &queue(int peer) const {
		require(!launch.rails || peer % launch.rails == rank % launch.rails, "a GIN operation leaves its rail");
		return queues[rank * launch.ranks + peer];
	}

	void land(int peer, const Queue::Entry &e) const {
		memcpy(window(peer) + e.to, window(rank) + e.from, e.bytes);
		if (e.amount) add_release(signal_of(peer, e.signal), e.amount);
	}

	void settle(int peer, Queue &q) const {
		for (; !q.unsettled.empty(); q.unsettled.pop_back()) land(peer, q.unsettled.back());
	}

	void post(int peer, Queue::Entry entry, unsigned flags) const {
		Queue &q = queue(peer);
		const std::lock_guard<std::mutex> held(q.lock);
		const auto entries = [](const Queue::Entry &e) { return (e.bytes > 0) + (e.amount > 0); };
		require((flags & SKIP_CREDIT) == (launch.flags & SKIP_CREDIT), "a post is not of the variant");
		q.held.push_back(entry), q.since_flush += entries(entry);
		u64 unrung = 0;
		for (const Queue::Entry &e : q.held) unrung += entries(e);
		require(unrung <= launch.depth, "the queue is full of entries whose doorbell is held");
		require(!(flags & SKIP_CREDIT) || q.since_flush <= launch.depth, "the queue is overrun");
		if (flags & AGGREGATE) return;
		for (const Queue::Entry &e : q.held)
			if (!e.amount) q.unsettled.push_back(e);
		if (entry.strong && !weakened) settle(peer, q);
		for (; !q.held.empty(); q.held.pop_back())
			if (q.held.back().amount) land(peer, q.held.back());
	}

	void put(int peer, u64 to, u64 from, u64 bytes, bool signals, u64 signal, unsigned flags) const { post(peer, {to, from, bytes, signal, signals}, flags); }
	void add(int peer, u64 signal, u64 amount, unsigned flags) const { post(peer, {0, 0, 0, signal, amount, bool(flags & STRONG)}, flags); }
	u64 read(u64 signal) const { return load_acquire(signal_of(rank, signal)); }
	void reset(u64) const {}

	void flush(int peer) const {
		Queue &q = queue(peer);
		const std::lock_guard<std::mutex> held(q.lock);
		require(q.held.empty(), "a flush waits for entries whose doorbell is held");
		settle(peer, q), q.since_flush = 0;
	}
};

int main(int count, char **) {
	weakened = count > 1;
	require(fread(&launch, sizeof launch, 1, stdin), "no launch");
	std::vector<Chunk> windows(launch.ranks * launch.window_pitch / sizeof(Chunk));
	std::vector<moe::Report> reports(launch.ranks * launch.blocks);
	require(fread(windows.data(), launch.ranks * launch.window_pitch, 1, stdin), "no windows");
	queues = std::vector<Queue>(launch.ranks * launch.ranks), signals.resize(4 * launch.ranks * launch.ranks);
	u64 abort = 0;
	launch.window = (u64)windows.data(), launch.reports = (u64)reports.data(), launch.abort = (u64)&abort;
	for (const u64 purpose : {moe::RUN, moe::CHECK}) {
		launch.purpose = purpose;
		run_grid(reports.size(), 2, [] { moe::execute(launch, Network{block_index() / launch.blocks}); });
	}
	fwrite(reports.data(), sizeof(moe::Report), reports.size(), stdout);
	fwrite(windows.data(), sizeof(Chunk), windows.size(), stdout);
}
