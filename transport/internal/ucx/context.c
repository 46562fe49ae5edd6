//go:build ucx && cgo

// The library, its context and its memory.
#include "library.h"

#include <dlfcn.h>
#include <sys/mman.h>

struct ucx_library ucp;

const char *ucx_bind(uintptr_t library) {
#define BIND(name) if (!(ucp.name = dlsym((void *)library, #name))) return #name;
	SYMBOLS(BIND)
	return NULL;
}

const char *ucx_version(void) { return ucp.ucp_get_version_string(); }

unsigned ucx_minor(void) {
	unsigned minor = UCP_API_MINOR;
	sscanf(ucx_version(), "%*u.%u", &minor);
	return minor;
}

ucp_context_h ucx_start(int peers, const char *devices, bool messages, struct nic_failure *failure) {
	ucp_config_t *config;
	ucs_status_t status = ucp.ucp_config_read(NULL, NULL, &config);
	if (status != UCS_OK) return fail(failure, -1, "ucp_config_read", status), NULL;
	if (*devices && (status = ucp.ucp_config_modify(config, "NET_DEVICES", devices)) != UCS_OK)
		return ucp.ucp_config_release(config), fail(failure, -1, "ucp_config_modify", status), NULL;
	ucp_params_t params = {
		.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
		.features = UCP_FEATURE_RMA | UCP_FEATURE_AMO64 | (messages ? UCP_FEATURE_AM : 0), .mt_workers_shared = 1, .estimated_num_eps = peers};
	// From 1.14 the other modes may block without a deadline. See probe in data.c for what makes this one safe.
	if (ucx_minor() >= 14) ucp.ucp_config_modify(config, "FENCE_MODE", "weak");
	ucp_context_h context;
	status = ucp.ucp_init_version(UCP_API_MAJOR, ucx_minor() < UCP_API_MINOR ? ucx_minor() : UCP_API_MINOR, &params, config, &context);
	ucp.ucp_config_release(config);
	if (status != UCS_OK) return fail(failure, -1, "ucp_init", status), NULL;
	return context;
}

void ucx_stop(ucp_context_h context) { ucp.ucp_cleanup(context); }

char *ucx_describe(ucp_context_h context) { return PRINTED(ucp_context_print_info, context); }

int ucx_has_cuda(ucp_context_h context) {
	ucp_context_attr_t abilities = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
	return ucp.ucp_context_query(context, &abilities) == UCS_OK && abilities.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA);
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
	if (memory->key) ucp.ucp_rkey_buffer_release(memory->key);
	if (memory->handle) TRY(-1, ucp_mem_unmap, context, memory->handle);
	// UCX caches registrations until it sees the C library give the pages up, and Go unmaps without
	// the C library. On shared memory this loses no data.
	if (memory->borrowed) madvise(memory->address, memory->bytes, MADV_DONTNEED);
	return 0;
}
