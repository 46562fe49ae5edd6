// Package ginready says whether NCCL's GIN can run on a host, with which back end, and what is missing otherwise.
// [Examine] checks one host's prerequisites, and [Judge] joins the hosts. The conditions are those of NCCL 2.30.7's
// source and of aws-ofi-nccl 1.21.
//
// Every back end needs NCCL 2.28.7, or on EFA 2.31.2, and none of NCCL_GIN_ENABLE, NCCL_WIN_ENABLE, NCCL_CUMEM_ENABLE
// and NCCL_GIN_TYPE at 0. NCCL reads a word such as "true" as 0. The GPUs must be Volta or newer, with virtual memory
// management, GPUDirect RDMA and peer access. There must be an active port that NCCL_IB_HCA allows, libibverbs and
// /dev/infiniband. Connections between rails need NCCL_CROSS_NIC other than 0.
//
//   - The proxy needs nvidia_peermem, nv_peer_mem or dma-buf.
//   - GDAKI needs nvidia_peermem, or dma-buf on Linux 6.1. It needs an mlx5 NIC and libmlx5, without which NCCL takes
//     the proxy. If libmlx5 lacks the DevX calls, NCCL still chooses GDAKI, and fails. Without the driver's
//     PeerMappingOverride=1, a CPU thread may ring its doorbells.
//   - On EFA, all need aws-ofi-nccl with GIN, GDRCopy 2.5, and efa_nv_peermem or dma-buf.
//   - EFA's GDA also needs P5en, P6-B200 or P6-B300, the efa module 3.3, libfabric 2.6, an rdma-core with completion
//     counters, PeerMappingOverride=1 and NCCL_GIN_TYPE=5.
package ginready
