// What port.c sets up and data.c uses.
#ifndef GINBENCH_UCX_PORT_H
#define GINBENCH_UCX_PORT_H

#include "library.h"

struct peer {
	struct ucx_port *port;
	void *address;
	ucp_ep_h ep;
	char *description;
	ucs_status_ptr_t wireup; // a flush, which completes once every lane is connected
	bool one_lane, mlx5, unflushed_add;
	bool needs_fence; // since a probe was answered without a flush
	unsigned adds;
	int outstanding;
};

struct remote {
	uint64_t base;
	void *packed;
	ucp_rkey_h key;
};

struct window {
	char *memory;
	ucp_mem_h handle;
	int on_device;
	struct remote *remotes; // by peer
};

// A request is a command that has been submitted and not yet reaped.
struct request {
	struct ucx_port *port;
	struct peer *peer;
	uint64_t value;
	uint32_t tag;
	ucs_status_t status;
	struct request *next, *next_done;
};

struct ucx_port {
	struct nic_driver calls;
	ucp_worker_h worker;
	ucp_address_t *address;
	size_t address_bytes;
	int peer_count;
	bool has_device_memory;
	struct peer *peers;
	struct request *requests, *spare, *done;
	struct nic_failure broken; // the first failure that a callback heard of
	struct window windows[NIC_WINDOWS];
};

#endif
