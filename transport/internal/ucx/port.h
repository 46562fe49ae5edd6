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
	bool by_stores;   // every lane is shared memory, and every key is to memory that UCX has mapped
	bool by_messages; // the lane is TCP, on which the target's CPU carries out all operations anyway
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
	size_t bytes;
	ucp_mem_h handle;
	int on_device;
	struct remote *remotes; // by peer
};

// The header of an active message: an add, after a put of the message's data if it has any.
struct signal {
	uint64_t offset, signal_offset, amount;
	uint32_t window, signal_window;
};

enum { SIGNAL_MESSAGE = 1 };
ucs_status_t ucx_on_signal(void *port, const void *header, size_t header_bytes, void *data, size_t bytes, const ucp_am_recv_param_t *params);

// A request is a command that has been submitted and not yet reaped.
struct request {
	struct ucx_port *port;
	struct peer *peer;
	uint64_t value;
	struct signal signal;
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
	bool has_device_memory, takes_messages;
	struct peer *peers;
	struct request *requests, *spare, *done;
	struct nic_failure broken; // the first failure that a callback heard of
	struct window windows[NIC_WINDOWS];
};

#endif
