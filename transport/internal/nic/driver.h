// What the send queue asks of a network library.
#ifndef GINBENCH_NIC_DRIVER_H
#define GINBENCH_NIC_DRIVER_H

#include <stdbool.h>
#include <stdint.h>

// A probe moves no data. A command of the kind in its value, posted once the probe has completed,
// takes effect after the unconfirmed commands that came before the probe.
enum { NIC_PUT, NIC_PUT_VALUE, NIC_GET, NIC_ADD, NIC_PROBE };

enum {
	NIC_MORE = 1,    // another command to this peer follows at once
	NIC_FENCE = 2,   // take effect after all earlier commands to this peer
	NIC_CONFIRM = 4, // complete only once it has taken effect
};

enum { NIC_WINDOWS = 1024 };

enum nic_order { NIC_UNORDERED, NIC_AFTER_PREVIOUS, NIC_AFTER_ALL };

// As fabric.Op. A window's slot is its number modulo NIC_WINDOWS. The queue keeps the order, by flags and probes.
struct nic_op {
	uint8_t kind, order;
	int32_t peer;
	uint32_t window, local_window;
	uint64_t offset, local_offset, bytes, value;
};

// Why a call failed.
struct nic_failure {
	int32_t peer;       // or -1
	bool out_of_memory; // as the library would fail at the limit on locked memory
	char text[251];
};

enum nic_outcome { NIC_COMPLETE, NIC_STARTED, NIC_BUSY, NIC_FAILED, NIC_DECLINED, NIC_PUT_STARTED };

struct nic_driver {
	void *port;
	// One call of the library, or command. The tag comes back on completion. After NIC_BUSY the command is
	// offered again, once reap has been called.
	enum nic_outcome (*post)(void *port, const struct nic_op *op, unsigned flags, uint32_t tag, struct nic_failure *failure);
	// Drives the library, and gives the tags of started commands that have completed. Negative on a failure.
	int (*reap)(void *port, uint32_t *tags, int room, struct nic_failure *failure);
	// Takes ops[0], a put, and ops[1], an add that must follow it, as one command. It may be NULL. After NIC_BUSY or
	// NIC_DECLINED the two are offered to post, and after NIC_PUT_STARTED the add is.
	enum nic_outcome (*put_signal)(void *port, const struct nic_op *ops, unsigned flags, uint32_t tag, struct nic_failure *failure);
};

#endif
