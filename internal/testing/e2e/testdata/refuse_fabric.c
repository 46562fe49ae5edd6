// Makes the real libfabric refuse as a NIC would: to register more than MOST_BYTES, as under a low
// ulimit -l, and to deregister a region of BUSY_BYTES.
#include "interpose_fabric.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>

static struct fi_ops_mr real_mr, mr_ops;
static struct fi_ops busy_ops;

static size_t setting(const char *name) { return getenv(name) ? strtoull(getenv(name), NULL, 10) : SIZE_MAX; }

static int stay_busy(struct fid *region) { return -FI_EBUSY; }

static int reg(struct fid *domain, const void *memory, size_t bytes, uint64_t access, uint64_t offset, uint64_t key, uint64_t flags,
               struct fid_mr **region, void *context) {
	if (bytes > setting("MOST_BYTES")) return -FI_ENOMEM;
	int result = real_mr.reg(domain, memory, bytes, access, offset, key, flags, region, context);
	if (result == 0 && bytes == setting("BUSY_BYTES")) {
		busy_ops = *(*region)->fid.ops;
		busy_ops.close = stay_busy;
		(*region)->fid.ops = &busy_ops;
	}
	return result;
}

static void on_domain(struct fid_domain *domain) {
	mr_ops = real_mr = *domain->mr;
	mr_ops.reg = reg;
	domain->mr = &mr_ops;
}
