// UCP's functions, as ucx_bind found them, and their failures.
#ifndef GINBENCH_UCX_LIBRARY_H
#define GINBENCH_UCX_LIBRARY_H

#include <stdio.h>

#include "ucx.h"

#define SYMBOLS(X) \
	X(ucp_get_version_string) X(ucs_status_string) X(ucp_config_read) X(ucp_config_modify) X(ucp_config_release) \
	X(ucp_init_version) X(ucp_cleanup) X(ucp_context_print_info) X(ucp_mem_map) X(ucp_mem_query) X(ucp_mem_unmap) \
	X(ucp_rkey_pack) X(ucp_rkey_buffer_release) X(ucp_ep_rkey_unpack) X(ucp_rkey_destroy) X(ucp_worker_create) \
	X(ucp_worker_destroy) X(ucp_worker_get_address) X(ucp_worker_release_address) X(ucp_worker_progress) \
	X(ucp_worker_fence) X(ucp_ep_create) X(ucp_ep_print_info) X(ucp_ep_close_nbx) X(ucp_ep_flush_nbx) X(ucp_put_nbx) \
	X(ucp_get_nbx) X(ucp_atomic_op_nbx) X(ucp_request_check_status) X(ucp_request_free) X(ucp_worker_flush_nbx) \
	X(ucp_context_query) X(ucp_mem_advise) X(ucp_rkey_ptr) X(ucp_am_send_nbx) X(ucp_worker_set_am_recv_handler)
#define DECLARE(name) __typeof__(name) *name;
// Hidden, so that a call finds it without the global offset table.
extern __attribute__((visibility("hidden"))) struct ucx_library { SYMBOLS(DECLARE) } ucp;

static inline int fail(struct nic_failure *failure, int peer, const char *what, ucs_status_t status) {
	failure->peer = peer;
	// Whatever verbs refuses to set up is an I/O error.
	failure->out_of_memory = status == UCS_ERR_NO_MEMORY || status == UCS_ERR_IO_ERROR;
	snprintf(failure->text, sizeof failure->text, "%s: %s", what, ucp.ucs_status_string(status));
	return -1;
}

#define TRY(peer, function, ...) do { \
	ucs_status_t status = ucp.function(__VA_ARGS__); \
	if (status != UCS_OK) return fail(failure, peer, #function, status); \
} while (0)

// UCP names the transports that it has chosen only in text meant for people.
#define PRINTED(function, object) ({ \
	char *text = NULL; \
	size_t length; \
	FILE *stream = open_memstream(&text, &length); \
	if (stream) ucp.function(object, stream), fclose(stream); \
	text; \
})

#endif
