//go:build ofi && cgo

#include "port.h"

#include <dlfcn.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dmabuf.h"

struct ofi_library lib;

const char *ofi_bind(uintptr_t library) {
#define BIND(name) if (!(lib.name = dlsym((void *)library, #name))) return #name;
	SYMBOLS(BIND)
	return NULL;
}

uint32_t ofi_version(void) { return lib.fi_version(); }

struct fi_info *ofi_query(const struct fi_info *like, uint64_t caps, uint64_t order, uint64_t op_flags) {
	struct fi_info *hints = lib.fi_dupinfo(NULL), *list = NULL;
	if (!hints) return NULL;
	hints->caps = FI_RMA | caps;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = order;
	hints->tx_attr->op_flags = op_flags;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
	if (caps & FI_HMEM) hints->domain_attr->mr_mode |= FI_MR_HMEM;
	hints->domain_attr->threading = FI_THREAD_DOMAIN; // each port has a domain to itself
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	if (like) hints->fabric_attr->prov_name = strdup(like->fabric_attr->prov_name);

	// Not the headers' version: efa uses RDMA only for callers of 1.18 or newer, and dma-buf came with 1.20. A later
	// major version than the one that we know may mean other things by the same hints.
	uint32_t version = FI_MAJOR(lib.fi_version()) > 2 ? FI_VERSION(2, 0) : lib.fi_version();
	if (lib.fi_getinfo(version, NULL, NULL, 0, hints, &list)) list = NULL;
	lib.fi_freeinfo(hints);
	return list;
}

void ofi_free_list(struct fi_info *list) {
	if (list) lib.fi_freeinfo(list);
}

static int register_memory(struct ofi_port *port, struct window *window, void *memory, size_t bytes, int device, uint64_t access,
                           struct nic_failure *failure) {
	const struct fi_domain_attr *domain = port->info->domain_attr;
	uint64_t key = port->next_key++; // a provider that makes its own keys ignores it
	if (domain->mr_key_size < sizeof key) key &= (UINT64_C(1) << 8 * domain->mr_key_size) - 1;
	window->memory = memory, window->bytes = bytes;
	if (device >= 0) {
		// A newer library's attributes are longer, so zeros follow ours.
		struct fi_mr_attr attributes[2] = {{.mr_iov = &(struct iovec){memory, bytes}, .iov_count = 1, .access = access,
			.requested_key = key, .iface = FI_HMEM_CUDA, .device.cuda = device}};
		// Most providers try a dma-buf of their own. efa before 2.5 does not, but takes ours.
		int code = fi_mr_regattr(port->domain, attributes, 0, &window->mr);
		if (code < 0 && lib.fi_version() >= OFI_DMABUF_VERSION)
			window->has_dmabuf = (window->dmabuf = ofi_register_dmabuf(port->domain, attributes, &window->mr)) >= 0;
		if (code < 0 && !window->has_dmabuf) return window->mr = NULL, fail(failure, -1, "fi_mr_regattr", code);
	} else {
		TRY(fi_mr_reg, port->domain, memory, bytes, access, 0, key, 0, &window->mr, NULL);
	}
	if (domain->mr_mode & FI_MR_ENDPOINT) {
		TRY(fi_mr_bind, window->mr, &port->ep->fid, 0);
		TRY(fi_mr_enable, window->mr);
	}
	window->descriptor = fi_mr_desc(window->mr);
	return 0;
}

static int release_memory(struct window *window) {
	int code = window->mr ? fi_close(&window->mr->fid) : 0;
	if (window->has_dmabuf) close(window->dmabuf);
	free(window->keys);
	*window = (struct window){0};
	return code;
}

static int set_up(struct ofi_port *port, struct fi_info *info, char *name, size_t requests, struct nic_failure *failure) {
	if (!port->peers || !port->requests) return fail(failure, -1, "calloc", -FI_ENOMEM);
	for (size_t i = requests; i-- > 0; port->spare = &port->requests[i]) port->requests[i].next = port->spare;

	struct fi_cq_attr cq = {.size = requests, .format = FI_CQ_FORMAT_DATA, .wait_obj = FI_WAIT_NONE};
	struct fi_av_attr av = {.type = info->domain_attr->av_type, .count = port->peer_count};
	if (av.type == FI_AV_UNSPEC) av.type = FI_AV_TABLE;
	TRY(lib.fi_fabric, info->fabric_attr, &port->fabric, NULL);
	TRY(fi_domain, port->fabric, info, &port->domain, NULL);
	TRY(fi_cq_open, port->domain, &cq, &port->cq, NULL);
	TRY(fi_av_open, port->domain, &av, &port->av, NULL);
	TRY(fi_endpoint, port->domain, info, &port->ep, NULL);
	if (*name) TRY(fi_setname, &port->ep->fid, name, strlen(name) + 1);
	TRY(fi_ep_bind, port->ep, &port->cq->fid, FI_TRANSMIT | FI_RECV);
	TRY(fi_ep_bind, port->ep, &port->av->fid, 0);
	TRY(fi_enable, port->ep);
	size_t elements;
	TRY(fi_atomicvalid, port->ep, FI_UINT64, FI_SUM, &elements);
	if (register_memory(port, &port->spare_word, &port->spare_word_memory, sizeof port->spare_word_memory, -1, FI_REMOTE_WRITE, failure) < 0) return -1;
	return register_memory(port, &port->values, port->requests, requests * sizeof *port->requests, -1, FI_READ | FI_WRITE, failure);
}

struct ofi_port *ofi_open(struct fi_info *info, char *name, int rank, int peers, int depth, uint64_t key_base, struct ofi_ways ways, struct nic_failure *failure) {
	struct ofi_port *port = calloc(1, sizeof *port);
	if (!port) return fail(failure, -1, "calloc", -FI_ENOMEM), NULL;
	// With no more requests than the provider has room for, a batch ends before its queue is full.
	size_t requests = depth + 1;
	if (info->tx_attr->size > 0 && info->tx_attr->size < requests) requests = info->tx_attr->size;
	port->info = info;
	port->peer_count = peers;
	port->rank = rank;
	port->ways = ways;
	port->next_key = key_base;
	port->peers = calloc(peers, sizeof *port->peers);
	port->requests = calloc(requests, sizeof *port->requests);
	if (set_up(port, info, name, requests, failure) == 0) return port;
	ofi_close(port, &(struct nic_failure){0});
	return NULL;
}

static void note_refusal(int *first, int code) {
	if (*first == 0) *first = code;
}

static void release_all_memory(struct ofi_port *port, int *refusal) {
	for (int slot = 0; slot < NIC_WINDOWS; slot++) note_refusal(refusal, release_memory(&port->windows[slot]));
	note_refusal(refusal, release_memory(&port->values));
	note_refusal(refusal, release_memory(&port->spare_word));
}

int ofi_close(struct ofi_port *port, struct nic_failure *failure) {
	int refusal = 0;
	// An endpoint stays busy while memory is bound to it. Otherwise it goes first, ending all transfers.
	if (port->info->domain_attr->mr_mode & FI_MR_ENDPOINT) release_all_memory(port, &refusal);
	if (port->ep) note_refusal(&refusal, fi_close(&port->ep->fid));
	release_all_memory(port, &refusal);
	if (port->av) note_refusal(&refusal, fi_close(&port->av->fid));
	if (port->cq) note_refusal(&refusal, fi_close(&port->cq->fid));
	if (port->domain) note_refusal(&refusal, fi_close(&port->domain->fid));
	if (port->fabric) note_refusal(&refusal, fi_close(&port->fabric->fid));
	free(port->requests);
	free(port->peers);
	free(port);
	return refusal ? fail(failure, -1, "fi_close", refusal) : 0;
}

static struct ofi_key key_of(const struct ofi_port *port, const struct window *window) {
	return (struct ofi_key){port->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)window->memory : 0, fi_mr_key(window->mr)};
}

int ofi_address(struct ofi_port *port, void *address, size_t room, struct ofi_key *spare_word, struct nic_failure *failure) {
	TRY(fi_getname, &port->ep->fid, address, &room);
	*spare_word = key_of(port, &port->spare_word);
	return room;
}

int ofi_add_peer(struct ofi_port *port, int peer, const void *address, struct ofi_key spare_word, struct nic_failure *failure) {
	port->peers[peer].spare_word = spare_word;
	int inserted = fi_av_insert(port->av, address, 1, &port->peers[peer].address, 0, NULL);
	if (inserted == 1) return 0;
	return fail(failure, peer, "fi_av_insert", inserted < 0 ? inserted : -FI_EADDRNOTAVAIL);
}

void ofi_format_address(struct ofi_port *port, const void *address, char *text, size_t room) {
	fi_av_straddr(port->av, address, text, &room);
}

int ofi_reserve(struct ofi_port *port, int slot, struct nic_failure *failure) {
	struct window *window = &port->windows[slot];
	return (window->keys = calloc(port->peer_count, sizeof *window->keys)) ? 0 : fail(failure, -1, "calloc", -FI_ENOMEM);
}

int ofi_expose(struct ofi_port *port, int slot, void *memory, size_t bytes, int device, struct ofi_key *key, struct nic_failure *failure) {
	struct window *window = &port->windows[slot];
	if (ofi_reserve(port, slot, failure) < 0) return -1;
	if (register_memory(port, window, memory, bytes, device, FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE, failure) < 0) {
		release_memory(window);
		return -1;
	}
	*key = key_of(port, window);
	return 0;
}

void ofi_attach(struct ofi_port *port, int slot, int peer, struct ofi_key key) { port->windows[slot].keys[peer] = key; }

int ofi_withdraw(struct ofi_port *port, int slot, struct nic_failure *failure) {
	int code = release_memory(&port->windows[slot]);
	return code < 0 ? fail(failure, -1, "fi_close", code) : 0;
}
