// Registering GPU memory by dma-buf, which libfabric offers from 1.20 on. It builds against older headers too.
#ifndef GINBENCH_OFI_DMABUF_H
#define GINBENCH_OFI_DMABUF_H

#include <rdma/fi_domain.h>

#define OFI_DMABUF_VERSION FI_VERSION(1, 20)

// Exports the memory in attributes from the thread's CUDA context, and registers it. It returns the dma-buf, which
// the caller closes after the region, or -1.
int ofi_register_dmabuf(struct fid_domain *domain, const struct fi_mr_attr *attributes, struct fid_mr **region);

#endif
