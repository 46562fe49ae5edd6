// Makes libfabric 2 look like version 1.19 on a node with nvidia_peermem, which takes GPU memory by its address.
// The stand-in's is the host's behind a tag, so data really moves. With REFUSE, the module is not loaded.
#include "interpose_fabric.h"

#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdlib.h>

static struct fi_ops_mr real_mr, mr_ops;
static struct fi_ops_domain real_domain, domain_ops;
static struct fi_ops_rma real_rma, rma_ops;

#define UNTAG(address) ((uint64_t)(address) & ~(1ULL << 62))

uint32_t fi_version(void) { return FI_VERSION(1, 19); }

static int regattr(struct fid *domain, const struct fi_mr_attr *attributes, uint64_t flags, struct fid_mr **region) {
	if (attributes->iface != FI_HMEM_CUDA) return real_mr.regattr(domain, attributes, flags, region);
	if (getenv("REFUSE")) return -FI_EFAULT;
	return real_mr.reg(domain, (void *)UNTAG(attributes->mr_iov->iov_base), attributes->mr_iov->iov_len, attributes->access, 0, attributes->requested_key, 0, region, NULL);
}

static ssize_t post(__typeof__(real_rma.readmsg) real, struct fid_ep *ep, struct fi_msg_rma message, uint64_t flags) {
	struct iovec local;
	struct fi_rma_iov remote = *message.rma_iov;
	if (message.iov_count) local = (struct iovec){(void *)UNTAG(message.msg_iov->iov_base), message.msg_iov->iov_len}, message.msg_iov = &local;
	remote.addr = UNTAG(remote.addr), message.rma_iov = &remote;
	return real(ep, &message, flags);
}

static ssize_t readmsg(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags) { return post(real_rma.readmsg, ep, *message, flags); }
static ssize_t writemsg(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags) { return post(real_rma.writemsg, ep, *message, flags); }

static int endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context) {
	int result = real_domain.endpoint(domain, info, ep, context);
	if (result) return result;
	rma_ops = real_rma = *(*ep)->rma;
	rma_ops.readmsg = readmsg, rma_ops.writemsg = writemsg;
	(*ep)->rma = &rma_ops;
	return 0;
}

static void on_domain(struct fid_domain *domain) {
	domain_ops = real_domain = *domain->ops;
	domain_ops.endpoint = endpoint;
	domain->ops = &domain_ops;
	mr_ops = real_mr = *domain->mr;
	mr_ops.regattr = regattr;
	domain->mr = &mr_ops;
}
