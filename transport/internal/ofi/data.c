//go:build ofi && cgo

// The data path: what the send queue calls.
#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "port.h"

// Immediate data is one of these kinds, in its two lowest bits. An add follows that with a window's slot, the index of a
// word and an amount. The others follow it with the sender's rank: once the target has come to a question, it has carried
// out every earlier add, and answers.
enum { AN_ADD, A_QUESTION, AN_ANSWER };
enum { KIND_BITS = 2, SLOT_BITS = 10, WORD_BITS = 32, AMOUNT_BITS = 20 };
_Static_assert(NIC_WINDOWS == 1 << SLOT_BITS, "a slot must fit");

static bool is_immediate(const struct ofi_port *port, const struct nic_op *add) {
	return port->ways.immediate_signals && !(add->offset / 8 >> WORD_BITS) && !(add->value >> AMOUNT_BITS);
}

static uint64_t encode_add(const struct nic_op *add) {
	return ((add->value << WORD_BITS | add->offset / 8) << SLOT_BITS | add->window % NIC_WINDOWS) << KIND_BITS | AN_ADD;
}

static uint64_t take_bits(uint64_t *data, int bits) {
	uint64_t low = *data & ((UINT64_C(1) << bits) - 1);
	return *data >>= bits, low;
}

static const uint32_t NO_TAG = UINT32_MAX; // of a request that is not the queue's

static enum nic_outcome conclude(struct ofi_port *port, int peer, uint32_t tag, bool atomic, ssize_t code, const char *call, struct nic_failure *failure) {
	if (code == -FI_EAGAIN) return NIC_BUSY;
	if (code < 0) return fail(failure, peer, call, code), NIC_FAILED;
	struct request *request = port->spare;
	request->tag = tag, request->peer = peer, request->atomic = atomic;
	port->peers[peer].atomics += atomic;
	port->spare = request->next;
	return NIC_STARTED;
}

static uint64_t flags_of(const struct ofi_port *port, unsigned asked) {
	uint64_t flags = FI_COMPLETION;
	if (asked & NIC_MORE && port->spare->next) flags |= FI_MORE; // not if this is the last that we can post
	return flags | (asked & NIC_FENCE ? FI_FENCE : 0);
}

static uint64_t completion_of(unsigned asked) { return asked & NIC_CONFIRM ? FI_DELIVERY_COMPLETE : FI_INJECT_COMPLETE; }

// Starts a put, a get or a probe. Any other kind of op is a write of one byte to the peer's spare word. Small writes carry no
// FI_INJECT. Providers send them inline without it, and with it rxm copies them to a bounce buffer.
static enum nic_outcome start_rma(struct ofi_port *port, const struct nic_op *op, unsigned asked, const uint64_t *immediate, uint32_t tag,
                                  struct nic_failure *failure) {
	struct request *request = port->spare;
	if (!request) return NIC_BUSY;
	const struct peer *peer = &port->peers[op->peer];
	request->value = op->value;
	struct iovec local = {&request->value, op->kind <= NIC_GET ? op->bytes : 1};
	void *descriptor = port->values.descriptor;
	if (op->kind == NIC_PUT || op->kind == NIC_GET) {
		const struct window *window = &port->windows[op->local_window % NIC_WINDOWS];
		local.iov_base = window->memory + op->local_offset;
		descriptor = window->descriptor;
	}
	struct fi_rma_iov target = {peer->spare_word.base, local.iov_len, peer->spare_word.key};
	if (op->kind != NIC_ADD) {
		struct ofi_key remote = port->windows[op->window % NIC_WINDOWS].keys[op->peer];
		target.addr = remote.base + op->offset, target.key = remote.key;
	}
	struct fi_msg_rma message = {.msg_iov = &local, .desc = &descriptor, .iov_count = 1, .addr = peer->address,
		.rma_iov = &target, .rma_iov_count = 1, .context = request, .data = immediate ? *immediate : 0};
	uint64_t flags = flags_of(port, asked);
	if (op->kind == NIC_GET || op->kind == NIC_PROBE) return conclude(port, op->peer, tag, false, fi_readmsg(port->ep, &message, flags), "fi_readmsg", failure);
	flags |= completion_of(asked) | (immediate ? FI_REMOTE_CQ_DATA : 0);
	return conclude(port, op->peer, tag, false, fi_writemsg(port->ep, &message, flags), "fi_writemsg", failure);
}

static enum nic_outcome write_spare_word(struct ofi_port *port, int peer, unsigned asked, const uint64_t *immediate, uint32_t tag, struct nic_failure *failure) {
	return start_rma(port, &(struct nic_op){.kind = NIC_ADD, .peer = peer}, asked, immediate, tag, failure);
}

static enum nic_outcome tell(struct ofi_port *port, int peer, int kind, struct nic_failure *failure) {
	return write_spare_word(port, peer, 0, &(uint64_t){(uint64_t)port->rank << KIND_BITS | kind}, NO_TAG, failure);
}

// The provider knows nothing of what immediate data means, so only the target can say that it has acted on it.
static enum nic_outcome await_answer(struct ofi_port *port, int rank, struct nic_failure *failure) {
	struct peer *peer = &port->peers[rank];
	if (peer->state == ASKED) return NIC_BUSY;
	enum nic_outcome outcome = tell(port, rank, A_QUESTION, failure);
	if (outcome != NIC_STARTED) return outcome;
	peer->state = ASKED;
	return NIC_BUSY;
}

static enum nic_outcome start_immediate(struct ofi_port *port, const struct nic_op *carrier, const struct nic_op *add, unsigned asked, uint32_t tag,
                                        struct nic_failure *failure) {
	enum nic_outcome outcome = start_rma(port, carrier, asked, &(uint64_t){encode_add(add)}, tag, failure);
	if (outcome == NIC_STARTED) port->peers[add->peer].state = BEHIND;
	return outcome;
}

static enum nic_outcome start_add(struct ofi_port *port, const struct nic_op *op, unsigned asked, uint32_t tag, struct nic_failure *failure) {
	if (is_immediate(port, op)) return start_immediate(port, op, op, asked, tag, failure);
	const struct peer *peer = &port->peers[op->peer];
	if (peer->state != CAUGHT_UP) return await_answer(port, op->peer, failure);
	struct request *request = port->spare;
	if (!request) return NIC_BUSY;
	request->value = op->value;
	struct ofi_key remote = port->windows[op->window % NIC_WINDOWS].keys[op->peer];
	struct fi_ioc operand = {&request->value, 1};
	struct fi_rma_ioc target = {remote.base + op->offset, 1, remote.key};
	struct fi_msg_atomic message = {.msg_iov = &operand, .desc = &port->values.descriptor, .iov_count = 1, .addr = peer->address,
		.rma_iov = &target, .rma_iov_count = 1, .datatype = FI_UINT64, .op = FI_SUM, .context = request};
	uint64_t flags = flags_of(port, asked) | completion_of(port->ways.confirm_atomics ? NIC_CONFIRM : asked);
	return conclude(port, op->peer, tag, true, fi_atomicmsg(port->ep, &message, flags), "fi_atomicmsg", failure);
}

static enum nic_outcome start_probe(struct ofi_port *port, const struct nic_op *op, uint32_t tag, struct nic_failure *failure) {
	const struct peer *peer = &port->peers[op->peer];
	if (port->ways.adds_in_order) {
		if (peer->state != CAUGHT_UP) return await_answer(port, op->peer, failure);
		if (peer->atomics) return NIC_BUSY;
		if (op->value != NIC_GET || !port->ways.gets_overtake) return NIC_COMPLETE;
	}
	if (port->ways.gets_overtake) return write_spare_word(port, op->peer, NIC_CONFIRM, NULL, tag, failure);
	return start_rma(port, op, 0, NULL, tag, failure);
}

static enum nic_outcome post(void *port, const struct nic_op *op, unsigned asked, uint32_t tag, struct nic_failure *failure) {
	if (op->kind == NIC_ADD) return start_add(port, op, asked, tag, failure);
	if (op->kind == NIC_PROBE) return start_probe(port, op, tag, failure);
	return start_rma(port, op, asked, NULL, tag, failure);
}

static enum nic_outcome put_signal(void *port, const struct nic_op *ops, unsigned asked, uint32_t tag, struct nic_failure *failure) {
	return is_immediate(port, &ops[1]) ? start_immediate(port, &ops[0], &ops[1], asked, tag, failure) : NIC_DECLINED;
}

static int read_error(struct ofi_port *port, struct nic_failure *failure) {
	struct fi_cq_err_entry entry[2] = {0}; // a newer library's entry is longer
	TRY(fi_cq_readerr, port->cq, entry, 0);
	char detail[128] = "";
	const char *said = fi_cq_strerror(port->cq, entry->prov_errno, entry->err_data, detail, sizeof detail);
	const struct request *request = entry->flags & FI_REMOTE_WRITE ? NULL : entry->op_context;
	failure->peer = request ? request->peer : -1;
	failure->out_of_memory = entry->err == FI_ENOMEM;
	snprintf(failure->text, sizeof failure->text, "an operation failed: %s (the provider says: %s)", lib.fi_strerror(entry->err),
	         said ? said : "nothing");
	return -1;
}

// Returns false for data that makes no sense here.
static bool act_on(struct ofi_port *port, uint64_t data) {
	int kind = take_bits(&data, KIND_BITS);
	if (kind == AN_ADD) {
		const struct window *window = &port->windows[take_bits(&data, SLOT_BITS)];
		uint64_t word = take_bits(&data, WORD_BITS);
		if (word >= window->bytes / 8) return false;
		__atomic_fetch_add((uint64_t *)window->memory + word, data, __ATOMIC_RELEASE);
		return true;
	}
	if (data >= (uint64_t)port->peer_count) return false;
	struct peer *peer = &port->peers[data];
	if (kind == AN_ANSWER) peer->state = CAUGHT_UP;
	else if (!peer->owed_answer) peer->owed_answer = true, port->owed_answers++;
	return true;
}

static bool answer(struct ofi_port *port, struct nic_failure *failure) {
	for (int rank = 0; port->owed_answers && rank < port->peer_count; rank++) {
		if (!port->peers[rank].owed_answer) continue;
		enum nic_outcome outcome = tell(port, rank, AN_ANSWER, failure);
		if (outcome == NIC_FAILED) return false;
		if (outcome == NIC_STARTED) port->peers[rank].owed_answer = false, port->owed_answers--;
	}
	return true;
}

static int reap(void *opaque, uint32_t *tags, int room, struct nic_failure *failure) {
	struct ofi_port *port = opaque;
	struct fi_cq_data_entry entries[room];
	ssize_t read = fi_cq_read(port->cq, entries, room); // which is also what drives manual progress
	if (read == -FI_EAVAIL) return read_error(port, failure);
	if (read < 0 && read != -FI_EAGAIN) return fail(failure, -1, "fi_cq_read", read);
	int count = 0;
	for (ssize_t i = 0; i < read; i++) {
		if (entries[i].flags & FI_REMOTE_WRITE) {
			if (!act_on(port, entries[i].data)) return fail(failure, -1, "a signal has come for memory that is in no window", -FI_EACCES);
			continue;
		}
		struct request *request = entries[i].op_context;
		if (request->tag != NO_TAG) tags[count++] = request->tag;
		port->peers[request->peer].atomics -= request->atomic;
		request->next = port->spare;
		port->spare = request;
	}
	return port->owed_answers && !answer(port, failure) ? -1 : count;
}

int ofi_greet(struct ofi_port *port, int peer, struct nic_failure *failure) {
	uint32_t none[16];
	if (reap(port, none, 16, failure) < 0) return -1;
	enum nic_outcome outcome = peer < 0 ? NIC_BUSY : write_spare_word(port, peer, 0, NULL, NO_TAG, failure);
	return outcome == NIC_FAILED ? -1 : outcome == NIC_STARTED;
}

const struct nic_driver *ofi_calls(struct ofi_port *port) {
	port->calls = (struct nic_driver){port, post, reap, port->ways.immediate_signals ? put_signal : NULL};
	return &port->calls;
}
