// UCP behind plain functions, with its symbols found at run time.
#ifndef GINBENCH_UCX_H
#define GINBENCH_UCX_H

#include <stdbool.h>
#include <ucp/api/ucp.h>

#include "../nic/driver.h"

struct ucx_port;

struct ucx_memory {
	ucp_mem_h handle;
	void *address;
	size_t bytes;
	void *key; // packed
	size_t key_bytes;
	int borrowed, on_device;
};

// Returns the name of a symbol that the library lacks, or NULL.
const char *ucx_bind(uintptr_t library);
const char *ucx_version(void);
// Of the version that was loaded, which need not be that of the headers.
unsigned ucx_minor(void);

// Functions with a failure return NULL or a negative number after filling it in.
// devices, unless it is empty, takes the place of UCX_NET_DEVICES.
// With messages, here and in ucx_open and ucx_add_peer, a rank takes signals as active messages.
ucp_context_h ucx_start(int peers, const char *devices, bool messages, struct nic_failure *failure);
void ucx_stop(ucp_context_h context);
// What UCP prints of a context. The caller frees it.
char *ucx_describe(ucp_context_h context);

// Registers the memory at address, or allocates some if that is NULL.
int ucx_map(ucp_context_h context, void *address, size_t bytes, int on_device, bool lazily, struct ucx_memory *memory,
            struct nic_failure *failure);
int ucx_prefetch(ucp_context_h context, const struct ucx_memory *memory, size_t offset, size_t bytes, struct nic_failure *failure);
int ucx_has_cuda(ucp_context_h context);
int ucx_unmap(ucp_context_h context, struct ucx_memory *memory, struct nic_failure *failure);

struct ucx_port *ucx_open(ucp_context_h context, int peers, int depth, bool messages, struct nic_failure *failure);
// After a failure, a worker that still has work is left as it is, and must keep its context. Then this returns false.
bool ucx_close(struct ucx_port *port, bool failed);
const void *ucx_address(struct ucx_port *port, size_t *bytes);
// What UCP prints of the endpoint to a peer, or NULL if there is none yet. It belongs to the port.
const char *ucx_describe_peer(struct ucx_port *port, int peer);
// Whether a fence keeps order on the way to a peer, so that no flush is needed.
bool ucx_is_fenced(struct ucx_port *port, int peer);
// These two take over memory from malloc, and use it when the peer is first sent to.
void ucx_add_peer(struct ucx_port *port, int peer, void *address, bool messages);
void ucx_attach(struct ucx_port *port, int slot, int peer, uint64_t base, void *key);

int ucx_expose(struct ucx_port *port, int slot, const struct ucx_memory *memory, size_t skip, struct nic_failure *failure);
// Unpacks an attached key now. After that, ucx_pointer gives the peer's memory, or NULL if it cannot be mapped.
int ucx_unpack(struct ucx_port *port, int slot, int peer, struct nic_failure *failure);
void *ucx_pointer(struct ucx_port *port, int slot, int peer);
void ucx_withdraw(struct ucx_port *port, int slot);

const struct nic_driver *ucx_calls(struct ucx_port *port);

#endif
