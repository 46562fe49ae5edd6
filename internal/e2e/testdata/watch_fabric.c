// Stands between ginbench and the real libfabric, and logs each post that the provider accepts to
// the file WATCH_LOG.PID: a letter for the call, then + if it carried FI_MORE.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct fi_ops_fabric real_fabric, fabric_ops;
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

static int domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **opened, void *context) {
	int result = real_fabric.domain(fabric, info, opened, context);
	if (result) return result;
	domain_ops = real_domain = *(*opened)->ops;
	domain_ops.endpoint = endpoint;
	(*opened)->ops = &domain_ops;
	return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context) {
	int result = ((__typeof__(fi_fabric) *)dlsym(RTLD_NEXT, "fi_fabric"))(attr, fabric, context);
	if (result) return result;
	fabric_ops = real_fabric = *(*fabric)->ops;
	fabric_ops.domain = domain;
	(*fabric)->ops = &fabric_ops;
	return 0;
}
