// What ofi.c sets up and data.c uses.
#ifndef GINBENCH_OFI_PORT_H
#define GINBENCH_OFI_PORT_H

#include <rdma/fi_errno.h>
#include <stdio.h>

#include "ofi.h"

#define SYMBOLS(X) X(fi_version) X(fi_getinfo) X(fi_dupinfo) X(fi_freeinfo) X(fi_fabric) X(fi_strerror)
#define DECLARE(name) __typeof__(name) *name;
extern __attribute__((visibility("hidden"))) struct ofi_library { SYMBOLS(DECLARE) } lib;

// A request is a command that the provider has. It holds what the provider may read or write later.
struct request {
	struct fi_context2 context; // first, so that a completion points at the request
	uint64_t value;
	uint32_t tag;
	int32_t peer;
	bool atomic;
	struct request *next;
};

struct window {
	struct fid_mr *mr;
	void *descriptor;
	char *memory;
	size_t bytes;
	bool has_dmabuf;
	int dmabuf;
	struct ofi_key *keys; // by peer
};

struct peer {
	fi_addr_t address;
	struct ofi_key spare_word;
	int atomics; // that are not complete
	// Whether the peer has carried out all that we sent it as immediate data.
	enum { CAUGHT_UP, BEHIND, ASKED } state;
	bool owed_answer;
};

struct ofi_port {
	struct nic_driver calls;
	const struct fi_info *info;
	struct ofi_ways ways;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_cq *cq;
	struct fid_av *av;
	struct fid_ep *ep;
	int rank, peer_count, owed_answers;
	struct peer *peers;
	uint64_t next_key;
	struct request *requests, *spare;
	struct window values;     // the requests, as memory that the provider can use
	struct window spare_word; // which peers write to when they have no data to send
	uint64_t spare_word_memory;
	struct window windows[NIC_WINDOWS];
};

static inline int fail(struct nic_failure *failure, int peer, const char *what, long code) {
	failure->peer = peer;
	failure->out_of_memory = code == -FI_ENOMEM || code == -FI_EPERM; // the latter at a limit of 0
	snprintf(failure->text, sizeof failure->text, "%s: %s", what, lib.fi_strerror(-code));
	return -1;
}

#define TRY(function, ...) do { \
	long code = function(__VA_ARGS__); \
	if (code < 0) return fail(failure, -1, #function, code); \
} while (0)

#endif
