//go:build ofi && cgo

#include "dmabuf.h"

#include "../nic/dmabuf.h"

#ifndef FI_MR_DMABUF
#define FI_MR_DMABUF (1ULL << 40)
struct fi_mr_dmabuf {
	int fd;
	uint64_t offset;
	size_t len;
	void *base_addr;
};
#endif

int ofi_register_dmabuf(struct fid_domain *domain, const struct fi_mr_attr *attributes, struct fid_mr **region) {
	uintptr_t start = (uintptr_t)attributes->mr_iov->iov_base;
	struct fi_mr_dmabuf buffer = {.len = attributes->mr_iov->iov_len};
	if ((buffer.fd = nic_export_dmabuf(start, buffer.len, &buffer.offset)) < 0) return -1;
	buffer.base_addr = (void *)(start - buffer.offset);
	struct fi_mr_attr exported[2] = {*attributes}; // a newer library's attributes are longer
	exported->mr_iov = (const void *)&buffer;      // which shares a union with dmabuf
	if (fi_mr_regattr(domain, exported, FI_MR_DMABUF, region) == 0) return buffer.fd;
	close(buffer.fd);
	return -1;
}
