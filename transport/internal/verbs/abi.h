// The part of libibverbs' binary interface that we use. A test compares every name here with the real header.
// Members that end in an underscore stand for ones that we skip. A structure that ends in rest_ is the library's to allocate.
#ifndef GINBENCH_VERBS_ABI_H
#define GINBENCH_VERBS_ABI_H

#include <stddef.h>
#include <stdint.h>

enum { IBV_TRANSPORT_IB = 0, IBV_ATOMIC_NONE = 0, IBV_PORT_ACTIVE = 4, IBV_QPT_RC = 2, IBV_QPT_UD = 4 };
enum { IBV_QPS_INIT = 1, IBV_QPS_RTR, IBV_QPS_RTS };
enum { IBV_MTU_256 = 1, IBV_MTU_4096 = 5 };
enum { IBV_QPF_GRH_REQUIRED = 1 };
enum { IBV_WR_RDMA_WRITE = 0, IBV_WR_SEND = 2, IBV_WR_RDMA_READ = 4, IBV_WR_ATOMIC_FETCH_AND_ADD = 6 };
enum { IBV_SEND_FENCE = 1, IBV_SEND_SIGNALED = 2 };
enum { IBV_EVENT_CQ_ERR = 0, IBV_EVENT_DEVICE_FATAL = 8, IBV_EVENT_PORT_ERR = 10 };

enum {
	IBV_ACCESS_LOCAL_WRITE = 1,
	IBV_ACCESS_REMOTE_WRITE = 2,
	IBV_ACCESS_REMOTE_READ = 4,
	IBV_ACCESS_REMOTE_ATOMIC = 8,
	IBV_ACCESS_RELAXED_ORDERING = 1 << 20,
};

enum {
	IBV_QP_STATE = 1,
	IBV_QP_ACCESS_FLAGS = 1 << 3,
	IBV_QP_PKEY_INDEX = 1 << 4,
	IBV_QP_PORT = 1 << 5,
	IBV_QP_QKEY = 1 << 6,
	IBV_QP_AV = 1 << 7,
	IBV_QP_PATH_MTU = 1 << 8,
	IBV_QP_TIMEOUT = 1 << 9,
	IBV_QP_RETRY_CNT = 1 << 10,
	IBV_QP_RNR_RETRY = 1 << 11,
	IBV_QP_RQ_PSN = 1 << 12,
	IBV_QP_MAX_QP_RD_ATOMIC = 1 << 13,
	IBV_QP_MIN_RNR_TIMER = 1 << 15,
	IBV_QP_SQ_PSN = 1 << 16,
	IBV_QP_MAX_DEST_RD_ATOMIC = 1 << 17,
	IBV_QP_DEST_QPN = 1 << 20,
};

enum ibv_wc_status {
	IBV_WC_SUCCESS = 0,
	IBV_WC_LOC_LEN_ERR = 1,
	IBV_WC_LOC_PROT_ERR = 4,
	IBV_WC_WR_FLUSH_ERR = 5,
	IBV_WC_REM_INV_REQ_ERR = 9,
	IBV_WC_REM_ACCESS_ERR = 10,
	IBV_WC_REM_OP_ERR = 11,
	IBV_WC_RETRY_EXC_ERR = 12,
};

struct ibv_pd;
struct ibv_ah;

struct ibv_device {
	void *ops_[2];
	int node_type, transport_type;
	char name[64];
	char rest_[];
};

struct ibv_device_attr {
	uint64_t identity_[12];
	uint32_t vendor_id, vendor_part_id, hw_ver;
	int max_qp, max_qp_wr, segments_[4], max_cqe, max_mr, max_pd;
	int max_qp_rd_atom, reads_[2], max_qp_init_rd_atom, max_ee_init_rd_atom, atomic_cap;
	int others_[16];
};

struct ibv_port_attr {
	int state, max_mtu, active_mtu, gid_tbl_len;
	uint32_t port_cap_flags, max_msg_sz, violations_[2];
	uint16_t pkey_tbl_len, lid;
	uint8_t link_[11], flags;
	uint8_t newer_[32];
};

struct ibv_async_event {
	union {
		void *cq;
		int port_num;
	} element;
	int event_type;
};

struct ibv_mr {
	void *context, *pd, *addr;
	size_t length;
	uint32_t handle, lkey, rkey;
	char rest_[];
};

struct ibv_comp_channel {
	void *context;
	int fd;
	char rest_[];
};

struct ibv_cq {
	struct ibv_context *context;
	char rest_[];
};

struct ibv_qp {
	struct ibv_context *context;
	void *queues_[5];
	uint32_t handle, qp_num;
	char rest_[];
};

struct ibv_ah_attr {
	struct {
		_Alignas(8) uint8_t dgid[16];
		uint32_t flow_label;
		uint8_t sgid_index, hop_limit, traffic_class;
	} grh;
	uint16_t dlid;
	uint8_t sl, src_path_bits, static_rate, is_global, port_num;
};

struct ibv_qp_cap {
	uint32_t max_send_wr, max_recv_wr, max_send_sge, max_recv_sge, max_inline_data;
};

struct ibv_qp_init_attr {
	void *qp_context;
	struct ibv_cq *send_cq, *recv_cq;
	void *srq;
	struct ibv_qp_cap cap;
	int qp_type, sq_sig_all;
};

struct ibv_qp_attr {
	int qp_state, cur_qp_state, path_mtu, path_mig_state;
	uint32_t qkey, rq_psn, sq_psn, dest_qp_num, qp_access_flags;
	struct ibv_qp_cap cap;
	struct ibv_ah_attr ah_attr, alt_ah_attr;
	uint16_t pkey_index, alt_pkey_index;
	uint8_t draining_[2], max_rd_atomic, max_dest_rd_atomic, min_rnr_timer, port_num, timeout, retry_cnt, rnr_retry;
	uint8_t others_[11];
};

struct ibv_sge {
	uint64_t addr;
	uint32_t length, lkey;
};

struct ibv_send_wr {
	uint64_t wr_id;
	struct ibv_send_wr *next;
	struct ibv_sge *sg_list;
	int num_sge, opcode;
	uint32_t send_flags, immediate_;
	union {
		struct {
			uint64_t remote_addr;
			uint32_t rkey;
		} rdma;
		struct {
			uint64_t remote_addr, compare_add, swap;
			uint32_t rkey;
		} atomic;
		struct {
			struct ibv_ah *ah;
			uint32_t remote_qpn, remote_qkey;
		} ud;
	} wr;
	uint64_t others_[7];
};

struct ibv_recv_wr {
	uint64_t wr_id;
	struct ibv_recv_wr *next;
	struct ibv_sge *sg_list;
	int num_sge;
};

struct ibv_wc {
	uint64_t wr_id;
	enum ibv_wc_status status;
	uint32_t opcode, vendor_err, byte_len, others_[6];
};

struct ibv_ece {
	uint32_t vendor_id, options, comp_mask;
};

// The calls of the data path are not symbols of the library, but members of a device's context.
struct ibv_context {
	struct ibv_device *device;
	struct {
		void *first_[11];
		int (*poll_cq)(struct ibv_cq *, int, struct ibv_wc *);
		int (*req_notify_cq)(struct ibv_cq *, int);
		void *middle_[12];
		int (*post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);
		int (*post_recv)(struct ibv_qp *, struct ibv_recv_wr *, struct ibv_recv_wr **);
		void *last_[5];
	} ops;
	int cmd_fd, async_fd;
	char rest_[];
};

#endif
