//go:build cgo

package verbs

// #include "port.h"
import "C"

import (
	"fmt"
	"syscall"
	"time"

	"github.com/ginbench/ginbench/transport/internal/nic"
)

// These put a failure into words, with its likely cause. The peer is named by whoever shows them.

func (d *driver) here() string {
	return fmt.Sprintf("%s of host %s", d.own.Device, d.job.Host(d.job.Rank()))
}

func (d *driver) portDown() string {
	return fmt.Sprintf("the port %s has gone down; check its cable and its switch port", d.here())
}

func (d *driver) isDown() bool {
	now, err := d.queryPort()
	return err != nil || now.state != C.IBV_PORT_ACTIVE
}

// goesDown watches the port for half a second, since its work requests can fail before its state has changed.
func (d *driver) goesDown() bool {
	for range 50 {
		time.Sleep(10 * time.Millisecond)
		if d.isDown() {
			return true
		}
	}
	return false
}

// mismatch says why two ports can never reach each other, if that is plain from their addresses.
func (d *driver) mismatch(rank int) string {
	switch peer := d.addresses[rank]; {
	case peer.LinkLayer != d.own.LinkLayer:
		return fmt.Sprintf("one port is %s and the other %s; choose ports of one fabric with NCCL_IB_HCA or --nic", d.own.LinkLayer, peer.LinkLayer)
	case peer.GID.Version != d.own.GID.Version || peer.GID.Address.Is4() != d.own.GID.Address.Is4():
		return fmt.Sprintf("its own %s differs from the peer's in RoCE or IP version; give both ports an IP address, and do not set a GID index", d.own.GID)
	}
	return ""
}

func (d *driver) unreachable(rank int, waited time.Duration, refusal error) error {
	text := fmt.Sprintf("no answer for %v to a request to connect from host %s at %s", waited.Round(100*time.Millisecond), d.job.Host(d.job.Rank()), d.own)
	if refusal != nil {
		text += fmt.Sprintf(" (%v)", refusal)
	}
	cause := "the two addresses probably have no route between them, or a switch drops this traffic class; check NCCL_IB_GID_INDEX, NCCL_IB_TC and NCCL_IB_HCA"
	if d.isDown() {
		cause = d.portDown()
	} else if d.own.LinkLayer == "InfiniBand" {
		cause = "the two ports are probably on different fabrics or partitions; check NCCL_IB_HCA, NCCL_IB_PKEY and NCCL_IB_SL"
	}
	return &nic.Failure{Peer: rank, Text: text + "; " + cause}
}

// Failure implements nic.Explainer.
func (p *port) Failure() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	request, completion := p.data.culprit, p.data.failed
	switch {
	case p.stopped != nil:
		return p.stopped
	case request == nil:
		return fmt.Errorf("the completion queue of %s cannot be read; look in dmesg", p.here())
	case completion.status == C.IBV_WC_SUCCESS:
		return &nic.Failure{Peer: int(request.peer), Text: fmt.Sprintf("%s refused a work request: %v", p.here(), syscall.Errno(p.data.refusal))}
	}
	what := fmt.Sprintf("a put of %d bytes", request.bytes)
	switch request.kind {
	case C.NIC_GET:
		what = fmt.Sprintf("a get of %d bytes", request.bytes)
	case C.NIC_ADD:
		what = "a signal"
	}
	p.stopped = &nic.Failure{Peer: int(request.peer), Text: fmt.Sprintf("%s from %s failed: %s (status %d, vendor error %#x); %s",
		what, p.here(), C.GoString(C.ibv_wc_status_str(completion.status)), completion.status, completion.vendor_err, p.cause(completion.status, request))}
	return p.stopped
}

func (p *port) cause(status C.enum_ibv_wc_status, request *C.struct_verbs_request) string {
	mtu := p.mtuTo(int(request.peer))
	packet := min(int(request.bytes), mtu)
	switch {
	case p.isDown():
		return p.portDown()
	case status == C.IBV_WC_RETRY_EXC_ERR && packet > max(256, int(p.peers[request.peer].longest_landed)):
		return fmt.Sprintf("shorter packets arrive but none of %d bytes has, so a switch probably has a smaller MTU than the ports' %d; raise it, or try a lower --mtu", packet, mtu)
	case status == C.IBV_WC_RETRY_EXC_ERR:
		return fmt.Sprintf("nothing came back for %v, so the peer or its port has probably gone down, or the path between drops packets", retrying(p.route).Round(10*time.Millisecond))
	case status == C.IBV_WC_REM_ACCESS_ERR:
		return "the peer's memory was never registered, or has been deregistered"
	case status == C.IBV_WC_REM_INV_REQ_ERR || status == C.IBV_WC_LOC_LEN_ERR:
		return "the two NICs probably disagree about the MTU, or about atomic operations"
	case status == C.IBV_WC_LOC_PROT_ERR || status == C.IBV_WC_REM_OP_ERR:
		return "a NIC could not reach the memory; with GPU memory, ACS or the IOMMU is probably in the way, which ginbench doctor checks"
	case p.goesDown():
		return p.portDown()
	}
	return "look in dmesg on both hosts"
}
