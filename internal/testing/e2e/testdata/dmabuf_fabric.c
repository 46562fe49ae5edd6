// Makes libfabric 2 look like version 1.MINOR on a node without nvidia_peermem. It takes GPU memory only as a
// dma-buf, and only from a caller that asked for 1.20. It registers a mapping of the stand-in's file in its place.
#include "interpose_fabric.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <sys/mman.h>

static struct fi_ops_mr real_mr, mr_ops;
static uint32_t asked;

uint32_t fi_version(void) { return FI_VERSION(1, atoi(getenv("MINOR"))); }

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints, struct fi_info **list) {
	asked = version;
	return ((__typeof__(fi_getinfo) *)dlsym(RTLD_NEXT, "fi_getinfo"))(version, node, service, flags, hints, list);
}

static int regattr(struct fid *domain, const struct fi_mr_attr *attributes, uint64_t flags, struct fid_mr **region) {
	if (attributes->iface != FI_HMEM_CUDA) return real_mr.regattr(domain, attributes, flags, region);
	if (flags != 1ULL << 40 || asked < FI_VERSION(1, 20)) return flags ? -FI_EBADFLAGS : -FI_EFAULT;
	const struct { int fd; uint64_t offset; size_t bytes; void *base; } *buffer = (const void *)attributes->mr_iov;
	char *memory = mmap(NULL, buffer->offset + buffer->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, buffer->fd, 0);
	if (memory == MAP_FAILED) return -FI_EBADF;
	return real_mr.reg(domain, memory + buffer->offset, buffer->bytes, attributes->access, 0, attributes->requested_key, 0, region, NULL);
}

static void on_domain(struct fid_domain *domain) {
	mr_ops = real_mr = *domain->mr;
	mr_ops.regattr = regattr;
	domain->mr = &mr_ops;
}
