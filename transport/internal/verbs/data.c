//go:build cgo

// The data path: what the send queue calls. Once a peer is connected, it calls nothing but post_send and poll_cq.
#include <errno.h>
#include <unistd.h>

#include "port.h"

static bool ring(struct verbs_port *port) {
	if (!port->chained) return true;
	port->chain[port->chained - 1].next = NULL;
	port->chained = 0;
	if (!(port->refusal = post_send(port->chain_owner->sender->qp, port->chain))) return true;
	port->culprit = port->chain_owner;
	return false;
}

static enum nic_outcome busy(struct verbs_port *port) { return ring(port) ? NIC_BUSY : NIC_FAILED; }

static __attribute__((noinline)) enum nic_outcome await_connection(struct verbs_port *port, int rank) {
	struct verbs_wish wish = {port->number, rank};
	struct verbs_peer *peer = &port->peers[rank];
	if (!peer->wanted) peer->wanted = write(port->wishes, &wish, sizeof wish) == sizeof wish;
	return busy(port);
}

static inline void append(struct verbs_port *port, struct verbs_request *request, const struct nic_op *op, uint32_t flags) {
	struct ibv_send_wr *wr = &port->chain[port->chained];
	struct ibv_sge *local = &port->segments[port->chained++];
	const struct verbs_key *remote = &port->windows[op->window % NIC_WINDOWS].keys[op->peer];
	wr->wr_id = (uintptr_t)request;
	wr->next = wr + 1;
	wr->sg_list = local;
	wr->num_sge = 1;
	wr->send_flags = flags;
	if (op->kind == NIC_ADD) {
		*local = (struct ibv_sge){(uintptr_t)&request->fetched, sizeof request->fetched, port->requests_lkey};
		wr->opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
		wr->wr.atomic.remote_addr = remote->base + op->offset;
		wr->wr.atomic.compare_add = op->value;
		wr->wr.atomic.rkey = remote->strict;
		return;
	}
	if (op->kind == NIC_PUT_VALUE) {
		request->value = op->value;
		*local = (struct ibv_sge){(uintptr_t)&request->value, op->bytes, port->requests_lkey};
	} else {
		const struct verbs_window *window = &port->windows[op->local_window % NIC_WINDOWS];
		*local = (struct ibv_sge){window->base + op->local_offset, op->bytes, window->lkey};
	}
	bool ordered = op->order == NIC_AFTER_ALL;
	if (ordered) wr->send_flags |= IBV_SEND_FENCE; // without which a write may pass an atomic
	wr->opcode = op->kind == NIC_GET ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
	wr->wr.rdma.remote_addr = remote->base + op->offset;
	wr->wr.rdma.rkey = ordered ? remote->strict : remote->relaxed;
}

// A command is one or two work requests on one queue pair, of which the last is signalled.
static inline enum nic_outcome start(struct verbs_port *port, const struct nic_op *ops, int count, unsigned flags, uint32_t tag) {
	struct verbs_peer *peer = &port->peers[ops->peer];
	if (!__atomic_load_n(&peer->connected, __ATOMIC_ACQUIRE)) return await_connection(port, ops->peer);
	uint32_t turn = peer->current;
	if (ops->order == NIC_UNORDERED && ++turn == port->queue_pairs) turn = 0;
	struct verbs_sender *sender = &peer->senders[turn];
	struct verbs_request *request = port->spare;
	if (!request || sender->outstanding + count > port->send_depth) return busy(port);
	if (port->chained && (port->chain_owner->sender != sender || port->chained + count > VERBS_CHAIN) && !ring(port)) return NIC_FAILED;

	port->spare = request->next;
	port->chain_owner = request;
	peer->current = turn;
	sender->outstanding += count;
	*request = (struct verbs_request){.sender = sender, .tag = tag, .bytes = ops->bytes, .peer = ops->peer, .kind = ops->kind, .work_requests = count};
	for (int i = 0; i < count; i++) append(port, request, &ops[i], i + 1 == count ? IBV_SEND_SIGNALED : 0);
	return flags & NIC_MORE || ring(port) ? NIC_STARTED : NIC_FAILED;
}

static enum nic_outcome post(void *port, const struct nic_op *op, unsigned flags, uint32_t tag, struct nic_failure *unused) {
	return start(port, op, 1, flags, tag);
}

static enum nic_outcome put_signal(void *port, const struct nic_op *ops, unsigned flags, uint32_t tag, struct nic_failure *unused) {
	return start(port, ops, 2, flags, tag);
}

static int reap(void *opaque, uint32_t *tags, int room, struct nic_failure *unused) {
	struct verbs_port *port = opaque;
	if (__atomic_load_n(&port->stopped, __ATOMIC_ACQUIRE)) return -1;
	struct ibv_wc completions[room];
	int count = poll_cq(port->cq, room, completions);
	if (count < 0) port->refusal = EIO;
	for (int i = 0; i < count; i++) {
		struct verbs_request *request = (struct verbs_request *)completions[i].wr_id;
		if (completions[i].status != IBV_WC_SUCCESS) {
			port->failed = completions[i];
			port->culprit = request;
			return -1;
		}
		struct verbs_peer *peer = &port->peers[request->peer];
		if (request->bytes > peer->longest_landed) peer->longest_landed = request->bytes;
		request->sender->outstanding -= request->work_requests;
		tags[i] = request->tag;
		request->next = port->spare;
		port->spare = request;
	}
	return count;
}

const struct nic_driver *verbs_calls(struct verbs_port *port) {
	port->calls = (struct nic_driver){port, post, reap, put_signal};
	return &port->calls;
}
