//go:build ucx && cgo

// A worker, with its endpoints and keys.
#include "port.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The protocols that are the default from 1.16 have no atomics in peer-failure mode. Without it the
// handler still hears of a broken connection, but requests may be left unfinished.
static int has_peer_failure_mode(void) { return ucx_minor() < 16; }

static int set_up(struct ucx_port *port, ucp_context_h context, int requests, struct nic_failure *failure) {
	if (!port->peers || !port->requests) return fail(failure, -1, "calloc", UCS_ERR_NO_MEMORY);
	for (int i = requests; i-- > 0; port->spare = &port->requests[i]) port->requests[i] = (struct request){.port = port, .next = port->spare};
	// gin lets one thread in at a time, but not always the same one.
	ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE, .thread_mode = UCS_THREAD_MODE_SERIALIZED};
	TRY(-1, ucp_worker_create, context, &params, &port->worker);
	TRY(-1, ucp_worker_get_address, port->worker, &port->address, &port->address_bytes);
	ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
		.id = SIGNAL_MESSAGE, .cb = ucx_on_signal, .arg = port};
	if (port->takes_messages) TRY(-1, ucp_worker_set_am_recv_handler, port->worker, &handler);
	return 0;
}

struct ucx_port *ucx_open(ucp_context_h context, int peers, int depth, bool messages, struct nic_failure *failure) {
	struct ucx_port *port = calloc(1, sizeof *port);
	if (!port) return fail(failure, -1, "calloc", UCS_ERR_NO_MEMORY), NULL;
	if ((port->peers = calloc(peers, sizeof *port->peers))) port->peer_count = peers;
	port->takes_messages = messages;
	port->requests = calloc(depth + 1, sizeof *port->requests);
	if (set_up(port, context, depth + 1, failure) == 0) return port;
	ucx_close(port, false);
	return NULL;
}

static void briefly_await(struct ucx_port *port, ucs_status_ptr_t request) {
	if (!UCS_PTR_IS_PTR(request)) return;
	for (int turns = 0; turns < 1000 && ucp.ucp_request_check_status(request) == UCS_INPROGRESS; turns++)
		if (!ucp.ucp_worker_progress(port->worker)) usleep(100);
	ucp.ucp_request_free(request);
}

bool ucx_close(struct ucx_port *port, bool failed) {
	for (int i = 0; i < port->peer_count; i++) failed |= port->peers[i].outstanding > 0;
	ucs_status_ptr_t flush = port->worker ? ucp.ucp_worker_flush_nbx(port->worker, &(ucp_request_param_t){0}) : NULL;
	// UCX crashes if it has to cancel an add that it has queued: before 1.16 by a stray pointer, and later on purpose.
	if (failed && UCS_PTR_IS_PTR(flush)) return false;
	// Everything has landed by now, but UCX complains unless it has read the last acknowledgements.
	briefly_await(port, flush);
	for (int slot = 0; slot < NIC_WINDOWS; slot++) ucx_withdraw(port, slot);
	for (int i = 0; i < port->peer_count; i++) {
		struct peer *peer = &port->peers[i];
		if (peer->wireup) ucp.ucp_request_free(peer->wireup);
		// Only a close by force needs nothing from the peer, which may be gone. Failing that, the
		// endpoint goes with the worker.
		if (peer->ep && has_peer_failure_mode()) {
			ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
			briefly_await(port, ucp.ucp_ep_close_nbx(peer->ep, &params));
		}
		free(peer->address);
		free(peer->description);
	}
	if (port->address) ucp.ucp_worker_release_address(port->worker, port->address);
	if (port->worker) ucp.ucp_worker_destroy(port->worker);
	free(port->requests);
	free(port->peers);
	free(port);
	return true;
}

const void *ucx_address(struct ucx_port *port, size_t *bytes) {
	*bytes = port->address_bytes;
	return port->address;
}

const char *ucx_describe_peer(struct ucx_port *port, int peer) { return port->peers[peer].description; }

bool ucx_is_fenced(struct ucx_port *port, int peer) { return port->peers[peer].one_lane || port->peers[peer].by_stores; }

void ucx_add_peer(struct ucx_port *port, int peer, void *address, bool messages) {
	port->peers[peer] = (struct peer){.port = port, .address = address, .by_messages = messages && port->takes_messages};
}

int ucx_expose(struct ucx_port *port, int slot, const struct ucx_memory *memory, size_t skip, struct nic_failure *failure) {
	port->windows[slot] = (struct window){(char *)memory->address + skip, memory->bytes - skip, memory->handle, memory->on_device,
		calloc(port->peer_count, sizeof(struct remote))};
	port->has_device_memory |= memory->on_device;
	return port->windows[slot].remotes ? 0 : fail(failure, -1, "calloc", UCS_ERR_NO_MEMORY);
}

void ucx_attach(struct ucx_port *port, int slot, int peer, uint64_t base, void *key) {
	port->windows[slot].remotes[peer] = (struct remote){.base = base, .packed = key};
}

void ucx_withdraw(struct ucx_port *port, int slot) {
	struct window *window = &port->windows[slot];
	for (int i = 0; window->remotes && i < port->peer_count; i++) {
		if (window->remotes[i].key) ucp.ucp_rkey_destroy(window->remotes[i].key);
		free(window->remotes[i].packed);
	}
	free(window->remotes);
	*window = (struct window){0};
}

static void on_peer_failure(void *argument, ucp_ep_h ep, ucs_status_t status) {
	struct peer *peer = argument;
	if (!peer->port->broken.text[0]) fail(&peer->port->broken, peer - peer->port->peers, "the connection failed", status);
}

// Counts those whose line has a word. A datagram lane that has no active messages serves only to connect and to keep alive.
static int count_data_lanes(const char *description, const char *word) {
	int lanes = 0;
	for (const char *lane = description; lane && (lane = strstr(lane, " lane[")); lane++) {
		char line[256];
		snprintf(line, sizeof line, "%.*s ", (int)strcspn(lane, "\n"), lane);
		lanes += strstr(line, word) && (!strstr(line, ":ud_") || strstr(line, " am "));
	}
	return lanes;
}

static int connect_peer(struct ucx_port *port, int rank, struct nic_failure *failure) {
	struct peer *peer = &port->peers[rank];
	ucp_ep_params_t params = {
		.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER,
		.address = peer->address, .err_handler = {on_peer_failure, peer},
		.err_mode = has_peer_failure_mode() ? UCP_ERR_HANDLING_MODE_PEER : UCP_ERR_HANDLING_MODE_NONE};
	TRY(rank, ucp_ep_create, port->worker, &params, &peer->ep);
	peer->description = PRINTED(ucp_ep_print_info, peer->ep);
	int lanes = count_data_lanes(peer->description, "");
	peer->one_lane = lanes == 1;
	peer->by_stores = lanes > 0 && lanes == count_data_lanes(peer->description, "/memory");
	peer->by_messages &= peer->one_lane && count_data_lanes(peer->description, ":tcp/");
	peer->mlx5 = peer->one_lane && strstr(peer->description, "mlx5");
	ucs_status_ptr_t flush = ucp.ucp_ep_flush_nbx(peer->ep, &(ucp_request_param_t){0});
	if (UCS_PTR_IS_ERR(flush)) return fail(failure, rank, "ucp_ep_flush_nbx", UCS_PTR_STATUS(flush));
	peer->wireup = flush;
	return 0;
}

int ucx_unpack(struct ucx_port *port, int slot, int rank, struct nic_failure *failure) {
	struct peer *peer = &port->peers[rank];
	struct remote *remote = &port->windows[slot].remotes[rank];
	if (!peer->ep && connect_peer(port, rank, failure) < 0) return -1;
	TRY(rank, ucp_ep_rkey_unpack, peer->ep, remote->packed, &remote->key);
	peer->by_stores = peer->by_stores && ucx_pointer(port, slot, rank);
	return 0;
}

void *ucx_pointer(struct ucx_port *port, int slot, int peer) {
	const struct remote *remote = &port->windows[slot].remotes[peer];
	void *address;
	return ucp.ucp_rkey_ptr(remote->key, remote->base, &address) == UCS_OK ? address : NULL;
}
