//go:build ofi && cgo

#include "dmabuf.h"

#include <dlfcn.h>
#include <unistd.h>

#ifndef FI_MR_DMABUF
#define FI_MR_DMABUF (1ULL << 40)
struct fi_mr_dmabuf {
	int fd;
	uint64_t offset;
	size_t len;
	void *base_addr;
};
#endif

// Whoever has GPU memory has loaded the driver.
static int export_pages(uintptr_t first, size_t bytes) {
	enum { DMA_BUF_FD = 1 };
	void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
	if (!driver) return -1;
	int (*get_handle)(void *, uint64_t, size_t, int, unsigned long long) = dlsym(driver, "cuMemGetHandleForAddressRange");
	int fd;
	if (!get_handle || get_handle(&fd, first, bytes, DMA_BUF_FD, 0)) fd = -1;
	dlclose(driver);
	return fd;
}

int ofi_register_dmabuf(struct fid_domain *domain, const struct fi_mr_attr *attributes, struct fid_mr **region) {
	uintptr_t page = sysconf(_SC_PAGESIZE), start = (uintptr_t)attributes->mr_iov->iov_base, first = start & -page;
	struct fi_mr_dmabuf buffer = {.offset = start - first, .len = attributes->mr_iov->iov_len, .base_addr = (void *)first};
	if ((buffer.fd = export_pages(first, (buffer.offset + buffer.len + page - 1) & -page)) < 0) return -1;
	struct fi_mr_attr exported[2] = {*attributes}; // a newer library's attributes are longer
	exported->mr_iov = (const void *)&buffer;      // which shares a union with dmabuf
	if (fi_mr_regattr(domain, exported, FI_MR_DMABUF, region) == 0) return buffer.fd;
	close(buffer.fd);
	return -1;
}
