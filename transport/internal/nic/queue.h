// The send queue of an endpoint. It is in C so that a batch, or a whole timed loop, costs one call from Go:
// such a call takes as long as a hop through shared memory.
#ifndef GINBENCH_NIC_QUEUE_H
#define GINBENCH_NIC_QUEUE_H

#include "driver.h"

// As nic.Ordering.
enum nic_ordering { NIC_IN_ORDER, NIC_WRITES_IN_ORDER, NIC_FENCED, NIC_ADDS_IN_ORDER, NIC_RMA_IN_ORDER, NIC_STRIPED, NIC_PROBED, NIC_CONFIRMED };

struct nic_queue {
	// Operations, ever. They complete oldest first.
	uint64_t posted, completed;
	uint64_t round_trips;       // operations that had to wait for the target's answer to an earlier one
	uint64_t calls;             // odd during one, for the watchdog
	struct nic_failure failure; // ends the queue

	struct nic_driver driver;
	enum nic_ordering ordering;
	uint64_t depth, max_bytes;
	uint64_t slot_mask; // there are more slots than the depth, so the operation before the oldest keeps its own
	struct nic_entry *entries;
	struct nic_peer *peers;
	struct nic_command *commands; // a ring; an operation has one in it at a time
	uint64_t made, submitted;     // commands
	uint64_t held, first_held;    // operations that wait for others to land
};

struct nic_queue *nic_open(struct nic_driver driver, enum nic_ordering ordering, uint64_t max_bytes, int peers, int depth);
void nic_close(struct nic_queue *queue);

// These return false once the queue has failed. The caller keeps posted - completed within the depth.
bool nic_post(struct nic_queue *queue, const struct nic_op *ops, uint64_t count);
bool nic_poll(struct nic_queue *queue);
// As fabric.Waiter.
bool nic_post_and_wait(struct nic_queue *queue, const struct nic_op *ops, uint64_t count, const uint64_t *signal, uint64_t least);

// As fabric.Loop, which says what the fields mean, without its pointers.
struct nic_loop {
	uint64_t iterations, first_mark, batch, flush_every, idle_polls, most_marks;
	uint64_t lead, sent, expected, stamp_mask;
	uint64_t slots, stride, per_turn;
	uint64_t ops, per_doorbell;
	bool skips_credits, uses_counter;

	// Where the loop stands, so that it can go on after returning.
	uint8_t step;
	uint64_t turn, next_op, until_mark, until_flush, marks, doorbells;
	uint64_t wanted; // by the wait that it returned in
};

enum nic_stop { NIC_FINISHED, NIC_AWAITS_COMPLETIONS, NIC_AWAITS_WORD, NIC_OVERRUN, NIC_EARLY_SIGNAL, NIC_BROKEN };

enum nic_stop nic_repeat(struct nic_queue *queue, struct nic_loop *loop, const struct nic_op *ops, uint64_t *outgoing,
                         const uint64_t *awaited, const uint64_t *incoming, int64_t *marks);

#endif
