//go:build ucx && cgo

#include "ucx.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SYMBOLS(X) \
	X(ucp_get_version_string) X(ucs_status_string) X(ucp_config_read) X(ucp_config_modify) X(ucp_config_release) \
	X(ucp_init_version) X(ucp_cleanup) X(ucp_context_print_info) X(ucp_mem_map) X(ucp_mem_query) X(ucp_mem_unmap) \
	X(ucp_rkey_pack) X(ucp_rkey_buffer_release) X(ucp_ep_rkey_unpack) X(ucp_rkey_destroy) X(ucp_worker_create) \
	X(ucp_worker_destroy) X(ucp_worker_get_address) X(ucp_worker_release_address) X(ucp_worker_progress) \
	X(ucp_worker_fence) X(ucp_ep_create) X(ucp_ep_print_info) X(ucp_ep_close_nbx) X(ucp_ep_flush_nbx) X(ucp_put_nbx) \
	X(ucp_get_nbx) X(ucp_atomic_op_nbx) X(ucp_request_check_status) X(ucp_request_free) X(ucp_worker_flush_nbx) \
	X(ucp_context_query) X(ucp_mem_advise) X(ucp_rkey_ptr)
#define DECLARE(name) __typeof__(name) *name;
static struct { SYMBOLS(DECLARE) } lib;

const char *ucx_bind(uintptr_t library) {
#define BIND(name) if (!(lib.name = dlsym((void *)library, #name))) return #name;
	SYMBOLS(BIND)
	return NULL;
}

const char *ucx_version(void) { return lib.ucp_get_version_string(); }

static unsigned loaded_minor(void) {
	unsigned minor = UCP_API_MINOR;
	sscanf(ucx_version(), "%*u.%u", &minor);
	return minor;
}

// The protocols that are the default from 1.16 have no atomics in peer-failure mode. Without it the
// handler still hears of a broken connection, but requests may be left unfinished.
static int has_peer_failure_mode(void) { return loaded_minor() < 16; }

static int fail(struct nic_failure *failure, int peer, const char *what, ucs_status_t status) {
	failure->peer = peer;
	// Whatever verbs refuses to set up is an I/O error.
	failure->out_of_memory = status == UCS_ERR_NO_MEMORY || status == UCS_ERR_IO_ERROR;
	snprintf(failure->text, sizeof failure->text, "%s: %s", what, lib.ucs_status_string(status));
	return -1;
}

#define TRY(peer, function, ...) do { \
	ucs_status_t status = lib.function(__VA_ARGS__); \
	if (status != UCS_OK) return fail(failure, peer, #function, status); \
} while (0)

ucp_context_h ucx_start(int peers, struct nic_failure *failure) {
	ucp_config_t *config;
	ucs_status_t status = lib.ucp_config_read(NULL, NULL, &config);
	if (status != UCS_OK) return fail(failure, -1, "ucp_config_read", status), NULL;
	ucp_params_t params = {
		.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
		.features = UCP_FEATURE_RMA | UCP_FEATURE_AMO64, .mt_workers_shared = 1, .estimated_num_eps = peers};
	// From 1.14 the other modes may block without a deadline. See probe for what makes this one safe.
	if (loaded_minor() >= 14) lib.ucp_config_modify(config, "FENCE_MODE", "weak");
	ucp_context_h context;
	status = lib.ucp_init_version(UCP_API_MAJOR, loaded_minor() < UCP_API_MINOR ? loaded_minor() : UCP_API_MINOR, &params, config, &context);
	lib.ucp_config_release(config);
	if (status != UCS_OK) return fail(failure, -1, "ucp_init", status), NULL;
	return context;
}

void ucx_stop(ucp_context_h context) { lib.ucp_cleanup(context); }

// UCP names the transports that it has chosen only in text meant for people.
#define PRINTED(function, object) ({ \
	char *text = NULL; \
	size_t length; \
	FILE *stream = open_memstream(&text, &length); \
	if (stream) lib.function(object, stream), fclose(stream); \
	text; \
})

char *ucx_describe(ucp_context_h context) { return PRINTED(ucp_context_print_info, context); }

int ucx_has_cuda(ucp_context_h context) {
	ucp_context_attr_t abilities = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
	return lib.ucp_context_query(context, &abilities) == UCS_OK && abilities.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA);
}

int ucx_prefetch(ucp_context_h context, const struct ucx_memory *memory, size_t offset, size_t bytes, struct nic_failure *failure) {
	ucp_mem_advise_params_t params = {
		.field_mask = UCP_MEM_ADVISE_PARAM_FIELD_ADDRESS | UCP_MEM_ADVISE_PARAM_FIELD_LENGTH | UCP_MEM_ADVISE_PARAM_FIELD_ADVICE,
		.address = (char *)memory->address + offset, .length = bytes, .advice = UCP_MADV_WILLNEED};
	TRY(-1, ucp_mem_advise, context, memory->handle, &params);
	return 0;
}

int ucx_map(ucp_context_h context, void *address, size_t bytes, int on_device, bool lazily, struct ucx_memory *memory,
            struct nic_failure *failure) {
	ucp_mem_map_params_t params = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
		.address = address, .length = bytes, .flags = (address ? 0 : UCP_MEM_MAP_ALLOCATE) | (lazily ? UCP_MEM_MAP_NONBLOCK : 0)};
	if ((memory->on_device = on_device)) {
		if (!ucx_has_cuda(context))
			return fail(failure, -1, "this UCX, or its UCX_TLS, has no CUDA support and cannot register device memory", UCS_ERR_UNSUPPORTED);
		params.field_mask |= UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE;
		params.memory_type = UCS_MEMORY_TYPE_CUDA;
	}
	ucp_mem_attr_t attributes = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
	TRY(-1, ucp_mem_map, context, &params, &memory->handle);
	TRY(-1, ucp_mem_query, memory->handle, &attributes);
	memory->borrowed = address && !on_device;
	memory->address = address ? address : attributes.address;
	memory->bytes = bytes;
	TRY(-1, ucp_rkey_pack, context, memory->handle, &memory->key, &memory->key_bytes);
	return 0;
}

int ucx_unmap(ucp_context_h context, struct ucx_memory *memory, struct nic_failure *failure) {
	if (memory->key) lib.ucp_rkey_buffer_release(memory->key);
	if (memory->handle) TRY(-1, ucp_mem_unmap, context, memory->handle);
	// UCX caches registrations until it sees the C library give the pages up, and Go unmaps without
	// the C library. On shared memory this loses no data.
	if (memory->borrowed) madvise(memory->address, memory->bytes, MADV_DONTNEED);
	return 0;
}

struct peer {
	struct ucx_port *port;
	void *address;
	ucp_ep_h ep;
	char *description;
	ucs_status_ptr_t wireup; // a flush, which completes once every lane is connected
	bool one_lane, unflushed_add;
	int outstanding;
};

struct remote {
	uint64_t base;
	void *packed;
	ucp_rkey_h key;
};

struct window {
	char *memory;
	ucp_mem_h handle;
	int on_device;
	struct remote *remotes; // by peer
};

// A request is a command that has been submitted and not yet reaped.
struct request {
	struct ucx_port *port;
	struct peer *peer;
	uint64_t value;
	uint32_t tag;
	ucs_status_t status;
	struct request *next, *next_done;
};

struct ucx_port {
	struct nic_driver calls;
	ucp_worker_h worker;
	ucp_address_t *address;
	size_t address_bytes;
	int peer_count;
	bool has_device_memory;
	struct peer *peers;
	struct request *requests, *spare, *done;
	struct nic_failure broken; // the first failure that a callback heard of
	struct window windows[NIC_WINDOWS];
};

static int set_up(struct ucx_port *port, ucp_context_h context, int requests, struct nic_failure *failure) {
	if (!port->peers || !port->requests) return fail(failure, -1, "calloc", UCS_ERR_NO_MEMORY);
	for (int i = requests; i-- > 0; port->spare = &port->requests[i]) port->requests[i] = (struct request){.port = port, .next = port->spare};
	// gin lets one thread in at a time, but not always the same one.
	ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE, .thread_mode = UCS_THREAD_MODE_SERIALIZED};
	TRY(-1, ucp_worker_create, context, &params, &port->worker);
	TRY(-1, ucp_worker_get_address, port->worker, &port->address, &port->address_bytes);
	return 0;
}

struct ucx_port *ucx_open(ucp_context_h context, int peers, int depth, struct nic_failure *failure) {
	struct ucx_port *port = calloc(1, sizeof *port);
	if (!port) return fail(failure, -1, "calloc", UCS_ERR_NO_MEMORY), NULL;
	if ((port->peers = calloc(peers, sizeof *port->peers))) port->peer_count = peers;
	port->requests = calloc(depth + 1, sizeof *port->requests);
	if (set_up(port, context, depth + 1, failure) == 0) return port;
	ucx_close(port);
	return NULL;
}

static void briefly_await(struct ucx_port *port, ucs_status_ptr_t request) {
	if (!UCS_PTR_IS_PTR(request)) return;
	for (int turns = 0; turns < 1000 && lib.ucp_request_check_status(request) == UCS_INPROGRESS; turns++)
		if (!lib.ucp_worker_progress(port->worker)) usleep(100);
	lib.ucp_request_free(request);
}

void ucx_close(struct ucx_port *port) {
	// Everything has landed by now, but UCX complains unless it has read the last acknowledgements.
	if (port->worker) briefly_await(port, lib.ucp_worker_flush_nbx(port->worker, &(ucp_request_param_t){0}));
	for (int slot = 0; slot < NIC_WINDOWS; slot++) ucx_withdraw(port, slot);
	for (int i = 0; i < port->peer_count; i++) {
		struct peer *peer = &port->peers[i];
		if (peer->wireup) lib.ucp_request_free(peer->wireup);
		// Only a close by force needs nothing from the peer, which may be gone. Failing that, the
		// endpoint goes with the worker.
		if (peer->ep && has_peer_failure_mode()) {
			ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
			briefly_await(port, lib.ucp_ep_close_nbx(peer->ep, &params));
		}
		free(peer->address);
		free(peer->description);
	}
	if (port->address) lib.ucp_worker_release_address(port->worker, port->address);
	if (port->worker) lib.ucp_worker_destroy(port->worker);
	free(port->requests);
	free(port->peers);
	free(port);
}

const void *ucx_address(struct ucx_port *port, size_t *bytes) {
	*bytes = port->address_bytes;
	return port->address;
}

const char *ucx_describe_peer(struct ucx_port *port, int peer) { return port->peers[peer].description; }

bool ucx_has_one_lane(struct ucx_port *port, int peer) { return port->peers[peer].one_lane; }

void ucx_add_peer(struct ucx_port *port, int peer, void *address) {
	port->peers[peer] = (struct peer){.port = port, .address = address};
}

int ucx_expose(struct ucx_port *port, int slot, const struct ucx_memory *memory, size_t skip, struct nic_failure *failure) {
	port->windows[slot] = (struct window){(char *)memory->address + skip, memory->handle, memory->on_device,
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
		if (window->remotes[i].key) lib.ucp_rkey_destroy(window->remotes[i].key);
		free(window->remotes[i].packed);
	}
	free(window->remotes);
	*window = (struct window){0};
}

static void on_peer_failure(void *argument, ucp_ep_h ep, ucs_status_t status) {
	struct peer *peer = argument;
	if (!peer->port->broken.text[0]) fail(&peer->port->broken, peer - peer->port->peers, "the connection failed", status);
}

// It may be called before the post has returned, so it only files the request.
static void on_completion(void *handle, ucs_status_t status, void *argument) {
	struct request *request = argument;
	request->status = status;
	request->next_done = request->port->done;
	request->port->done = request;
	lib.ucp_request_free(handle);
}

// A datagram lane that has no active messages serves only to connect and to keep alive.
static int count_data_lanes(const char *description) {
	int lanes = 0;
	for (const char *lane = description; lane && (lane = strstr(lane, " lane[")); lane++) {
		char line[256];
		snprintf(line, sizeof line, "%.*s ", (int)strcspn(lane, "\n"), lane);
		lanes += !strstr(line, ":ud_") || strstr(line, " am ");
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
	peer->one_lane = count_data_lanes(peer->description) == 1;
	ucs_status_ptr_t flush = lib.ucp_ep_flush_nbx(peer->ep, &(ucp_request_param_t){0});
	if (UCS_PTR_IS_ERR(flush)) return fail(failure, rank, "ucp_ep_flush_nbx", UCS_PTR_STATUS(flush));
	peer->wireup = flush;
	return 0;
}

int ucx_unpack(struct ucx_port *port, int slot, int rank, struct nic_failure *failure) {
	struct peer *peer = &port->peers[rank];
	struct remote *remote = &port->windows[slot].remotes[rank];
	if (!peer->ep && connect_peer(port, rank, failure) < 0) return -1;
	TRY(rank, ucp_ep_rkey_unpack, peer->ep, remote->packed, &remote->key);
	return 0;
}

void *ucx_pointer(struct ucx_port *port, int slot, int peer) {
	const struct remote *remote = &port->windows[slot].remotes[peer];
	void *address;
	return lib.ucp_rkey_ptr(remote->key, remote->base, &address) == UCS_OK ? address : NULL;
}

// A fence costs no round trip, but orders only within a lane. Even there, a put or a get by the NIC overtakes an add
// that the target's CPU carries out, and UCX may send device memory by rendezvous, which is behind only once complete.
static ucs_status_ptr_t probe(struct peer *peer, uint8_t follower, const ucp_request_param_t *params) {
	bool follows_add = follower != NIC_ADD && peer->unflushed_add, rendezvous = peer->port->has_device_memory && peer->outstanding;
	if (peer->one_lane && !follows_add && !rendezvous) return UCS_STATUS_PTR(lib.ucp_worker_fence(peer->port->worker));
	peer->unflushed_add = false;
	return lib.ucp_ep_flush_nbx(peer->ep, params);
}

// Nothing is sent before the connection is whole, so any operation that has completed shows that it is.
static __attribute__((noinline)) enum nic_outcome get_ready(struct ucx_port *port, const struct nic_op *op, struct nic_failure *failure) {
	struct peer *peer = &port->peers[op->peer];
	int slot = op->window % NIC_WINDOWS;
	if (!port->spare) return NIC_BUSY;
	if (!port->windows[slot].remotes[op->peer].key && ucx_unpack(port, slot, op->peer, failure) < 0) return NIC_FAILED;
	if (!peer->wireup) return NIC_COMPLETE;
	ucs_status_t status = lib.ucp_request_check_status(peer->wireup);
	if (status == UCS_INPROGRESS) return NIC_BUSY;
	lib.ucp_request_free(peer->wireup);
	peer->wireup = NULL;
	return status == UCS_OK ? NIC_COMPLETE : (fail(failure, op->peer, "the connection failed", status), NIC_FAILED);
}

static ucs_status_ptr_t start_other(struct peer *peer, const struct nic_op *op, const struct remote *remote, struct request *request,
                                    ucp_request_param_t *params) {
	request->value = op->value;
	params->memory_type = UCS_MEMORY_TYPE_HOST;
	switch (op->kind) {
	case NIC_PUT_VALUE:
		return lib.ucp_put_nbx(peer->ep, &request->value, op->bytes, remote->base + op->offset, remote->key, params);
	case NIC_ADD:
		params->op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
		params->datatype = ucp_dt_make_contig(sizeof request->value);
		peer->unflushed_add = true;
		return lib.ucp_atomic_op_nbx(peer->ep, UCP_ATOMIC_OP_ADD, &request->value, 1, remote->base + op->offset, remote->key, params);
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
		result = op->kind == NIC_PUT ? lib.ucp_put_nbx(peer->ep, local, op->bytes, remote->base + op->offset, remote->key, &params)
		                             : lib.ucp_get_nbx(peer->ep, local, op->bytes, remote->base + op->offset, remote->key, &params);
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
	lib.ucp_worker_progress(port->worker);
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
