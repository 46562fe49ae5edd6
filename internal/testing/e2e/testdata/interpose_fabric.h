// Lets a library stand between ginbench and the real libfabric: it sees each domain as it is opened.
// It keeps one set of tables, so it cannot serve a layered provider such as tcp;ofi_rxm.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rdma/fi_domain.h>

static void on_domain(struct fid_domain *domain);

static struct fi_ops_fabric real_fabric, fabric_ops;

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **opened, void *context) {
	int result = real_fabric.domain(fabric, info, opened, context);
	if (result == 0) on_domain(*opened);
	return result;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context) {
	int result = ((__typeof__(fi_fabric) *)dlsym(RTLD_NEXT, "fi_fabric"))(attr, fabric, context);
	if (result) return result;
	fabric_ops = real_fabric = *(*fabric)->ops;
	fabric_ops.domain = open_domain;
	(*fabric)->ops = &fabric_ops;
	return 0;
}
