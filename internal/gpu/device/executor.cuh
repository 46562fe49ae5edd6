// Carries out a collective's plan, as internal/collectives/executor does on the host.
//
// Every thread of a team goes through every step. All of them share the work on data, every block watches
// the signals for itself, and only the first thread posts. The host has put in the barriers and fences.
//
// A Link reaches the peers that are not mapped, with post, flush, read and reset.
#pragma once
#include "clocks.cuh"
#include "team.cuh"

// MappedLink is for a team that has no such peers.
struct MappedLink {
	static constexpr bool mapped = true;
};

// read_signal takes a Step or an Inbox.
template <class Link, class Named> DEVICE u64 read_signal(const Round &round, const Link &link, const Named &named) {
	if constexpr (!Link::mapped)
		if (named.context != IN_WINDOW) return link.read(named.context, named.signal);
	return load_acquire((const u64 *)(round.window + named.word));
}

template <class Link> DEVICE void reset_signal(const Round &round, const Link &link, const Inbox &inbox) {
	if constexpr (!Link::mapped)
		if (inbox.context != IN_WINDOW) return link.reset(inbox.context, inbox.signal);
	store_relaxed((u64 *)(round.window + inbox.word), 0ull);
}

template <class Link> struct Executor {
	Team &team;
	const Link &link;
	const Round &round = team.plan;
	const LocalRank &local_rank = team.local_rank();
	u64 calls = round.calls_before, barriers = round.barriers_before;
	u64 waited_cycles = 0;
	bool well = true; // the same throughout a block

	DEVICE static u64 count_of(const Step &step, u64 number) { return step.count + number / 2 * step.stride; }

	DEVICE void meet() { well = well && team.meet(); }

	// poll has each thread watch its own of a group of signals, for a while.
	DEVICE bool poll(const Step *waits, u64 number) const {
		unsigned polls = 0;
#pragma unroll 1
		for (unsigned i = thread_index(); i < waits->group; i += thread_count()) {
			const Step wait = waits[i];
			for (const u64 least = count_of(wait, number); (long long)(read_signal(round, link, wait) - least) < 0; relax())
				if (++polls == POLLS_PER_LOOK) return false;
		}
		return true;
	}

	template <class Named> DEVICE bool wait_with_deadline(const Named &named, u64 least) const {
		return team.wait(WAIT_SIGNAL, least, named.signal, [&] { return read_signal(round, link, named); });
	}

	// may_go_on is for one thread of a block whose signals are late.
	DEVICE bool may_go_on(const Step *waits, u64 number) const {
		if (!team.first) return !team.given_up();
#pragma unroll 1
		for (unsigned i = 0; i < waits->group; i++)
			if (!wait_with_deadline(waits[i], count_of(waits[i], number))) return team.give_up(), false;
		return true;
	}

	DEVICE void await(const Step *waits, u64 number) {
		while (well && !block_and(poll(waits, number))) well = block_and(thread_index() != 0 || may_go_on(waits, number));
	}

	// Having one writer, a signal in a window needs no atomic add.
	DEVICE void post(const Step &step, u64 number) const {
		if (step.action == DO_FENCE) fence();
		else if (step.context == IN_WINDOW) store_after_fence((u64 *)(round.window + step.word), count_of(step, number));
		else if constexpr (!Link::mapped) step.action == DO_FLUSH ? link.flush(step) : link.post(step);
	}

	// follow takes the steps of one call. A barrier has no data, so its copies leave that code out.
	template <bool has_data> DEVICE void follow(const u64 *lists, u64 number) {
		const Step *step = team.table<Step>(lists[number % 2]), *end = team.table<Step>(lists[number % 2 + 1]);
		for (; step != end && well; step += step->group) {
			if (step->action == DO_COMBINE) {
				if (has_data) combine(round, *step, team.share);
			} else if (step->action == DO_MEET) {
				meet();
			} else if (step->action == DO_WAIT) {
				const u64 began = cycles();
				await(step, number);
				if (has_data) waited_cycles += cycles() - began;
			} else if (team.first) {
#pragma unroll 1
				for (unsigned i = 0; i < step->group; i++) post(step[i], number);
			}
		}
	}

	DEVICE void barrier() { follow<false>(local_rank.barriers, barriers++), meet(); }

	DEVICE void touch_buffer(u64 buffer, u64 bytes, bool rewrites) {
		if (round.touch && well) touch(round.window + buffer, bytes, round.element_bytes, rewrites, team.share), meet();
	}

	DEVICE void call() {
		touch_buffer(local_rank.input, local_rank.input_bytes, true);
		follow<true>(local_rank.calls, calls++);
		touch_buffer(local_rank.output, local_rank.output_bytes, false);
		if (round.blocking == BARRIER_EACH_CALL) barrier();
	}

	// run returns the number of stamps.
	DEVICE u64 run() {
		u64 *const stamps = (u64 *)round.stamps + team.index * round.stamps_per_rank, marks = 0, untimed = 0;
		barrier(); // launches start tens of microseconds apart
		if (team.first) stamps[marks++] = cycles();
		for (u64 done = 1, lap_end = round.batch; done <= round.iterations && well; done++) {
			for (u64 i = 0; i < round.calls && well; i++) call();
			if (round.blocking == BARRIER_EACH_ITERATION) {
				const u64 began = cycles();
				barrier();
				untimed += cycles() - began;
			}
			if (team.first && (done == lap_end || done == round.iterations)) stamps[marks++] = cycles() - untimed, lap_end += round.batch;
		}
		meet(); // no block is still watching a signal
		if (team.first) settle(), team.report().waited_cycles = waited_cycles, team.report().barriers = barriers;
		return marks;
	}

	// settle waits for the credits that no call has needed yet, which could otherwise land after a reset.
	DEVICE void settle() {
		const Inbox *inbox = team.table<Inbox>(local_rank.inboxes), *end = inbox + local_rank.signals;
		for (; inbox != end && well; inbox++) well = wait_with_deadline(*inbox, (calls + 1) / 2 * inbox->raises[0] + calls / 2 * inbox->raises[1]);
	}
};

// execute is the body of the kernel.
template <class Link> DEVICE void execute(const Round &round, const Link link) {
	Team team(round);
	if (round.purpose == RUN_CALLS) return timed(team, [&] { return Executor<Link>{team, link}.run(); });
	Inbox *inboxes = team.table<Inbox>(team.local_rank().inboxes);
	for (u64 i = team.share.thread; i < team.local_rank().signals; i += team.share.threads) {
		if (round.purpose == RESET_SIGNALS) reset_signal(round, link, inboxes[i]);
		else inboxes[i].seen = read_signal(round, link, inboxes[i]);
	}
}
