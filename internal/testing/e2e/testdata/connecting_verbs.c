// Makes Soft-RoCE connect as a ConnectX on a busy network does. Every other move to RTR times out, as for want of an answer to
// ARP, and a queue pair refuses that move unless it has been given the options of Enhanced Connection Establishment.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>

enum { VENDOR = 0x15b3, OPTIONS = 0x30000002 };

int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece) {
	*ece = (struct ibv_ece){VENDOR, OPTIONS};
	return 0;
}

int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece) {
	qp->qp_context = qp;
	return ece->vendor_id == VENDOR && ece->options == OPTIONS && qp->state == IBV_QPS_INIT ? 0 : EINVAL;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask) {
	static int moves;
	if (mask & IBV_QP_AV && moves++ % 2 == 0) return ETIMEDOUT;
	if (mask & IBV_QP_AV && !qp->qp_context) return EINVAL;
	return ((__typeof__(ibv_modify_qp) *)dlsym(RTLD_NEXT, "ibv_modify_qp"))(qp, attr, mask);
}
