//go:build cgo

package verbs

// #include "library.h"
import "C"

import (
	"cmp"
	"errors"
	"math/bits"
	"syscall"

	"github.com/ginbench/ginbench/transport/internal/nic"
)

func (d *driver) newCQ(entries int, channel *C.struct_ibv_comp_channel) (*C.struct_ibv_cq, error) {
	cq, errno := C.ibv_create_cq(d.context, C.int(entries), nil, channel, 0)
	if cq == nil {
		return nil, failed("ibv_create_cq", errno)
	}
	return cq, nil
}

// newQP returns a queue pair in the state INIT, given the attributes of that state that depend on its type.
func (d *driver) newQP(shape C.struct_ibv_qp_init_attr, attributes C.struct_ibv_qp_attr, mask C.int) (*C.struct_ibv_qp, error) {
	shape.cap.max_send_sge, shape.cap.max_recv_sge = 1, 1
	qp, errno := C.ibv_create_qp(d.pd, &shape)
	if qp == nil {
		return nil, failed("ibv_create_qp", errno)
	}
	attributes.qp_state, attributes.port_num, attributes.pkey_index = C.IBV_QPS_INIT, C.uint8_t(d.port.Number), C.uint16_t(d.route.PartitionIndex)
	if err := modify(qp, "INIT, with the partition index of NCCL_IB_PKEY", attributes, mask|C.IBV_QP_PORT|C.IBV_QP_PKEY_INDEX); err != nil {
		C.ibv_destroy_qp(qp)
		return nil, err
	}
	return qp, nil
}

func modify(qp *C.struct_ibv_qp, state string, attributes C.struct_ibv_qp_attr, mask C.int) error {
	result := C.ibv_modify_qp(qp, &attributes, mask|C.IBV_QP_STATE)
	if syscall.Errno(result) == syscall.ETIMEDOUT && mask&C.IBV_QP_AV != 0 {
		return errNoAnswerToARP
	}
	return check("ibv_modify_qp to "+state, result)
}

func (p *port) newRC(entries C.uint32_t) (*C.struct_ibv_qp, error) {
	shape := C.struct_ibv_qp_init_attr{send_cq: p.data.cq, recv_cq: p.data.cq, qp_type: C.IBV_QPT_RC, cap: C.struct_ibv_qp_cap{max_send_wr: entries, max_recv_wr: 1}}
	return p.newQP(shape, C.struct_ibv_qp_attr{qp_access_flags: remoteAccess}, C.IBV_QP_ACCESS_FLAGS)
}

// pathTo routes as NCCL does. InfiniBand needs the GIDs only between subnets, and the LID of a router then.
func (d *driver) pathTo(rank int) C.struct_ibv_ah_attr {
	peer := d.addresses[rank]
	path := C.struct_ibv_ah_attr{dlid: C.uint16_t(peer.LID), sl: C.uint8_t(d.route.ServiceLevel), port_num: C.uint8_t(d.port.Number)}
	ours, theirs := d.own.GID.Address.As16(), peer.GID.Address.As16()
	routed := d.own.LinkLayer == "InfiniBand" && [2]byte(ours[6:8]) != [2]byte(theirs[6:8])
	if routed {
		path.dlid = C.uint16_t(cmp.Or(nic.RouterLID(peer.GID.Address), peer.LID))
	}
	if d.route.Global {
		path.grh.traffic_class = C.uint8_t(d.route.TrafficClass)
	}
	if d.route.Global || routed {
		path.is_global, path.grh.sgid_index, path.grh.hop_limit = 1, C.uint8_t(d.own.GID.Index), 255
		for i, b := range theirs {
			path.grh.dgid[i] = C.uint8_t(b)
		}
	}
	return path
}

func (d *driver) mtuTo(rank int) int { return min(d.own.MTU, d.addresses[rank].MTU) }

// ece gives a queue pair's options of Enhanced Connection Establishment, by which two NICs agree on features such as
// selective repeat. The vendor is 0 if there are none.
func (d *driver) ece(qp *C.struct_ibv_qp) (options C.struct_ibv_ece) {
	if !d.route.ECE || !bool(C.has_ece()) || C.ibv_query_ece(qp, &options) != 0 {
		return C.struct_ibv_ece{}
	}
	return options
}

// errNoAnswerToARP leaves a queue pair as it was. The kernel waits only a second for the peer's MAC address.
var errNoAnswerToARP = errors.New("the peer does not answer ARP")

// join connects a queue pair to the one in a peer's letter. It allows as many reads at once as the two NICs do, where NCCL's
// proxy allows one: gets would otherwise measure that limit.
func (d *driver) join(qp *C.struct_ibv_qp, from letter) error {
	const maxReads = 128 // the largest power of two that the attribute holds
	rank := int(from.Rank)
	if offered := from.ECE; offered.vendor_id != 0 && d.ece(qp).vendor_id == offered.vendor_id {
		if err := check("ibv_set_ece, which NCCL_IB_ECE_ENABLE=0 turns off", C.ibv_set_ece(qp, &offered)); err != nil {
			return err
		}
	}
	receiving := C.struct_ibv_qp_attr{qp_state: C.IBV_QPS_RTR, ah_attr: d.pathTo(rank), dest_qp_num: C.uint32_t(from.Number), min_rnr_timer: 12,
		path_mtu: C.IBV_MTU_256 + C.int(bits.TrailingZeros(uint(d.mtuTo(rank)/256))), max_dest_rd_atomic: C.uint8_t(min(d.own.Reads, maxReads))}
	err := modify(qp, "RTR", receiving, C.IBV_QP_AV|C.IBV_QP_PATH_MTU|C.IBV_QP_DEST_QPN|C.IBV_QP_RQ_PSN|C.IBV_QP_MAX_DEST_RD_ATOMIC|C.IBV_QP_MIN_RNR_TIMER)
	if err != nil {
		return err
	}
	sending := C.struct_ibv_qp_attr{qp_state: C.IBV_QPS_RTS, timeout: C.uint8_t(d.route.AckTimeout), retry_cnt: C.uint8_t(d.route.Retries), rnr_retry: 7,
		max_rd_atomic: C.uint8_t(min(int(d.limits.max_qp_init_rd_atom), d.addresses[rank].Reads, maxReads))}
	return modify(qp, "RTS", sending, C.IBV_QP_SQ_PSN|C.IBV_QP_TIMEOUT|C.IBV_QP_RETRY_CNT|C.IBV_QP_RNR_RETRY|C.IBV_QP_MAX_QP_RD_ATOMIC)
}
