// Stands between ginbench and the real libfabric, and logs each post that the provider accepts to
// the file WATCH_LOG.PID: a letter for the operation, then + if it carried FI_MORE.
// With BUSY_EVERY=N it answers every Nth post with FI_EAGAIN. Then it also logs E for each such
// answer, followed by > if the post carried FI_MORE, and a full stop where polling starts.
#include "interpose_fabric.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct fi_ops_domain real_domain, domain_ops;
static struct fi_ops_rma real_rma, rma_ops;
static struct fi_ops_atomic real_atomic, atomic_ops;
static struct fi_ops_cq real_cq, cq_ops;
static FILE *calls;
static int busy_every, posts, polling;

static ssize_t note(char call, uint64_t flags, ssize_t result) {
	if (result == 0) fprintf(calls, "%c%s", call, flags & FI_MORE ? "+" : "");
	else if (busy_every) fprintf(calls, "E%s", flags & FI_MORE ? ">" : "");
	fflush(calls);
	polling = 0;
	return result;
}

#define UNLESS_BUSY(call) (busy_every && ++posts % busy_every == 0 ? -FI_EAGAIN : call)

static ssize_t writemsg(struct fid_ep *ep, const struct fi_msg_rma *m, uint64_t f) { return note(f & FI_REMOTE_CQ_DATA ? 'a' : 'w', f, UNLESS_BUSY(real_rma.writemsg(ep, m, f))); }
static ssize_t readmsg(struct fid_ep *ep, const struct fi_msg_rma *m, uint64_t f) { return note('r', f, UNLESS_BUSY(real_rma.readmsg(ep, m, f))); }
static ssize_t atomicmsg(struct fid_ep *ep, const struct fi_msg_atomic *m, uint64_t f) { return note('a', f, UNLESS_BUSY(real_atomic.writemsg(ep, m, f))); }

static ssize_t read_cq(struct fid_cq *cq, void *entries, size_t count) {
	if (busy_every && !polling) fputc('.', calls), fflush(calls), polling = 1;
	return real_cq.read(cq, entries, count);
}

static int open_cq(struct fid_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **cq, void *context) {
	int result = real_domain.cq_open(domain, attributes, cq, context);
	if (result) return result;
	cq_ops = real_cq = *(*cq)->ops;
	cq_ops.read = read_cq;
	(*cq)->ops = &cq_ops;
	return 0;
}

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
	char name[4096];
	snprintf(name, sizeof name, "%s.%d", getenv("WATCH_LOG"), getpid());
	calls = fopen(name, "a");
	busy_every = getenv("BUSY_EVERY") ? atoi(getenv("BUSY_EVERY")) : 0;
	domain_ops = real_domain = *domain->ops;
	domain_ops.endpoint = endpoint, domain_ops.cq_open = open_cq;
	domain->ops = &domain_ops;
}
