//go:build cgo

package verbs

// #include <stdlib.h>
// #include "library.h"
import "C"

import (
	"cmp"
	"crypto/subtle"
	"unsafe"
)

// letter asks a peer for a queue pair to match one of ours, or gives the number of the one that was asked for.
type letter struct {
	Token       [16]byte // which only the job's ranks know
	Rank        int32    // of the sender
	Port, Index uint32
	Number      uint32           // of the sender's queue pair
	Answers     uint32           // 0 or 1
	ECE         C.struct_ibv_ece // the options that the sender's queue pair offers, or has agreed to
}

// slot holds a datagram, which arrives behind room for a global route header.
type slot struct {
	header [40]byte
	letter letter
}

const (
	inboxSlots, outboxSlots = 256, 128
	queueKey                = 0x67696e62
)

// mailbox sends and receives letters as unreliable datagrams, so any may be lost.
type mailbox struct {
	*driver
	token           [16]byte
	channel         *C.struct_ibv_comp_channel
	arrived, sent   *C.struct_ibv_cq
	qp              *C.struct_ibv_qp
	slots           []slot // the inbox, and then the outbox
	region          *C.struct_ibv_mr
	posted, retired int // sends
	paths           map[int]*C.struct_ibv_ah
}

func (m *mailbox) open(d *driver) (err error) {
	*m = mailbox{driver: d, token: [16]byte(d.job.Key("verbs")), slots: newArray[slot](inboxSlots + outboxSlots), paths: map[int]*C.struct_ibv_ah{}}
	if m.channel, err = C.ibv_create_comp_channel(d.context); m.channel == nil {
		return failed("ibv_create_comp_channel", err)
	}
	if m.region, err = C.ibv_reg_mr(d.pd, unsafe.Pointer(&m.slots[0]), C.size_t(len(m.slots))*C.size_t(unsafe.Sizeof(slot{})), C.IBV_ACCESS_LOCAL_WRITE); m.region == nil {
		return failed("ibv_reg_mr", err)
	}
	if m.arrived, err = d.newCQ(inboxSlots, m.channel); err != nil {
		return err
	}
	if m.sent, err = d.newCQ(outboxSlots, nil); err != nil {
		return err
	}
	shape := C.struct_ibv_qp_init_attr{send_cq: m.sent, recv_cq: m.arrived, qp_type: C.IBV_QPT_UD, cap: C.struct_ibv_qp_cap{max_send_wr: outboxSlots, max_recv_wr: inboxSlots}}
	if m.qp, err = d.newQP(shape, C.struct_ibv_qp_attr{qkey: queueKey}, C.IBV_QP_QKEY); err != nil {
		return err
	}
	for index := range inboxSlots {
		err = cmp.Or(err, m.listen(index))
	}
	return cmp.Or(err, modify(m.qp, "RTR", C.struct_ibv_qp_attr{qp_state: C.IBV_QPS_RTR}, 0),
		modify(m.qp, "RTS", C.struct_ibv_qp_attr{qp_state: C.IBV_QPS_RTS}, C.IBV_QP_SQ_PSN), check("ibv_req_notify_cq", C.notify_cq(m.arrived)))
}

func (m *mailbox) segment(start unsafe.Pointer, bytes uintptr) C.struct_ibv_sge {
	return C.struct_ibv_sge{addr: C.uint64_t(uintptr(start)), length: C.uint32_t(bytes), lkey: m.region.lkey}
}

func (m *mailbox) listen(index int) error {
	return check("ibv_post_recv", C.post_receive(m.qp, m.segment(unsafe.Pointer(&m.slots[index]), unsafe.Sizeof(slot{})), C.uint64_t(index)))
}

// send may take a second on RoCE, where the kernel has to find the peer's MAC address.
func (m *mailbox) send(rank int, l letter) error {
	if m.paths[rank] == nil {
		path := m.pathTo(rank)
		handle, errno := C.ibv_create_ah(m.pd, &path)
		if handle == nil {
			return failed("ibv_create_ah", errno)
		}
		m.paths[rank] = handle
	}
	var completions [outboxSlots]C.struct_ibv_wc
	m.retired += max(0, int(C.poll_cq(m.sent, outboxSlots, &completions[0])))
	if m.posted-m.retired == outboxSlots {
		return nil // lost, like any other
	}
	outgoing := &m.slots[inboxSlots+m.posted%outboxSlots].letter
	l.Token, l.Rank = m.token, int32(m.job.Rank())
	*outgoing = l
	m.posted++
	return check("ibv_post_send", C.send_datagram(m.qp, m.segment(unsafe.Pointer(outgoing), unsafe.Sizeof(l)), m.paths[rank], C.uint32_t(m.addresses[rank].Mailbox), queueKey))
}

// receive is called when the channel is readable.
func (m *mailbox) receive() (letters []letter, err error) {
	var cq *C.struct_ibv_cq
	var unused unsafe.Pointer
	if result, errno := C.ibv_get_cq_event(m.channel, &cq, &unused); result != 0 {
		return nil, failed("ibv_get_cq_event", errno)
	}
	C.ibv_ack_cq_events(cq, 1)
	err = check("ibv_req_notify_cq", C.notify_cq(cq))
	var completion C.struct_ibv_wc
	for err == nil && C.poll_cq(cq, 1, &completion) > 0 {
		if completion.status != C.IBV_WC_SUCCESS {
			continue // and the slot is not posted again, since it would be flushed for ever
		}
		l := m.slots[completion.wr_id].letter
		if uintptr(completion.byte_len) == unsafe.Sizeof(slot{}) && subtle.ConstantTimeCompare(l.Token[:], m.token[:]) == 1 && uint(l.Rank) < uint(m.job.Size()) {
			letters = append(letters, l)
		}
		err = m.listen(int(completion.wr_id))
	}
	return letters, err
}

func (m *mailbox) close() {
	if m.qp != nil {
		C.ibv_destroy_qp(m.qp)
	}
	for _, path := range m.paths {
		C.ibv_destroy_ah(path)
	}
	for _, cq := range []*C.struct_ibv_cq{m.arrived, m.sent} {
		if cq != nil {
			C.ibv_destroy_cq(cq)
		}
	}
	if m.region != nil {
		C.ibv_dereg_mr(m.region)
	}
	if m.channel != nil {
		C.ibv_destroy_comp_channel(m.channel)
	}
	C.free(unsafe.Pointer(&m.slots[0]))
}
