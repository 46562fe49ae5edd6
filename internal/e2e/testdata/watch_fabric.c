// Stands between ginbench and the real libfabric, and logs each post that the provider accepts to
// the file WATCH_LOG.PID: a letter for the call, then + if it carried FI_MORE.
#include "interpose_fabric.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct fi_ops_domain real_domain, domain_ops;
static struct fi_ops_rma real_rma, rma_ops;
static struct fi_ops_atomic real_atomic, atomic_ops;

static ssize_t note(char call, uint64_t flags, ssize_t result) {
	static FILE *log;
	char name[4096];
	snprintf(name, sizeof name, "%s.%d", getenv("WATCH_LOG"), getpid());
	if (!log) log = fopen(name, "w");
	if (result == 0) fprintf(log, "%c%s", call, flags & FI_MORE ? "+" : ""), fflush(log);
	return result;
}

static ssize_t writemsg(struct fid_ep *ep, const struct fi_msg_rma *m, uint64_t f) { return note('w', f, real_rma.writemsg(ep, m, f)); }
static ssize_t readmsg(struct fid_ep *ep, const struct fi_msg_rma *m, uint64_t f) { return note('r', f, real_rma.readmsg(ep, m, f)); }
static ssize_t atomicmsg(struct fid_ep *ep, const struct fi_msg_atomic *m, uint64_t f) { return note('a', f, real_atomic.writemsg(ep, m, f)); }

static int endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context) {
	int result = real_domain.endpoint(domain, info, ep, context);
	if (result) return result;
	rma_ops = real_rma = *(*ep)->rma;
	atomic_ops = real_atomic = *(*ep)->atomic;
	rma_ops.writemsg = writemsg, rma_ops.readmsg = readmsg, atomic_ops.writemsg = atomicmsg;
	(*ep)->rma = &rma_ops, (*ep)->atomic = &atomic_ops;
	return 0;
}

static void on_domain(struct fid_domain *domain) {
	domain_ops = real_domain = *domain->ops;
	domain_ops.endpoint = endpoint;
	domain->ops = &domain_ops;
}
