// Makes the real UCX name an mlx5 lane, and every third put look as if it waited for room until the next progress.
// It logs a letter for each call to the file WATCH_LOG.PID: p for a put, or w if it waits; a for an add; g for a get; f for a
// fence; F for a flush; and r for the progress that ends a wait.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static bool waiting;

static void note(char letter) {
	static int file = -1;
	char *path;
	if (file < 0 && asprintf(&path, "%s.%d", getenv("WATCH_LOG"), getpid()) > 0) file = creat(path, 0600);
	if (write(file, &letter, 1) != 1) abort();
}

void ucp_ep_print_info(ucp_ep_h ep, FILE *stream) {
	fputs("#  lane[0]:  0:rc_mlx5/mlx5_0:1.0 md[0] -> md[0]/ib/sysdev[255] rma#0 amo#0 am\n", stream);
}

ucs_status_ptr_t ucp_put_nbx(ucp_ep_h ep, const void *from, size_t bytes, uint64_t to, ucp_rkey_h key, const ucp_request_param_t *given) {
	static int puts;
	ucp_request_param_t params = *given;
	bool waits = ++puts % 3 == 0;
	if (waits) params.op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL, waiting = true;
	note(waits ? 'w' : 'p');
	return REAL(ucp_put_nbx)(ep, from, bytes, to, key, &params);
}

ucs_status_ptr_t ucp_atomic_op_nbx(ucp_ep_h ep, ucp_atomic_op_t op, const void *value, size_t count, uint64_t to, ucp_rkey_h key,
                                   const ucp_request_param_t *params) {
	return note('a'), REAL(ucp_atomic_op_nbx)(ep, op, value, count, to, key, params);
}

ucs_status_ptr_t ucp_get_nbx(ucp_ep_h ep, void *to, size_t bytes, uint64_t from, ucp_rkey_h key, const ucp_request_param_t *params) {
	return note('g'), REAL(ucp_get_nbx)(ep, to, bytes, from, key, params);
}

ucs_status_t ucp_worker_fence(ucp_worker_h worker) { return note('f'), REAL(ucp_worker_fence)(worker); }

ucs_status_ptr_t ucp_ep_flush_nbx(ucp_ep_h ep, const ucp_request_param_t *params) { return note('F'), REAL(ucp_ep_flush_nbx)(ep, params); }

unsigned ucp_worker_progress(ucp_worker_h worker) {
	if (waiting) note('r');
	waiting = false;
	return REAL(ucp_worker_progress)(worker);
}
