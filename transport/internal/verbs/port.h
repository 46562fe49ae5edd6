// What Go sets up, and the data path uses.
#ifndef GINBENCH_VERBS_PORT_H
#define GINBENCH_VERBS_PORT_H

#include "../nic/driver.h"
#include "library.h"

// A queue pair on which we send.
struct verbs_sender {
	struct ibv_qp *qp;
	uint32_t outstanding; // work requests
};

struct verbs_peer {
	struct verbs_sender *senders;
	uint32_t connected; // which another thread sets, after the senders
	bool wanted;
	uint32_t current;       // the sender of the latest command
	uint32_t longest_landed; // bytes, which tell a wrong MTU from a dead link
};

struct verbs_key {
	uint64_t base;
	uint32_t relaxed, strict;
};

struct verbs_window {
	uint64_t base;
	uint32_t lkey;
	struct verbs_key *keys; // by peer
};

// A command that the NIC has. Requests are in registered memory, for the sake of their first two words.
struct verbs_request {
	uint64_t value, fetched;
	struct verbs_request *next;
	struct verbs_sender *sender;
	uint32_t tag, bytes;
	int32_t peer;
	uint8_t kind, work_requests;
};

// What the data path writes to a pipe when it first needs a peer.
struct verbs_wish {
	uint32_t port;
	int32_t peer;
};

enum { VERBS_CHAIN = 32 };

struct verbs_port {
	struct ibv_cq *cq;
	uint32_t number, queue_pairs, send_depth, requests_lkey;
	int wishes;
	uint32_t stopped; // by another thread, which knows why
	struct verbs_peer *peers;
	struct verbs_request *spare;

	// Why the data path failed: a completion, or else the error of a call.
	struct ibv_wc failed;
	struct verbs_request *culprit;
	int refusal;

	// Work requests that wait for their doorbell.
	struct verbs_request *chain_owner; // of the latest
	int chained;
	struct ibv_send_wr chain[VERBS_CHAIN];
	struct ibv_sge segments[VERBS_CHAIN];

	struct nic_driver calls;
	struct verbs_window windows[NIC_WINDOWS];
};

const struct nic_driver *verbs_calls(struct verbs_port *port);

#endif
