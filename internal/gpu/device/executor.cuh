// Carries out a collective's plan, as internal/collectives/executor does on the host.
//
// Every thread of a team goes through every step. All of them share the work on data, while only the
// first posts and waits, and they meet wherever the one depends on the other.
//
// A Link has raise, read and reset, and unless it is mapped also put and flush.
#pragma once
#include "clocks.cuh"
#include "team.cuh"

// MappedLink keeps signals in the windows. Having one writer, a signal needs no atomic add.
struct MappedLink {
	static constexpr bool mapped = true;
	const u64 window;

	DEVICE void raise(const Step &step, u64 count) const { store_after_fence((u64 *)(window + step.word), count); }
	DEVICE u64 read(u64, u64 word) const { return load_acquire((const u64 *)(window + word)); }
	DEVICE void reset(u64, u64 word) const { store_relaxed((u64 *)(window + word), 0ull); }
};

template <class Link> struct Executor {
	Team &team;
	const Link &link;
	const Round &round = team.plan;
	const Player &player = team.player();
	u64 calls = round.calls_before, barriers = round.barriers_before;

	// These are the same in every thread. The first two say what has happened since the last meeting.
	bool worked = false, waited = false, stopped = false;
	// These are the first thread's. After a failure it still goes to the next meeting, to tell the others.
	bool well = true, fenced = false;
	u64 waited_cycles = 0;

	DEVICE bool leads() const { return team.first && well; }

	DEVICE void meet() {
		if (!stopped && !team.meet(well)) stopped = true, well = false;
		worked = waited = fenced = false;
	}

	DEVICE bool may_work() {
		if (worked || waited) meet();
		worked = true;
		return !stopped;
	}

	// What the team has stored must be visible to a peer, or to a card, before either hears of it.
	DEVICE bool may_post() {
		if (worked) meet();
		if (leads() && !fenced) fence(), fenced = true;
		return leads();
	}

	// wait returns the cycles that it took, or 0 if the signal was there already.
	DEVICE u64 wait(u64 signal, u64 word, u64 least) {
		waited = true, fenced = false;
		if (!leads() || (long long)(link.read(signal, word) - least) >= 0) return 0;
		const u64 began = cycles();
		well = team.wait(WAIT_SIGNAL, least, signal, [&] { return link.read(signal, word); });
		return cycles() - began;
	}

	// follow takes the steps of one call. A barrier has no data, so its copies leave that code out.
	template <bool has_data> DEVICE void follow(const u64 *lists, u64 number) {
		const Step *step = team.table<Step>(lists[number % 2]), *end = team.table<Step>(lists[number % 2 + 1]);
		for (; step != end && !stopped; step++) {
			const u64 action = step->action, count = step->count + number / 2 * step->stride;
			if (has_data && (action == DO_COMBINE || (Link::mapped && action == DO_PUT)) && may_work()) combine(round, *step, team.share);
			if (action == DO_WAIT) {
				const u64 took = wait(step->signal, step->word, count);
				if (has_data) waited_cycles += took;
			} else if (action == DO_RAISE || (Link::mapped && action == DO_PUT && step->signal != UNSIGNALLED)) {
				if (may_post()) link.raise(*step, count);
			} else if constexpr (!Link::mapped) {
				if (has_data && action == DO_PUT && may_post()) link.put(*step);
				if (action == DO_FLUSH && (waited = true, leads())) link.flush();
			}
		}
	}

	DEVICE void barrier() {
		if (worked) meet();
		follow<false>(player.barriers, barriers++);
	}

	DEVICE void call() {
		if (round.touch && may_work()) touch(round.window + player.input, player.input_bytes, round.element_bytes, true, team.share);
		follow<true>(player.calls, calls++);
		if (round.touch && may_work()) touch(round.window + player.output, player.output_bytes, round.element_bytes, false, team.share);
		if (worked) meet(); // the call is over only when every block has done its part
		if (round.blocking == BARRIER_EACH_CALL) barrier();
	}

	// run returns the number of stamps.
	DEVICE u64 run() {
		u64 *const stamps = (u64 *)round.stamps + team.index * round.stamps_per_player, marks = 0, untimed = 0;
		barrier(); // launches start tens of microseconds apart
		if (team.first) stamps[marks++] = cycles();
		for (u64 done = 1, lap_end = round.batch; done <= round.iterations && !stopped; done++) {
			for (u64 i = 0; i < round.calls && !stopped; i++) call();
			if (round.blocking == BARRIER_EACH_ITERATION) {
				const u64 began = cycles();
				barrier();
				untimed += cycles() - began;
			}
			if (team.first && (done == lap_end || done == round.iterations)) stamps[marks++] = cycles() - untimed, lap_end += round.batch;
		}
		if (team.first) settle(), team.report().waited_cycles = waited_cycles, team.report().barriers = barriers;
		return marks;
	}

	// settle waits for the credits that no call has needed yet, which could otherwise land after a reset.
	DEVICE void settle() {
		const Inbox *inboxes = team.table<Inbox>(player.inboxes);
		for (u64 signal = 0; signal < player.signals; signal++)
			wait(signal, inboxes[signal].word, (calls + 1) / 2 * inboxes[signal].raises[0] + calls / 2 * inboxes[signal].raises[1]);
	}
};

// execute is the body of the kernel.
template <class Link> DEVICE void execute(const Round &round, const Link link) {
	Team team(round);
	if (round.errand == RUN_CALLS) return timed(team, [&] { return Executor<Link>{team, link}.run(); });
	Inbox *inboxes = team.table<Inbox>(team.player().inboxes);
	for (u64 signal = team.share.thread; signal < team.player().signals; signal += team.share.threads) {
		if (round.errand == RESET_SIGNALS) link.reset(signal, inboxes[signal].word);
		else inboxes[signal].seen = link.read(signal, inboxes[signal].word);
	}
}
