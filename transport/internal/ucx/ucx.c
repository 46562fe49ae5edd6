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
	int lanes;
	int outstanding;
};

struct remote {
	uint64_t base;
	void *packed;
	ucp_rkey_h key;
};

struct window {
	char *memory;
	int on_device;
	struct remote *remotes; // by peer
};

// A request is a command that has been submitted and not yet reaped.
struct request {
	struct peer *peer;
	uint64_t value;
	uint32_t tag;
	struct request *next;
};

struct ucx_port {
	ucp_worker_h worker;
	ucp_address_t *address;
	size_t address_bytes;
	int peer_count;
	struct peer *peers;
	struct request *requests, *spare, *done;
	struct nic_failure broken; // the first failure that a callback heard of
	struct window windows[NIC_WINDOWS];
};

static int set_up(struct ucx_port *port, ucp_context_h context, int requests, struct nic_failure *failure) {
	if (!port->peers || !port->requests) return fail(failure, -1, "calloc", UCS_ERR_NO_MEMORY);
	for (int i = requests; i-- > 0; port->spare = &port->requests[i]) port->requests[i].next = port->spare;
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

void ucx_add_peer(struct ucx_port *port, int peer, void *address) {
	port->peers[peer] = (struct peer){.port = port, .address = address};
}

int ucx_expose(struct ucx_port *port, int slot, const struct ucx_memory *memory, size_t skip, struct nic_failure *failure) {
	port->windows[slot] = (struct window){(char *)memory->address + skip, memory->on_device, calloc(port->peer_count, sizeof(struct remote))};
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

static void note_failure(struct peer *peer, const char *what, ucs_status_t status) {
	if (!peer->port->broken.text[0]) fail(&peer->port->broken, peer - peer->port->peers, what, status);
}

static void on_peer_failure(void *peer, ucp_ep_h ep, ucs_status_t status) { note_failure(peer, "the connection failed", status); }

static void finish(struct request *request) {
	struct ucx_port *port = request->peer->port;
	request->peer->outstanding--;
	request->next = port->done;
	port->done = request;
}

static void on_completion(void *handle, ucs_status_t status, void *argument) {
	struct request *request = argument;
	if (status != UCS_OK) note_failure(request->peer, "an operation failed", status);
	finish(request);
	lib.ucp_request_free(handle);
}

static int connect_peer(struct ucx_port *port, int rank, struct nic_failure *failure) {
	struct peer *peer = &port->peers[rank];
	ucp_ep_params_t params = {
		.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER,
		.address = peer->address, .err_handler = {on_peer_failure, peer},
		.err_mode = has_peer_failure_mode() ? UCP_ERR_HANDLING_MODE_PEER : UCP_ERR_HANDLING_MODE_NONE};
	TRY(rank, ucp_ep_create, port->worker, &params, &peer->ep);
	peer->description = PRINTED(ucp_ep_print_info, peer->ep);
	for (const char *rest = peer->description; rest && (rest = strstr(rest, " lane[")); rest++) peer->lanes++;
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

// A fence orders only within a lane, and only what has already reached it. Otherwise it takes a
// flush, which waits for the target.
static ucs_status_ptr_t probe(struct peer *peer, const ucp_request_param_t *params) {
	if (peer->lanes == 1 && peer->outstanding == 0) return UCS_STATUS_PTR(lib.ucp_worker_fence(peer->port->worker));
	return lib.ucp_ep_flush_nbx(peer->ep, params);
}

// A request completes as soon as its source is free, which is what GIN's flush means.
static int post(struct ucx_port *port, const struct nic_command *command, struct request *request, struct nic_failure *failure) {
	struct peer *peer = &port->peers[command->peer];
	struct remote *remote = &port->windows[command->window].remotes[command->peer];
	if (!remote->key && ucx_unpack(port, command->window, command->peer, failure) < 0) return -1;

	request->peer = peer;
	request->value = command->value;
	request->tag = command->tag;
	struct request *next_spare = request->next; // a callback may relink the request before its call returns
	ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
		.cb.send = on_completion, .user_data = request};
	uint64_t target = remote->base + command->offset;
	void *local = &request->value;
	params.memory_type = UCS_MEMORY_TYPE_HOST; // saying so spares UCX finding out at every call
	if (command->kind == NIC_PUT || command->kind == NIC_GET) {
		const struct window *window = &port->windows[command->local_window];
		local = window->memory + command->local_offset;
		if (window->on_device) params.memory_type = UCS_MEMORY_TYPE_CUDA;
	}
	if (command->kind != NIC_PROBE) params.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
	ucs_status_ptr_t result;
	switch (command->kind) {
	case NIC_GET:
		result = lib.ucp_get_nbx(peer->ep, local, command->bytes, target, remote->key, &params);
		break;
	case NIC_ADD:
		params.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
		params.datatype = ucp_dt_make_contig(sizeof request->value);
		result = lib.ucp_atomic_op_nbx(peer->ep, UCP_ATOMIC_OP_ADD, local, 1, target, remote->key, &params);
		break;
	case NIC_PROBE:
		result = probe(peer, &params);
		break;
	default:
		result = lib.ucp_put_nbx(peer->ep, local, command->bytes, target, remote->key, &params);
	}
	if (UCS_PTR_IS_ERR(result)) return fail(failure, command->peer, "an operation was refused", UCS_PTR_STATUS(result));
	port->spare = next_spare;
	peer->outstanding++;
	if (!result) finish(request);
	return 0;
}

int ucx_submit(struct ucx_port *port, const struct nic_command *commands, int count, struct nic_failure *failure) {
	int taken = 0;
	while (taken < count && port->spare && post(port, &commands[taken], port->spare, failure) == 0) taken++;
	return taken;
}

int ucx_reap(struct ucx_port *port, uint32_t *tags, int room, struct nic_failure *failure) {
	lib.ucp_worker_progress(port->worker);
	if (port->broken.text[0]) return *failure = port->broken, -1;
	int count = 0;
	for (; count < room && port->done; count++) {
		struct request *request = port->done;
		tags[count] = request->tag;
		port->done = request->next;
		request->next = port->spare;
		port->spare = request;
	}
	return count;
}
