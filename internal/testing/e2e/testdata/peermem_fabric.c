// Makes libfabric 2 look like version 1.19 on a node with nvidia_peermem, which takes GPU memory by its address.
// The stand-in's is the host's, so data really moves. With REFUSE, the module is not loaded.
#include "interpose_fabric.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>

static struct fi_ops_mr real_mr, mr_ops;

uint32_t fi_version(void) { return FI_VERSION(1, 19); }

static int regattr(struct fid *domain, const struct fi_mr_attr *attributes, uint64_t flags, struct fid_mr **region) {
	if (attributes->iface != FI_HMEM_CUDA) return real_mr.regattr(domain, attributes, flags, region);
	if (getenv("REFUSE")) return -FI_EFAULT;
	return real_mr.reg(domain, attributes->mr_iov->iov_base, attributes->mr_iov->iov_len, attributes->access, 0, attributes->requested_key, 0, region, NULL);
}

static void on_domain(struct fid_domain *domain) {
	mr_ops = real_mr = *domain->mr;
	mr_ops.regattr = regattr;
	domain->mr = &mr_ops;
}
