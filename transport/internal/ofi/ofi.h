// libfabric behind plain functions. Most of its calls are inline and go through tables in its
// objects, so only a few symbols need to be found at run time.
#ifndef GINBENCH_OFI_H
#define GINBENCH_OFI_H

#include <rdma/fabric.h>

#include "../nic/driver.h"

struct ofi_port;

// The address and key by which a peer reaches a window.
struct ofi_key {
	uint64_t base, key;
};

// How a port does what a provider leaves open.
struct ofi_ways {
	bool gets_overtake;     // so a probe is a confirmed write, and not a read
	bool adds_in_order;     // as nic.AddsInOrder, so a probe has only to wait for them
	bool confirm_atomics;   // since a write may overtake one. Never on shm, where 1.17 then corrupts later writes
	bool immediate_signals; // an add is the immediate data of a write, which the target carries out when it polls
};

// Returns the name of a symbol that the library lacks, or NULL.
const char *ofi_bind(uintptr_t library);
uint32_t ofi_version(void);

// Lists the providers with RMA and these extras. like, if not NULL, names the one provider wanted.
struct fi_info *ofi_query(const struct fi_info *like, uint64_t caps, uint64_t order, uint64_t op_flags);
void ofi_free_list(struct fi_info *list);

// Functions with a failure return NULL or a negative number after filling it in.
// An empty name leaves the endpoint's address to the provider.
struct ofi_port *ofi_open(struct fi_info *info, char *name, int rank, int peers, int depth, uint64_t key_base, struct ofi_ways ways, struct nic_failure *failure);
// The port is gone afterwards, even on a failure.
int ofi_close(struct ofi_port *port, struct nic_failure *failure);
// These two also give and take the key to the port's spare word.
int ofi_address(struct ofi_port *port, void *address, size_t room, struct ofi_key *spare_word, struct nic_failure *failure);
int ofi_add_peer(struct ofi_port *port, int peer, const void *address, struct ofi_key spare_word, struct nic_failure *failure);
// Drives the port before it has a queue, and writes to the spare word of a peer unless that is negative.
// It returns 1 if the provider took the write, which it does only once the two are connected.
int ofi_greet(struct ofi_port *port, int peer, struct nic_failure *failure);
void ofi_format_address(struct ofi_port *port, const void *address, char *text, size_t room);

// Makes room for peers' keys in a slot that has no memory of ours.
int ofi_reserve(struct ofi_port *port, int slot, struct nic_failure *failure);
// device is the ordinal of the GPU that has the memory, or negative.
int ofi_expose(struct ofi_port *port, int slot, void *memory, size_t bytes, int device, struct ofi_key *key, struct nic_failure *failure);
void ofi_attach(struct ofi_port *port, int slot, int peer, struct ofi_key key);
// The slot is free afterwards even on a failure, but the key may then still work.
int ofi_withdraw(struct ofi_port *port, int slot, struct nic_failure *failure);

const struct nic_driver *ofi_calls(struct ofi_port *port);

#endif
