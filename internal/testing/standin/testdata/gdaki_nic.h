// A NIC behind GDAKI's queues, for nccl_on_cpu.h. It is late at each stage: it reads a work request and its source well after
// the doorbell, and completes it well after that. A request that a real NIC would refuse or misread ends the process.
#pragma once
#include <endian.h>

#include <deque>

class NIC : public Communicator {
	static constexpr u64 LATE_NS = 30000;
	enum Region { WINDOW, SIGNAL_TABLE, COUNTER_TABLE, SINK, REGIONS };
	static __be32 key(int owner, Region region) { return 1 + owner * REGIONS + region; }

	struct Queue {
		doca_gpu_dev_verbs_qp *qp;
		int target;          // rank
		const Queue *awaits; // for a companion, its main queue
		std::vector<doca_gpu_dev_verbs_wqe> requests;
		std::vector<doca_gpunetio_ib_mlx5_cqe64> completions;
		uint64_t doorbell;
		__be32 record;
		u64 rung, executed, completed, next_look_ns;
	};

	const u64 depth, window_bytes;
	const int ranks = memories.size();
	std::vector<doca_gpu_dev_verbs_qp> qps; // by lane, then main or companion, then peer
	std::deque<Queue> queues;
	std::vector<ncclGinGdakiGPUContext> contexts;
	std::vector<uint64_t> counters, gets;
	std::vector<__be32> keys[REGIONS];
	ncclGinGdakiMemHandle registration;
	uint64_t sink;

	void require(bool holds, const Queue &q, const char *fault) const {
		if (!holds) fprintf(stderr, "stand-in: rank %d, queue %u, entry %llu: %s\n", rank, q.qp->sq_num, q.executed, fault), _exit(70);
	}

	char *reach(const Queue &q, int owner, Region region, __be32 given_key, __be64 address, u64 bytes) {
		const std::pair<void *, u64> regions[] = {{memories[owner].window, window_bytes}, {memories[owner].signals, 8 * lanes * signals},
		                                          {counters.data(), 8 * lanes}, {&sink, 8}};
		const auto [start, size] = regions[region];
		require(given_key == key(owner, region), q, "a wrong key");
		require(bytes <= size && be64toh(address) <= size - bytes, q, "an access beyond what is registered");
		return (char *)start + be64toh(address);
	}

	// execute returns false for a request that must wait.
	bool execute(const Queue &q, const doca_gpu_dev_verbs_wqe w) {
		const uint32_t header = be32toh(w.rw_cseg.opmod_idx_opcode), opcode = header & 0xff;
		const auto has_segments = [&](unsigned count) { require(be32toh(w.rw_cseg.qpn_ds) == (q.qp->sq_num << 8 | count), q, "a wrong queue or size"); };
		keep_to_rail(q.target);
		require(header >> 8 == (q.executed & 0xffff), q, "an entry that is stale or overwritten");
		require(w.rw_cseg.fm_ce_se & DOCA_GPUNETIO_IB_MLX5_WQE_CTRL_CQ_UPDATE, q, "no completion is asked for");
		switch (opcode) {
		case DOCA_GPUNETIO_IB_MLX5_OPCODE_NOP: return has_segments(1), true;
		case DOCA_GPUNETIO_IB_MLX5_OPCODE_DUMP: return has_segments(2), reach(q, rank, SINK, w.dseg1.lkey, w.dseg1.addr, be32toh(w.dseg1.byte_count)), true;
		case DOCA_GPUNETIO_IB_MLX5_OPCODE_WAIT:
			has_segments(2), require(q.awaits && be32toh(w.wait_dseg.qpn_cqn) == q.awaits->qp->cq_sq.cq_num, q, "a wait for the wrong queue");
			return q.awaits->completed > be32toh(w.wait_dseg.max_index);
		case DOCA_GPUNETIO_IB_MLX5_OPCODE_RDMA_WRITE:
		case DOCA_GPUNETIO_IB_MLX5_OPCODE_RDMA_READ: {
			const u64 bytes = be32toh(w.rw_dseg0.byte_count);
			has_segments(3), require(bytes, q, "a length of 0, which means 2 GiB");
			char *own = reach(q, rank, WINDOW, w.rw_dseg0.lkey, w.rw_dseg0.addr, bytes), *theirs = reach(q, q.target, WINDOW, w.rw_rseg.rkey, w.rw_rseg.raddr, bytes);
			return opcode == DOCA_GPUNETIO_IB_MLX5_OPCODE_RDMA_READ ? memcpy(own, theirs, bytes) : memcpy(theirs, own, bytes), true;
		}
		case DOCA_GPUNETIO_IB_MLX5_OPCODE_ATOMIC_FA: {
			has_segments(4), reach(q, rank, SINK, w.at_dseg.lkey, w.at_dseg.addr, be32toh(w.at_dseg.byte_count));
			char *word = reach(q, q.target, q.awaits ? COUNTER_TABLE : SIGNAL_TABLE, w.at_rseg.rkey, w.at_rseg.raddr, 8);
			return add_release((u64 *)word, be64toh(w.at_seg.swap_add)), true;
		}
		}
		return require(false, q, "an unknown opcode"), false;
	}

	// Each look completes what the last one executed, and executes what the last one found rung.
	void look(Queue &q) {
		for (; q.completed < q.executed; q.completed++) {
			doca_gpunetio_ib_mlx5_cqe64 &completion = q.completions[q.completed % depth];
			completion.wqe_counter = htobe16(q.completed);
			store_release(&completion.op_own, uint8_t(DOCA_GPUNETIO_IB_MLX5_CQE_REQ << 4 | q.completed / depth % 2));
		}
		while (q.executed < q.rung && execute(q, q.requests[q.executed % depth])) q.executed++;
		q.rung += uint16_t((be32toh((uint32_t)load_acquire((u64 *)&q.doorbell)) >> 8) - q.rung);
		require(q.rung <= load_acquire((u64 *)&q.qp->sq_ready_index), q, "a doorbell for entries that are not ready");
		require(q.rung <= q.executed + depth, q, "the queue is overrun");
	}

	void create_queue(int target, const Queue *awaits) {
		doca_gpu_dev_verbs_qp &qp = qps[queues.size()];
		Queue &q = queues.emplace_back(&qp, target, awaits);
		q.requests.resize(depth), q.completions.resize(depth, {.op_own = DOCA_GPUNETIO_IB_MLX5_CQE_INVALID << 4 | 1});
		qp.sq_num = qp.cq_sq.cq_num = queues.size(), qp.sq_num_shift8 = qp.sq_num << 8;
		for (uint32_t segments = 0; uint32_t *word : {&qp.sq_num_shift8_be, &qp.sq_num_shift8_be_1ds, &qp.sq_num_shift8_be_2ds, &qp.sq_num_shift8_be_3ds, &qp.sq_num_shift8_be_4ds})
			*word = htobe32(qp.sq_num_shift8 | segments++);
		qp.sq_wqe_num = qp.cq_sq.cqe_num = depth, qp.sq_wqe_mask = qp.cq_sq.cqe_mask = depth - 1;
		qp.sq_wqe_daddr = (uint8_t *)q.requests.data(), qp.cq_sq.cqe_daddr = (uint8_t *)q.completions.data();
		qp.sq_db = &q.doorbell, qp.sq_dbrec = &q.record, qp.nic_handler = DOCA_GPUNETIO_VERBS_NIC_HANDLER_GPU_SM_DB;
	}

public:
	NIC(int rank, const Resources &r, std::vector<Memory> all)
		: Communicator(rank, r, all), depth(std::bit_ceil(r.depth)), window_bytes(r.window_bytes), qps(2 * lanes * ranks), counters(lanes), gets(qps.size()) {
		for (int region = 0; region < REGIONS; region++)
			for (int owner = 0; owner < ranks; owner++) keys[region].push_back(key(owner, (Region)region));
		for (unsigned lane = 0; lane < lanes; lane++) {
			const size_t main = queues.size(), companion = main + ranks;
			for (int peer = 0; peer < ranks; peer++) create_queue(peer, nullptr);
			for (int peer = 0; peer < ranks; peer++) create_queue(rank, &queues[main + peer]);
			contexts.push_back({.gdqp = &qps[main], .companion_gdqp = &qps[companion],
			                    .counters_table = {&counters[lane], keys[COUNTER_TABLE].data(), key(rank, COUNTER_TABLE), lane},
			                    .signals_table = {all[rank].signals + lane * signals, keys[SIGNAL_TABLE].data(), key(rank, SIGNAL_TABLE), lane * signals},
			                    .sink_buffer_lkey = key(rank, SINK), .last_issued_get = &gets[main], .last_visible_get = &gets[companion]});
		}
		registration = {keys[WINDOW].data(), key(rank, WINDOW)}, window.ginWins[0] = &registration;
		handles.comm.ginNetDeviceTypes[0] = NCCL_NET_DEVICE_GIN_GDAKI, handles.comm.ginHandles[0] = contexts.data();
	}

	// Companions are slower, so that a counter trails the flush.
	void drain() {
		const u64 now = exact_nanoseconds();
		for (Queue &q : queues)
			if (now >= q.next_look_ns) look(q), q.next_look_ns = now + LATE_NS * (q.awaits ? 3 : 1);
	}
};
