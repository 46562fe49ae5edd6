// libibverbs as functions that Go can call.
#ifndef GINBENCH_VERBS_LIBRARY_H
#define GINBENCH_VERBS_LIBRARY_H

#include <stdbool.h>

#include "abi.h"
#include "symbols.h"

#define MEMBER(result, name, parameters, arguments) result(*name) parameters;
extern struct verbs_library {
	REQUIRED_SYMBOLS(MEMBER) OPTIONAL_SYMBOLS(MEMBER)
} verbs_library;

// Returns the name of a required symbol that the library lacks, or NULL.
const char *verbs_bind(uintptr_t library);

#define FORWARD(result, name, parameters, arguments) \
	static inline result name parameters { return verbs_library.name arguments; }
REQUIRED_SYMBOLS(FORWARD) OPTIONAL_SYMBOLS(FORWARD)

static inline bool has_relaxed_ordering(void) { return verbs_library.ibv_reg_mr_iova2; }
static inline bool has_ece(void) { return verbs_library.ibv_query_ece && verbs_library.ibv_set_ece; }
static inline bool has_dmabuf(void) { return verbs_library.ibv_reg_dmabuf_mr; }

static inline int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *completions) { return cq->context->ops.poll_cq(cq, room, completions); }
static inline int notify_cq(struct ibv_cq *cq) { return cq->context->ops.req_notify_cq(cq, 0); }

static inline int post_send(struct ibv_qp *qp, struct ibv_send_wr *chain) {
	struct ibv_send_wr *refused;
	return qp->context->ops.post_send(qp, chain, &refused);
}

static inline int send_datagram(struct ibv_qp *qp, struct ibv_sge buffer, struct ibv_ah *ah, uint32_t qp_num, uint32_t qkey) {
	return post_send(qp, &(struct ibv_send_wr){.sg_list = &buffer, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED,
		.wr.ud = {ah, qp_num, qkey}});
}

static inline int post_receive(struct ibv_qp *qp, struct ibv_sge buffer, uint64_t id) {
	struct ibv_recv_wr request = {.wr_id = id, .sg_list = &buffer, .num_sge = 1}, *refused;
	return qp->context->ops.post_recv(qp, &request, &refused);
}

static inline int port_of_event(const struct ibv_async_event *event) { return event->element.port_num; }

#endif
