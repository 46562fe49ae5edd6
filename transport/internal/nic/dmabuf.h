// Exports GPU memory as a dma-buf, which a NIC can register without a peer-memory module.
#ifndef GINBENCH_NIC_DMABUF_H
#define GINBENCH_NIC_DMABUF_H

#include <dlfcn.h>
#include <stdint.h>
#include <unistd.h>

// Returns a descriptor for the pages around the memory, which starts at the offset in them, or else -1. Whoever has
// GPU memory has loaded the driver, and must have made its context current.
static inline int nic_export_dmabuf(uintptr_t address, size_t bytes, uint64_t *offset) {
	enum { DMA_BUF_FD = 1 };
	uintptr_t page = sysconf(_SC_PAGESIZE);
	*offset = address % page;
	void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
	if (!driver) return -1;
	int (*get_handle)(void *, uint64_t, size_t, int, unsigned long long) = dlsym(driver, "cuMemGetHandleForAddressRange");
	int fd;
	if (!get_handle || get_handle(&fd, address - *offset, (*offset + bytes + page - 1) & -page, DMA_BUF_FD, 0)) fd = -1;
	dlclose(driver);
	return fd;
}

#endif
