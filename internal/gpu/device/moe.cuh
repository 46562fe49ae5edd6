// Dispatch and combine, by the protocol of internal/bench/moe.
//
// All of a rank's blocks go through each step, with a grid barrier between steps. A thread routes a pick, and a
// warp copies a token or a row. Each peer also has one block, which posts to it on GIN and waits for its signals.
//
// A Link reaches the peers that are not mapped, with put, add, flush, read and reset. Any thread may post.
//
// On rails, a sender copies what must change rail to the relay: the rank of its own team that is on the receiver's rail.
// That posts it, with the sender's signals. The receiver's answer frees the relay's memory, as it does the inbox.
#pragma once
#include "clocks.cuh"
#include "moe_rows.cuh"
#include "team.cuh"

namespace moe {

// NoLink is for a rank whose peers are all mapped.
struct NoLink {
	static constexpr bool posts = false;
};

#ifdef GINBENCH_ON_CPU
inline uint32_t take_number(uint32_t &counter) { return __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED); }
#else
DEVICE uint32_t take_number(uint32_t &counter) { return atomicAdd(&counter, 1); }
#endif

// A rank has four signals from each sender: for each phase the count, and after that the arrivals.
DEVICE unsigned count_signal(unsigned sender, unsigned phase) { return 4 * sender + 2 * phase; }

template <class Link> struct Rank : Waiter<Rank<Link>> {
	const Launch &plan;
	const Link &link;
	const unsigned blocks = plan.blocks, ranks = plan.ranks, top_k = plan.top_k;
	const unsigned block = block_index() % blocks, rank = plan.first_rank + block_index() / blocks;
	char *const window = (char *)(plan.window + block_index() / blocks * plan.window_pitch);
	const bool first = thread_index() == 0; // of the block: it waits and keeps time
	u64 arrivals_due = 0;

	DEVICE Rank(const Launch &launch, const Link &to_peers) : plan(launch), link(to_peers) {}

	template <class Entry> DEVICE Entry *at(u64 offset) const { return (Entry *)(window + offset); }
	template <class Entry> DEVICE Entry *on(unsigned other, u64 offset) const { return (Entry *)((u64)window + peer(other).distance + offset); }
	DEVICE Report &report() const { return ((Report *)plan.reports)[block_index()]; }
	DEVICE Outcome &outcome() const { return report().outcome; }
	DEVICE Tally &tally() const { return *at<Tally>(plan.tally); }
	DEVICE Peer &peer(unsigned other) const { return at<Peer>(plan.peers)[other]; }
	DEVICE unsigned list_room() const { return (unsigned)plan.max_rows / ranks; }
	DEVICE u64 list_at(unsigned phase, unsigned other) const { return plan.lists + (u64)(phase * ranks + other) * list_room() * sizeof(Move); }
	DEVICE Move *list(unsigned phase, unsigned other) const { return at<Move>(list_at(phase, other)); }
	DEVICE u64 signal_at(unsigned signal) const { return plan.signals + signal * SIGNAL_BYTES; }
	DEVICE unsigned row_bytes() const { return 2 * plan.hidden; }
	DEVICE unsigned put_bytes(unsigned phase) const { return phase == DISPATCH ? plan.message_bytes : row_bytes(); }
	DEVICE unsigned home(unsigned expert) const { return expert * ranks / (unsigned)plan.experts; }
	DEVICE unsigned first_expert(unsigned of) const { return (of * plan.experts + ranks - 1) / ranks; }
	DEVICE unsigned tokens(unsigned iteration) const { return *at<u64>(plan.routes + iteration * plan.route_bytes); }
	DEVICE const Pick *picks(unsigned iteration) const { return at<Pick>(plan.routes + iteration * plan.route_bytes + 8); }

	DEVICE unsigned rails() const { return Link::posts ? plan.rails : 0; }
	DEVICE unsigned in_team_of(unsigned member, unsigned on_rail_of) const { return member - member % rails() + on_rail_of % rails(); }
	DEVICE bool changes_rail(unsigned to) const { return rails() && !peer(to).mapped && to % rails() != rank % rails(); }
	DEVICE bool posts_to(unsigned to) const { return to != rank && !peer(to).mapped && !changes_rail(to); }

	// Whether each put has a signal. In a window, several warps add to one, which takes atomics.
	DEVICE bool signals_each(bool mapped) const { return !(plan.flags & STRONG) && (!mapped || plan.has_atomics); }

	// Neighbours in these orders are in different blocks, so that a little work still spreads over the GPU.
	DEVICE unsigned warp() const { return thread_index() / warp_threads() * blocks + block; }
	DEVICE unsigned warps() const { return thread_count() / warp_threads() * blocks; }
	DEVICE unsigned thread() const { return warp() * warp_threads() + warp_lane(); }
	DEVICE unsigned threads() const { return thread_count() * blocks; }

	// meet is the grid barrier. It fails once a block has stopped, and only a block that waits for a peer has a deadline.
	DEVICE bool meet() { return block_and(true), blocks == 1 || block_and(!first || meet_other_blocks()); }

	DEVICE bool meet_other_blocks() {
		arrive(&tally().arrivals, 1);
		arrivals_due += blocks;
		for (unsigned polls = 1; arrived(&tally().arrivals) < arrivals_due; polls++) {
			relax();
			if (polls % POLLS_PER_LOOK == 0 && (load_relaxed(&tally().stopped) || load_relaxed((const u64 *)plan.abort))) return false;
		}
		return true;
	}

	DEVICE void dawdle() const {
		for (const u64 began = nanoseconds(); nanoseconds() - began < plan.slow_ns;) relax();
	}

	// enlist notes a put for send. In dispatch, its number among those to the peer chooses its place there.
	DEVICE void enlist(unsigned phase, unsigned to, u64 from, u64 place, u64 pitch) const {
		const unsigned number = take_number(peer(to).puts[phase]);
		if (number >= list_room()) return; // only after a wrong header, which the checks then find
		Move move = {from, place + number * pitch, to};
		if (changes_rail(to)) {
			// The relay has no use of its own for the list and the signals of this rank's rail peer in that team.
			const unsigned relay = in_team_of(rank, to), spare = in_team_of(to, rank);
			const u64 messages_before = phase == DISPATCH ? spare * plan.tokens + number : ranks * plan.tokens;
			const u64 staged = plan.relayed + messages_before * plan.message_bytes + (phase == DISPATCH ? 0 : (u64)(spare * list_room() + number) * row_bytes());
			on<Move>(relay, list_at(phase, spare))[number] = {staged, move.to, to};
			move = {from, staged, relay};
		}
		(peer(move.peer).mapped ? at<Move>(plan.copies)[take_number(tally().copies[phase])] : list(phase, to)[number]) = move;
	}

	DEVICE unsigned listed(unsigned phase, unsigned to) const { return peer(to).puts[phase] < list_room() ? peer(to).puts[phase] : list_room(); }

	// address writes the headers, and lists each token once for each rank that has any of its experts.
	DEVICE void address(unsigned iteration) const {
		const Pick *route = picks(iteration);
		for (unsigned slot = thread(), slots = tokens(iteration) * top_k; slot < slots; slot += threads()) {
			const unsigned token = slot / top_k, pick = slot % top_k;
			const u64 message = plan.input + (iteration % INPUT_SHIFTS + token) * plan.message_bytes;
			const int32_t expert = route[slot].expert;
			if (pick == 0) *at<uint32_t>(message) = token;
			at<int32_t>(message)[1 + pick] = expert;
			at<u64>(plan.terms)[slot] = expert < 0 ? 0 : plan.returned + (u64)slot * row_bytes();
			if (expert < 0) continue;
			const unsigned to = home(expert);
			bool repeated = false;
#pragma unroll 1
			for (unsigned earlier = slot - pick; earlier < slot; earlier++) repeated |= route[earlier].expert >= 0 && home(route[earlier].expert) == to;
			if (!repeated) enlist(DISPATCH, to, message, plan.inbox + rank * plan.tokens * plan.message_bytes, plan.message_bytes);
			take_number(peer(to).due);
		}
		// What follows was last used before the barrier that ended the previous iteration.
		for (unsigned i = thread(); i < ranks; i += threads()) peer(i).puts[COMBINE] = 0;
		for (unsigned i = thread(), own = first_expert(1); i < own; i += threads()) at<uint32_t>(plan.counts)[i] = 0;
		if (thread() == 0) tally().copies[COMBINE] = tally().rows = 0;
	}

	// post has a block's threads make the puts to a peer, in batches of half the queue. A doorbell is held no longer than
	// a batch, or the credit check would wait for an entry that the NIC has not been told of.
	DEVICE void post(unsigned phase, unsigned sender, unsigned to, const Move *moves, unsigned count) const {
		const bool weak = signals_each(false);
		const unsigned signal = count_signal(sender, phase), rung = plan.flags & ~AGGREGATE;
		const unsigned room = plan.depth / (weak ? 4 : 2), batch = !(plan.flags & (SKIP_CREDIT | AGGREGATE)) ? count + 1 : room ? room : 1;
		const auto put = [&](unsigned i, unsigned flags) { link.put(to, moves[i].to, moves[i].from, put_bytes(phase), weak, signal + 1, flags); };
		// Other blocks wrote the sources before the grid barrier, or a sender before its count. This takes those stores on to the NIC's scope.
		if (thread_index() < count) fence();
		for (unsigned begin = 0;; begin += batch) {
			const bool full = count - begin >= batch;
			const unsigned end = full ? begin + batch - 1 : count;
#pragma unroll 1
			for (unsigned i = begin + thread_index(); i < end; i += thread_count()) put(i, plan.flags);
			block_and(true); // so that those puts precede the first thread's next post, in this peer's queue
			if (!full) break;
			if (first) put(end, rung);
			if (first && plan.flags & SKIP_CREDIT) link.flush(to);
			block_and(true);
		}
		if (first) link.add(to, signal, count + 1, rung);
	}

	// tell_mapped signals the counts. With one writer, the signal needs no atomic add.
	//
	// The store is a release at the system's scope, after a grid barrier, and the memory model chains the two. So it follows
	// all that any block did before that barrier: its reads of the buffer that the peer may now refill, and in the strong
	// variant its stores to the peer.
	DEVICE void tell_mapped(unsigned phase) const {
		for (unsigned to = thread(); to < ranks; to += threads())
			if (peer(to).mapped) store_release(on<u64>(to, signal_at(count_signal(rank, phase))), peer(to).sent[phase] += listed(phase, to) + 1);
	}

	// relay gives the team's relays their counts, and posts what the team has given this rank. One block keeps each queue.
	DEVICE bool relay(unsigned phase) const {
		for (unsigned to = thread(); to < ranks; to += threads())
			if (changes_rail(to))
				store_release(on<u64>(in_team_of(rank, to), signal_at(count_signal(in_team_of(to, rank), phase))), peer(to).sent[phase] += listed(phase, to) + 1);
		for (unsigned to = block; to < ranks; to += blocks)
			for (unsigned distance = 1; distance < rails() && posts_to(to); distance++) {
				const unsigned sender = in_team_of(rank, rank + distance), spare = in_team_of(to, sender);
				if (first && plan.flags & SKIP_CREDIT) link.flush(to);
				if (!block_and(!first || await_load(phase, sender, spare))) return false;
				post(phase, sender, to, list(phase, spare), peer(spare).load);
			}
		return true;
	}

	DEVICE bool await_load(unsigned phase, unsigned sender, unsigned spare) const {
		const u64 *word = at<u64>(signal_at(count_signal(spare, phase))), before = peer(spare).relayed[phase];
		u64 now = 0;
		if (!this->wait(WAIT_SIGNAL, before + 1, count_signal(sender, phase), [&] { return now = load_acquire(word); })) return false;
		return peer(spare).relayed[phase] = now, peer(spare).load = now - before - 1, true;
	}

	DEVICE bool send(unsigned phase) {
		if constexpr (Link::posts)
			for (unsigned to = block; to < ranks; to += blocks)
				if (posts_to(to)) post(phase, rank, to, list(phase, to), listed(phase, to));
		if (!plan.maps_peers) return true;
		const bool weak = signals_each(true);
		if (weak) tell_mapped(phase);
		for (unsigned i = warp(), copies = tally().copies[phase]; i < copies; i += warps()) {
			const Move move = at<Move>(plan.copies)[i];
			copy(on<char>(move.peer, move.to), window + move.from, put_bytes(phase));
			if (!weak || (rails() && move.to >= plan.relayed)) continue;
			meet_warp(); // which orders the other lanes' stores before this one's release
			if (warp_lane() == 0) add_release(on<u64>(move.peer, signal_at(count_signal(rank, phase) + 1)), 1);
		}
		if (weak && !rails()) return true;
		if (!meet()) return false;
		if (!weak) tell_mapped(phase);
		if constexpr (Link::posts) return !rails() || relay(phase);
		else return true;
	}

	// read_signal is an acquire. A barrier of the block or the grid passes that on to the threads that read the data.
	DEVICE u64 read_signal(unsigned signal) const {
		if constexpr (Link::posts)
			if (!peer(signal / 4).mapped) return link.read(signal);
		return load_acquire(at<u64>(signal_at(signal)));
	}

	// await is for one thread. It leaves the sender's count in its Peer, once that many puts have landed.
	DEVICE bool await(unsigned phase, unsigned sender) const {
		Peer &from = peer(sender);
		const unsigned signal = count_signal(sender, phase);
		u64 *seen = from.seen + 2 * phase, now = 0;
		if (!this->wait(WAIT_SIGNAL, seen[0] + 1, signal, [&] { return now = read_signal(signal); })) return false;
		const u64 count = now - seen[0] - 1, most = phase == DISPATCH ? plan.tokens : from.due;
		if (count > most || (phase == COMBINE && count < most)) return this->fail(WRONG_COUNTER, most, count, signal);
		seen[0] = now, from.count = count;
		if (signals_each(from.mapped) && !this->wait(WAIT_SIGNAL, seen[1] += count, signal + 1, [&] { return read_signal(signal + 1); })) return false;
		if constexpr (Link::posts)
			if (posts_to(sender)) link.flush(sender);
		return true;
	}

	// sort has a block give each of a sender's tokens a place with each of its local experts. It refuses what
	// would send pack out of bounds.
	DEVICE bool sort(unsigned sender) const {
		const unsigned count = sender == rank ? peer(rank).puts[DISPATCH] : peer(sender).count;
		const unsigned lowest = first_expert(rank), own = first_expert(rank + 1) - lowest;
		bool valid = true;
		for (unsigned i = thread_index(); i < count * top_k; i += thread_count()) {
			const unsigned number = i / top_k, pick = i % top_k;
			const u64 message = sender == rank ? list(DISPATCH, rank)[number].from : plan.inbox + (sender * plan.tokens + number) * plan.message_bytes;
			const uint32_t token = *at<uint32_t>(message), expert = at<uint32_t>(message)[1 + pick] - lowest;
			if (expert >= own) continue;
			const unsigned row = take_number(tally().rows);
			if (token >= plan.tokens || row >= plan.max_rows) valid = false;
			else at<Arrival>(plan.arrived)[row] = {message + plan.header_bytes, sender, token * top_k + pick, expert, take_number(at<uint32_t>(plan.counts)[expert])};
		}
		if (block_and(valid)) return true;
		return first && this->fail(WRONG_DATA, 0, count, count_signal(sender, DISPATCH));
	}

	DEVICE bool receive(unsigned phase) {
		for (unsigned sender = block; sender < ranks; sender += blocks) {
			if (sender != rank && !block_and(!first || await(phase, sender))) return false;
			if (phase == DISPATCH && !sort(sender)) return false;
		}
		return meet();
	}

	// pack makes the rows, and lists those to return.
	DEVICE void pack() const {
		for (unsigned i = warp(), rows = tally().rows; i < rows; i += warps()) {
			const Arrival a = at<Arrival>(plan.arrived)[i];
			u64 row = a.place;
			for (unsigned expert = 0; expert < a.expert; expert++) row += at<uint32_t>(plan.counts)[expert];
			const u64 offset = plan.rows + row * row_bytes();
			if (plan.fp8) widen(window + offset, window + a.data, plan.hidden);
			else copy(window + offset, window + a.data, row_bytes());
			if (warp_lane() != 0) continue;
			at<u64>(plan.origins)[row] = (u64)a.slot << 32 | a.sender;
			if (a.sender == rank) at<u64>(plan.terms)[a.slot] = offset;
			else enlist(COMBINE, a.sender, offset, plan.returned + (u64)a.slot * row_bytes(), 0);
		}
	}

	DEVICE void sum(unsigned iteration) const {
		const unsigned chunks = row_bytes() / sizeof(Chunk), count = tokens(iteration);
		char *const output = window + plan.output + iteration * plan.tokens * row_bytes();
		for (unsigned token = 0, chunk = thread();; chunk += threads()) {
			if (token += chunk / chunks, chunk %= chunks; token >= count) break;
			const unsigned slot = token * top_k, within = chunk * sizeof(Chunk);
			store_chunk(output + (u64)token * row_bytes() + within, weighted_sum(window + within, at<u64>(plan.terms) + slot, picks(iteration) + slot, top_k));
		}
		// The next iteration's address counts in these.
		for (unsigned i = thread(); i < ranks; i += threads()) peer(i).puts[DISPATCH] = peer(i).due = 0;
		if (thread() == 0) tally().copies[DISPATCH] = 0;
	}

	// run returns the number of stamps, or 0 if it had to stop. Iteration 0 lines the ranks up.
	DEVICE u64 run() {
		u64 began = cycles(), clock = began, waited = 0;
#pragma unroll 1
		for (unsigned step = 0; step < 2 * (plan.iterations + 1); step++) {
			const unsigned iteration = step / 2, phase = step % 2;
			if (phase == DISPATCH) {
				if (rank == plan.slow_rank && thread() == 0) dawdle();
				if (address(iteration); !meet()) return 0;
			}
			if (!send(phase)) return 0;
			const u64 sent = cycles();
			if (!receive(phase)) return 0;
			const u64 received = cycles();
			if (phase == DISPATCH ? pack() : sum(iteration); !meet()) return 0;
			const u64 ended = cycles();
			if (iteration > 0 && (plan.phase == phase || plan.phase == BOTH)) clock += ended - began, waited += received - sent;
			if (began = ended; phase == COMBINE && thread() == 0) at<u64>(plan.stamps)[iteration] = clock;
		}
		if (first) report().waited_cycles = waited;
		return plan.iterations + 1;
	}

	// Signals in the window are the host's to reset.
	DEVICE void reset_signals() const {
		if constexpr (Link::posts)
			for (unsigned signal = thread(); signal < 4 * ranks; signal += threads()) link.reset(signal);
	}

	DEVICE bool check_signals() const {
		for (unsigned signal = 0; signal < 4 * ranks; signal++)
			if (const u64 due = peer(signal / 4).seen[signal % 4], seen = read_signal(signal); seen != due) return this->fail(WRONG_SIGNALS, due, seen, signal);
		return true;
	}
};

// execute is the body of the kernel.
template <class Link> DEVICE void execute(const Launch &launch, const Link link) {
	Rank<Link> rank(launch, link);
	if (launch.purpose == RESET) return rank.reset_signals();
	if (launch.purpose == CHECK) return void(rank.thread() == 0 && rank.check_signals());
	timed(rank, [&] {
		const u64 stamps = rank.run();
		if (stamps == 0 && rank.first) store_relaxed(&rank.tally().stopped, 1ull);
		return stamps;
	});
}

} // namespace moe
