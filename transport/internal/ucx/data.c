//go:build ucx && cgo

// The data path: what the send queue calls.
#include "port.h"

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

// A fence costs no round trip, but orders only within a lane. Even there, a put or a get by the NIC overtakes an add
// that the target's CPU carries out, and UCX may send device memory by rendezvous, which is behind only once complete.
static ucs_status_ptr_t probe(struct peer *peer, uint8_t follower, const ucp_request_param_t *params) {
	bool follows_add = follower != NIC_ADD && peer->unflushed_add, rendezvous = peer->port->has_device_memory && peer->outstanding;
	peer->needs_fence = peer->one_lane && !follows_add && !rendezvous && !would_lose_fence(peer);
	if (peer->needs_fence) return NULL; // post makes it, since other commands may come before the follower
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

static ucs_status_ptr_t start_other(struct peer *peer, const struct nic_op *op, const struct remote *remote, struct request *request,
                                    ucp_request_param_t *params) {
	request->value = op->value;
	params->memory_type = UCS_MEMORY_TYPE_HOST;
	switch (op->kind) {
	case NIC_PUT_VALUE:
		return ucp.ucp_put_nbx(peer->ep, &request->value, op->bytes, remote->base + op->offset, remote->key, params);
	case NIC_ADD:
		return start_add(peer, remote->base + op->offset, remote->key, request, params);
	default:
		params->op_attr_mask &= ~UCP_OP_ATTR_FIELD_MEMORY_TYPE;
		return probe(peer, op->value, params);
	}
}

// A request completes as soon as its source is free, which is what GIN's flush means.
static enum nic_outcome post(void *opaque, const struct nic_op *op, unsigned flags, uint32_t tag, struct nic_failure *failure) {
	struct ucx_port *port = opaque;
	struct peer *peer = &port->peers[op->peer];
	const struct remote *remote = &port->windows[op->window % NIC_WINDOWS].remotes[op->peer];
	struct request *request = port->spare;
	if (__builtin_expect(!request || !remote->key || peer->wireup, 0)) {
		enum nic_outcome readiness = get_ready(port, op, failure);
		if (readiness != NIC_COMPLETE) return readiness;
	}
	if (op->order != NIC_UNORDERED && peer->needs_fence) {
		if (would_lose_fence(peer)) return NIC_BUSY;
		ucs_status_t status = ucp.ucp_worker_fence(port->worker);
		if (status != UCS_OK) return fail(failure, op->peer, "ucp_worker_fence", status), NIC_FAILED;
	}
	// UCX reads only the fields in the mask. Naming the memory's type and handle spares it two look-ups.
	ucp_request_param_t params;
	params.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
	params.cb.send = on_completion;
	params.user_data = request;
	ucs_status_ptr_t result;
	if (op->kind == NIC_PUT || op->kind == NIC_GET) {
		const struct window *window = &port->windows[op->local_window % NIC_WINDOWS];
		params.memory_type = window->on_device ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST;
#if UCP_API_MINOR >= 13
		params.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
		params.memh = window->handle;
#endif
		void *local = window->memory + op->local_offset;
		result = op->kind == NIC_PUT ? ucp.ucp_put_nbx(peer->ep, local, op->bytes, remote->base + op->offset, remote->key, &params)
		                             : ucp.ucp_get_nbx(peer->ep, local, op->bytes, remote->base + op->offset, remote->key, &params);
	} else {
		result = start_other(peer, op, remote, request, &params);
	}
	if (!result) return NIC_COMPLETE;
	if (UCS_PTR_IS_ERR(result)) return fail(failure, op->peer, "an operation was refused", UCS_PTR_STATUS(result)), NIC_FAILED;
	port->spare = request->next;
	request->peer = peer, request->tag = tag;
	peer->outstanding++;
	return NIC_STARTED;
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
	port->calls = (struct nic_driver){port, post, reap};
	return &port->calls;
}
