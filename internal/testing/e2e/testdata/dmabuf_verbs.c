// Lets Soft-RoCE take a dma-buf of the stand-in for CUDA, which is a file: it maps that, and registers the mapping under the
// address that was asked for. With NO_DMABUF it refuses, as a NIC without GPUDirect does.
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t bytes, uint64_t iova, int fd, int access) {
	if (getenv("NO_DMABUF")) return errno = EOPNOTSUPP, NULL;
	char *pages = mmap(NULL, offset + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, lseek(fd, 0, SEEK_CUR));
	return pages == MAP_FAILED ? NULL : ibv_reg_mr_iova2(pd, pages + offset, bytes, iova, access);
}
