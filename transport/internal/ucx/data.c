//go:build ucx && cgo

// The data path: what the send queue calls.
#include "port.h"

#include <string.h>

// It may be called before the post has returned, so it only files the request.
static void on_completion(void *handle, ucs_status_t status, void *argument) {
	struct request *request = argument;
	request->status = status;
	request->next_done = request->port->done;
	request->port->done = request;
	ucp.ucp_request_free(handle);
}

// On mlx5 a fence is a flag on the next operation to leave. A request that UCX has queued would take it.
static bool would_lose_fence(const struct peer *peer) { return peer->mlx5 && peer->outstanding; }

// A fence costs no round trip, but orders only within a lane, or among stores that are done. Even in a lane, a put or a get by the
// NIC overtakes an add that the target's CPU carries out, and UCX may send device memory by rendezvous, which is behind only
// once complete.
static bool fence_will_do(const struct peer *peer, uint8_t follower) {
	if (peer->by_stores && !peer->outstanding) return true;
	bool follows_add = follower != NIC_ADD && peer->unflushed_add, rendezvous = peer->port->has_device_memory && peer->outstanding;
	return peer->one_lane && !follows_add && !rendezvous && !would_lose_fence(peer);
}

static ucs_status_ptr_t probe(struct peer *peer, uint8_t follower, const ucp_request_param_t *params) {
	if ((peer->needs_fence = fence_will_do(peer, follower))) return NULL; // post makes it, since other commands may come before the follower
	peer->unflushed_add = false;
	return ucp.ucp_ep_flush_nbx(peer->ep, params);
}

// Nothing is sent before the connection is whole, so any operation that has completed shows that it is.
static __attribute__((noinline)) enum nic_outcome get_ready(struct ucx_port *port, const struct nic_op *op, struct nic_failure *failure) {
	struct peer *peer = &port->peers[op->peer];
	int slot = op->window % NIC_WINDOWS;
	if (!port->spare) return NIC_BUSY;
	if (!port->windows[slot].remotes[op->peer].key && ucx_unpack(port, slot, op->peer, failure) < 0) return NIC_FAILED;
	if (!peer->wireup) return NIC_COMPLETE;
	ucs_status_t status = ucp.ucp_request_check_status(peer->wireup);
	if (status == UCS_INPROGRESS) return NIC_BUSY;
	ucp.ucp_request_free(peer->wireup);
	peer->wireup = NULL;
	return status == UCS_OK ? NIC_COMPLETE : (fail(failure, op->peer, "the connection failed", status), NIC_FAILED);
}

// UCX calls an add complete even if it has only queued it, and its queue has no limit. So one in this many is tracked
// until it has left, and with it those before it.
enum { ADDS_PER_REQUEST = 64 };

static ucs_status_ptr_t start_add(struct peer *peer, uint64_t address, ucp_rkey_h key, struct request *request, ucp_request_param_t *params) {
	params->op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | (++peer->adds % ADDS_PER_REQUEST ? 0 : UCP_OP_ATTR_FLAG_NO_IMM_CMPL);
	params->datatype = ucp_dt_make_contig(sizeof request->value);
	peer->unflushed_add = true;
	ucs_status_ptr_t result = ucp.ucp_atomic_op_nbx(peer->ep, UCP_ATOMIC_OP_ADD, &request->value, 1, address, key, params);
	if (!result || peer->port->done != request) return result;
	peer->port->done = request->next_done; // it left at once
	return UCS_STATUS_PTR(request->status);
}

// On TCP, UCX answers each put and add with a message of its own. An active message needs no answer, and can hold both.
static bool sends_messages(const struct peer *peer) { return peer->by_messages && !peer->port->has_device_memory; }

// Beyond this, copying the data out of the message costs more than the answers do.
enum { MAX_MESSAGE_BYTES = 32 << 10 };

// put may be NULL.
static ucs_status_ptr_t start_message(struct peer *peer, const struct nic_op *put, const struct nic_op *add, struct request *request, ucp_request_param_t *params) {
	request->signal = (struct signal){.signal_window = add->window % NIC_WINDOWS, .signal_offset = add->offset, .amount = add->value};
	const void *data = &request->value;
	if (put) {
		request->signal.window = put->window % NIC_WINDOWS, request->signal.offset = put->offset, request->value = put->value;
		if (put->kind == NIC_PUT) data = peer->port->windows[put->local_window % NIC_WINDOWS].memory + put->local_offset;
	}
	params->op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
	params->flags = UCP_AM_SEND_FLAG_EAGER;
	return ucp.ucp_am_send_nbx(peer->ep, SIGNAL_MESSAGE, &request->signal, sizeof request->signal, data, put ? put->bytes : 0, params);
}

static char *within(struct ucx_port *port, uint32_t slot, uint64_t offset, uint64_t bytes) {
	const struct window *window = &port->windows[slot % NIC_WINDOWS];
	return !window->on_device && offset <= window->bytes && bytes <= window->bytes - offset ? window->memory + offset : NULL;
}

ucs_status_t ucx_on_signal(void *opaque, const void *header, size_t header_bytes, void *data, size_t bytes, const ucp_am_recv_param_t *params) {
	struct ucx_port *port = opaque;
	struct signal signal = {.signal_offset = UINT64_MAX};
	if (header_bytes == sizeof signal && !(params->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV)) memcpy(&signal, header, sizeof signal);
	char *word = within(port, signal.signal_window, signal.signal_offset, 8), *to = bytes ? within(port, signal.window, signal.offset, bytes) : word;
	if (!word || !to) return fail(&port->broken, -1, "a signal has come for memory that is in no window", UCS_ERR_INVALID_ADDR), UCS_OK;
	if (bytes) memcpy(to, data, bytes);
	__atomic_fetch_add((uint64_t *)word, signal.amount, __ATOMIC_RELEASE);
	return UCS_OK;
}

static inline ucs_status_ptr_t start(struct peer *peer, const struct nic_op *op, const struct remote *remote, struct request *request, ucp_request_param_t *params) {
	uint64_t address = remote->base + op->offset;
	if (op->kind == NIC_PUT || op->kind == NIC_GET) {
		const struct window *window = &peer->port->windows[op->local_window % NIC_WINDOWS];
		if (window->on_device) params->memory_type = UCS_MEMORY_TYPE_CUDA;
#if UCP_API_MINOR >= 13
		params->op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
		params->memh = window->handle;
#endif
		void *local = window->memory + op->local_offset;
		if (op->kind == NIC_PUT) return ucp.ucp_put_nbx(peer->ep, local, op->bytes, address, remote->key, params);
		return ucp.ucp_get_nbx(peer->ep, local, op->bytes, address, remote->key, params);
	}
	request->value = op->value;
	if (op->kind == NIC_PUT_VALUE) return ucp.ucp_put_nbx(peer->ep, &request->value, op->bytes, address, remote->key, params);
	if (op->kind == NIC_ADD) return sends_messages(peer) ? start_message(peer, NULL, op, request, params) : start_add(peer, address, remote->key, request, params);
	params->op_attr_mask &= ~UCP_OP_ATTR_FIELD_MEMORY_TYPE;
	return probe(peer, op->value, params);
}

// UCX reads only the fields in the mask. Naming the memory's type and handle spares it two look-ups.
static inline void prepare(ucp_request_param_t *params, struct request *request) {
	params->op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
	params->cb.send = on_completion;
	params->user_data = request;
	params->memory_type = UCS_MEMORY_TYPE_HOST;
}

// A request completes as soon as its source is free, which is what GIN's flush means.
static inline enum nic_outcome conclude(struct peer *peer, ucs_status_ptr_t result, uint32_t tag, struct nic_failure *failure) {
	if (!result) return NIC_COMPLETE;
	struct ucx_port *port = peer->port;
	if (UCS_PTR_IS_ERR(result)) return fail(failure, peer - port->peers, "an operation was refused", UCS_PTR_STATUS(result)), NIC_FAILED;
	struct request *request = port->spare;
	port->spare = request->next;
	request->peer = peer, request->tag = tag;
	peer->outstanding++;
	return NIC_STARTED;
}

static inline const struct remote *remote_of(const struct ucx_port *port, const struct nic_op *op) {
	return &port->windows[op->window % NIC_WINDOWS].remotes[op->peer];
}

static inline enum nic_outcome send_one(struct peer *peer, const struct nic_op *op, bool fenced, uint32_t tag, struct nic_failure *failure) {
	struct ucx_port *port = peer->port;
	ucs_status_t status = fenced ? ucp.ucp_worker_fence(port->worker) : UCS_OK;
	if (status != UCS_OK) return fail(failure, op->peer, "ucp_worker_fence", status), NIC_FAILED;
	ucp_request_param_t params;
	prepare(&params, port->spare);
	return conclude(peer, start(peer, op, remote_of(port, op), port->spare, &params), tag, failure);
}

static enum nic_outcome post(void *opaque, const struct nic_op *op, unsigned flags, uint32_t tag, struct nic_failure *failure) {
	struct ucx_port *port = opaque;
	struct peer *peer = &port->peers[op->peer];
	if (__builtin_expect(!port->spare || !remote_of(port, op)->key || peer->wireup, 0)) {
		enum nic_outcome readiness = get_ready(port, op, failure);
		if (readiness != NIC_COMPLETE) return readiness;
	}
	bool fenced = op->order != NIC_UNORDERED && peer->needs_fence;
	if (fenced && would_lose_fence(peer)) return NIC_BUSY;
	return send_one(peer, op, fenced, tag, failure);
}

// It leaves to post whatever may need a flush. Into shared memory a short put is done when the call returns, and so is an add.
static enum nic_outcome put_signal(void *opaque, const struct nic_op *ops, unsigned flags, uint32_t tag, struct nic_failure *failure) {
	struct ucx_port *port = opaque;
	struct peer *peer = &port->peers[ops->peer];
	if (!port->spare || peer->wireup || !remote_of(port, &ops[0])->key || !remote_of(port, &ops[1])->key || ops->bytes > MAX_MESSAGE_BYTES)
		return NIC_DECLINED;
	if (sends_messages(peer)) {
		ucp_request_param_t params;
		prepare(&params, port->spare);
		return conclude(peer, start_message(peer, &ops[0], &ops[1], port->spare, &params), tag, failure);
	}
	if (!peer->by_stores || peer->outstanding || port->has_device_memory) return NIC_DECLINED;
	enum nic_outcome put = send_one(peer, &ops[0], false, tag, failure);
	if (put == NIC_STARTED) return NIC_PUT_STARTED;
	__atomic_thread_fence(__ATOMIC_RELEASE); // which is all that UCX's own fence does there
	return put == NIC_COMPLETE ? send_one(peer, &ops[1], false, tag, failure) : put;
}

static int reap(void *opaque, uint32_t *tags, int room, struct nic_failure *failure) {
	struct ucx_port *port = opaque;
	ucp.ucp_worker_progress(port->worker);
	if (port->broken.text[0]) return *failure = port->broken, -1;
	int count = 0;
	for (; count < room && port->done; count++) {
		struct request *request = port->done;
		if (request->status != UCS_OK) return fail(failure, request->peer - port->peers, "an operation failed", request->status);
		tags[count] = request->tag;
		request->peer->outstanding--;
		port->done = request->next_done;
		request->next = port->spare;
		port->spare = request;
	}
	return count;
}

const struct nic_driver *ucx_calls(struct ucx_port *port) {
	port->calls = (struct nic_driver){port, post, reap, put_signal};
	return &port->calls;
}
