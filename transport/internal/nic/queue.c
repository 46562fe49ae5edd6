//go:build cgo

// Where a library does not keep an order, an operation is held until those that it must follow are known to
// have landed: by their own confirmations, or else by a probe sent after them. Held operations leave in
// order, and later ones that follow nothing go past them.
#include "queue.h"

#include <stdlib.h>

// An operation that has been accepted. Commands are numbered from 1, and operations from 0.
struct nic_entry {
	uint32_t pending; // commands; with none, an operation that is not held is complete
	bool confirm, held, probed;
	uint64_t command; // the number of its latest
	uint64_t after;   // every confirmed operation to the peer before it is below this
	struct nic_op op; // while it is held
};

struct nic_command {
	struct nic_op op;
	uint32_t flags, tag;
};

struct nic_peer {
	uint64_t unconfirmed; // the latest put or add without NIC_CONFIRM
	uint64_t probed;      // the latest probe to be answered
	uint64_t confirmed;   // one past the latest operation with NIC_CONFIRM
};

struct nic_queue *nic_open(struct nic_driver driver, enum nic_ordering ordering, uint64_t max_bytes, int peers, int depth) {
	uint64_t slots = 1;
	while (slots <= (uint64_t)depth) slots *= 2;
	struct nic_queue *q = malloc(sizeof *q);
	if (!q) return NULL;
	*q = (struct nic_queue){.driver = driver, .ordering = ordering, .depth = depth, .max_bytes = max_bytes, .slot_mask = slots - 1,
		.entries = calloc(slots, sizeof *q->entries), .peers = calloc(peers, sizeof *q->peers), .commands = calloc(slots, sizeof *q->commands)};
	if (q->entries && q->peers && q->commands) return q;
	nic_close(q);
	return NULL;
}

void nic_close(struct nic_queue *q) {
	free(q->entries);
	free(q->peers);
	free(q->commands);
	free(q);
}

static struct nic_entry *entry_of(struct nic_queue *q, uint64_t number) { return &q->entries[number & q->slot_mask]; }
static struct nic_command *command_of(struct nic_queue *q, uint64_t number) { return &q->commands[number & q->slot_mask]; }
static bool is_complete(const struct nic_entry *entry) { return !entry->pending && !entry->held; }

static void retire(struct nic_queue *q) {
	while (q->completed < q->posted && is_complete(entry_of(q, q->completed))) q->completed++;
}

static void complete(struct nic_queue *q, struct nic_entry *entry) {
	entry->pending--;
	if (entry->held) q->peers[entry->op.peer].probed = entry->command;
}

static inline void push(struct nic_queue *q, struct nic_entry *entry, const struct nic_op *op, uint8_t flags) {
	// A library may keep a batch for each peer, so one must end before the next peer's begins.
	struct nic_command *last = command_of(q, q->made);
	if (last->op.peer != op->peer) last->flags &= ~NIC_MORE;
	entry->command = ++q->made;
	entry->pending++;
	struct nic_command *command = command_of(q, q->made);
	command->op = *op, command->flags = flags, command->tag = entry - q->entries;
}

static void issue(struct nic_queue *q, struct nic_entry *entry, const struct nic_op *op, uint8_t flags) {
	if (op->bytes == 0) return; // some providers neither send nor complete an empty transfer
	if (op->bytes > q->max_bytes) flags &= ~NIC_MORE;
	if (entry->confirm) flags |= NIC_CONFIRM;
	if (op->order != NIC_UNORDERED && q->ordering == NIC_FENCED) flags |= NIC_FENCE;
	push(q, entry, op, flags);
	if (!entry->confirm && op->kind != NIC_GET) q->peers[op->peer].unconfirmed = entry->command;
}

static void count_call(struct nic_queue *q) { __atomic_store_n(&q->calls, q->calls + 1, __ATOMIC_RELAXED); }

static enum nic_outcome post(struct nic_queue *q, const struct nic_op *op, unsigned flags, uint32_t tag) {
	count_call(q);
	enum nic_outcome outcome = q->driver.post(q->driver.port, op, flags, tag, &q->failure);
	count_call(q);
	return outcome;
}

// Posts the front of a command that is too long, and leaves the rest.
static enum nic_outcome post_fragment(struct nic_queue *q, struct nic_command *command) {
	struct nic_op *rest = &command->op, front = *rest;
	front.bytes = q->max_bytes;
	enum nic_outcome outcome = post(q, &front, command->flags | NIC_MORE, command->tag);
	if (outcome == NIC_STARTED) q->entries[command->tag].pending++;
	if (outcome <= NIC_STARTED) rest->offset += front.bytes, rest->local_offset += front.bytes, rest->bytes -= front.bytes;
	if (outcome <= NIC_STARTED && rest->order == NIC_UNORDERED) rest->order = NIC_AFTER_PREVIOUS; // to stay on one path
	return outcome;
}

// The last command that waits never carries NIC_MORE, and all are offered until they are taken. So no batch is left open.
static bool submit(struct nic_queue *q) {
	command_of(q, q->made)->flags &= ~NIC_MORE;
	while (q->submitted < q->made) {
		struct nic_command *command = command_of(q, q->submitted + 1);
		bool whole = command->op.bytes <= q->max_bytes;
		enum nic_outcome outcome = whole ? post(q, &command->op, command->flags, command->tag) : post_fragment(q, command);
		if (outcome > NIC_STARTED) return outcome == NIC_BUSY;
		if (whole && outcome == NIC_COMPLETE) complete(q, &q->entries[command->tag]);
		q->submitted += whole;
	}
	return true;
}

// Whether the library by itself keeps an operation behind unconfirmed ones.
static bool follows_unconfirmed(const struct nic_queue *q, uint8_t kind) {
	if (q->ordering == NIC_WRITES_IN_ORDER) return kind != NIC_GET;
	return q->ordering == NIC_RMA_IN_ORDER && kind != NIC_ADD;
}

// Asked of an operation before which none is held. It sends the probe if one is needed.
static bool may_go(struct nic_queue *q, uint64_t number, const struct nic_op *op) {
	struct nic_entry *entry = entry_of(q, number);
	const struct nic_peer *peer = &q->peers[op->peer];
	if (q->ordering == NIC_ADDS_IN_ORDER && op->kind == NIC_ADD) return true;
	bool confirmed = q->completed >= entry->after;
	uint64_t unconfirmed = peer->unconfirmed;
	if (op->order == NIC_AFTER_PREVIOUS) {
		const struct nic_entry *previous = entry_of(q, number - 1);
		if (previous->confirm) return is_complete(previous);
		confirmed = true, unconfirmed = previous->command;
	}
	if (unconfirmed > peer->probed && !follows_unconfirmed(q, op->kind) && !entry->probed) {
		entry->probed = true;
		push(q, entry, &(struct nic_op){.kind = NIC_PROBE, .peer = op->peer, .window = op->window, .value = op->kind}, 0);
	}
	return confirmed && !entry->pending;
}

// next is what follows the operation in its batch, or NULL.
static inline bool needs_confirming(const struct nic_queue *q, const struct nic_op *op, const struct nic_op *next) {
	switch (q->ordering) {
	case NIC_CONFIRMED:
	case NIC_STRIPED:
		return op->kind != NIC_GET;
	case NIC_RMA_IN_ORDER: // confirming a put that a signal is about to wait for saves the probe
		return op->kind == NIC_ADD ||
		       (op->kind != NIC_GET && next && next->kind == NIC_ADD && next->order != NIC_UNORDERED && next->peer == op->peer);
	default:
		return false;
	}
}

static bool must_wait(struct nic_queue *q, uint64_t number, const struct nic_op *op) {
	if (q->ordering == NIC_IN_ORDER || q->ordering == NIC_FENCED) return false;
	if (q->ordering == NIC_STRIPED && op->order == NIC_AFTER_PREVIOUS) return entry_of(q, number - 1)->held;
	if (op->order != NIC_UNORDERED) return q->held || !may_go(q, number, op);
	// Where every add is said to be in order, it must not pass a put that is held.
	return q->held && op->kind == NIC_ADD && (q->ordering == NIC_WRITES_IN_ORDER || q->ordering == NIC_ADDS_IN_ORDER);
}

static inline struct nic_entry *open_entry(struct nic_queue *q, const struct nic_op *op, const struct nic_op *next) {
	struct nic_entry *entry = entry_of(q, q->posted++);
	struct nic_peer *peer = &q->peers[op->peer];
	entry->probed = false;
	entry->command = 0;
	entry->after = peer->confirmed;
	if ((entry->confirm = needs_confirming(q, op, next))) peer->confirmed = q->posted;
	return entry;
}

static void accept(struct nic_queue *q, const struct nic_op *op, const struct nic_op *next) {
	uint64_t number = q->posted;
	struct nic_entry *entry = open_entry(q, op, next);
	if (!must_wait(q, number, op)) return issue(q, entry, op, NIC_MORE);
	entry->held = true;
	entry->op = *op;
	if (q->held++ == 0) q->first_held = number;
}

// Sends the held operations whose turn has come. A probe may be answered on the spot, and then costs no round trip.
static bool release(struct nic_queue *q) {
	for (; q->held; q->first_held++) {
		struct nic_entry *entry = entry_of(q, q->first_held);
		if (!entry->held) continue;
		may_go(q, q->first_held, &entry->op);
		if (!submit(q)) return false;
		retire(q);
		if (!may_go(q, q->first_held, &entry->op)) return true;
		entry->held = false, q->held--;
		issue(q, entry, &entry->op, 0); // the batch that it came in has gone
	}
	return submit(q);
}

// A plain operation becomes one command, and waits for nothing.
static inline bool is_plain(const struct nic_queue *q, const struct nic_op *op) {
	return op->order == NIC_UNORDERED && op->bytes - 1 < q->max_bytes && !needs_confirming(q, op, NULL);
}

// Does for leading plain operations to one peer what accept, submit and retire would, while nothing else waits. It
// keeps the books once for them all, since a library can take a short put in less time than they need.
// It returns how many were taken, and sets the refusal if the library did not take the next.
static inline __attribute__((always_inline)) uint64_t post_plain(struct nic_queue *q, const struct nic_op *ops, uint64_t count, enum nic_outcome *refusal) {
	uint64_t plain = 0, taken = 0, writes = 0, first = q->posted, first_started = count;
	while (plain < count && is_plain(q, &ops[plain]) && ops[plain].peer == ops->peer) plain++;
	if (plain < count && plain > 0) plain--; // whether a command follows that one at once is not known yet
	count_call(q);
	for (; taken < plain; taken++) {
		uint32_t tag = (first + taken) & q->slot_mask;
		enum nic_outcome outcome = q->driver.post(q->driver.port, &ops[taken], taken + 1 < count ? NIC_MORE : 0, tag, &q->failure);
		if (outcome > NIC_STARTED) {
			*refusal = outcome;
			break;
		}
		if (outcome == NIC_STARTED) q->entries[tag].pending = 1, first_started = taken < first_started ? taken : first_started;
		if (ops[taken].kind != NIC_GET) writes = taken + 1;
	}
	count_call(q);
	if (taken == 0) return 0;
	if (writes) q->peers[ops->peer].unconfirmed = q->made + writes;
	if (q->completed == first) q->completed += taken < first_started ? taken : first_started;
	struct nic_entry *last = entry_of(q, first + taken - 1); // which the next operation may have to follow
	last->confirm = false;
	last->command = q->submitted = q->made += taken;
	q->posted += taken;
	return taken;
}

static inline bool is_whole_put(const struct nic_queue *q, const struct nic_op *op) {
	return op->kind <= NIC_PUT_VALUE && op->order == NIC_UNORDERED && op->bytes - 1 < q->max_bytes;
}

// Hands over a leading put and its signal as one command, while nothing else waits. It returns as post_plain does.
static inline uint64_t post_put_signal(struct nic_queue *q, const struct nic_op *ops, uint64_t count, enum nic_outcome *refusal) {
	if (count < 2 || !q->driver.put_signal || ops[1].kind != NIC_ADD || ops[1].order == NIC_UNORDERED || ops[1].peer != ops->peer || !is_whole_put(q, ops))
		return 0;
	struct nic_peer *peer = &q->peers[ops->peer];
	if (ops[1].order == NIC_AFTER_ALL && q->completed < peer->confirmed) return 0;
	bool more = count > 2 && ops[2].peer == ops->peer && is_whole_put(q, &ops[2]);
	count_call(q);
	enum nic_outcome outcome = q->driver.put_signal(q->driver.port, ops, more ? NIC_MORE : 0, q->posted & q->slot_mask, &q->failure);
	count_call(q);
	if (outcome == NIC_FAILED) *refusal = outcome;
	if (outcome > NIC_STARTED && outcome != NIC_PUT_STARTED) return 0;
	struct nic_entry *put = open_entry(q, &ops[0], NULL);
	put->pending = outcome != NIC_COMPLETE;
	put->command = q->submitted = ++q->made;
	if (!put->confirm) peer->unconfirmed = put->command;
	if (outcome == NIC_PUT_STARTED) return 1;
	// Operations retire in order, so the put's entry stands for both.
	open_entry(q, &ops[1], NULL)->command = put->command;
	retire(q);
	return 2;
}

static inline uint64_t post_batch(struct nic_queue *q, const struct nic_op *ops, uint64_t count, enum nic_outcome *refusal) {
	uint64_t taken = 0;
	for (uint64_t step = 1; step && taken < count && !*refusal; taken += step) {
		step = post_put_signal(q, ops + taken, count - taken, refusal);
		if (!step && !*refusal) step = post_plain(q, ops + taken, count - taken, refusal);
	}
	return taken;
}

static __attribute__((noinline)) bool post_rest(struct nic_queue *q, const struct nic_op *ops, uint64_t i, uint64_t count, enum nic_outcome refusal) {
	uint64_t held_before = q->held;
	for (; i < count; i++) accept(q, &ops[i], i + 1 < count ? &ops[i + 1] : NULL);
	uint64_t newly_held = q->held - held_before;
	bool well = refusal ? refusal == NIC_BUSY : release(q);
	q->round_trips += newly_held < q->held ? newly_held : q->held;
	retire(q);
	return well;
}

bool nic_post(struct nic_queue *q, const struct nic_op *ops, uint64_t count) {
	enum nic_outcome refusal = NIC_COMPLETE;
	uint64_t taken = 0;
	// A lone operation is the one whose latency counts, and gets code of its own without the loops.
	if (!q->held && q->submitted == q->made) taken = count == 1 ? post_plain(q, ops, 1, &refusal) : post_batch(q, ops, count, &refusal);
	return taken == count || post_rest(q, ops, taken, count, refusal);
}

bool nic_poll(struct nic_queue *q) {
	uint32_t tags[64];
	count_call(q);
	int count = q->driver.reap(q->driver.port, tags, 64, &q->failure);
	count_call(q);
	if (count < 0) return false;
	if (count == 0 && q->submitted == q->made) return true;
	for (int i = 0; i < count; i++) complete(q, &q->entries[tags[i]]);
	bool well = release(q);
	retire(q);
	return well;
}
