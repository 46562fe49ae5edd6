//go:build cgo

package verbs

// #include <stdlib.h>
// #include "port.h"
import "C"

import (
	"cmp"
	"encoding/binary"
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

// pairID names one of the queue pairs between two ranks.
type pairID struct{ peer, index int }

type port struct {
	*driver
	data     *C.struct_verbs_port
	peers    []C.struct_verbs_peer
	requests []C.struct_verbs_request
	region   *C.struct_ibv_mr // of the requests

	// Each direction has queue pairs of its own, as in NCCL, so two ranks that connect at once need not agree on anything.
	senders, receivers map[pairID]*C.struct_ibv_qp
	stopped            error
}

// newArray returns zeroed memory that C may keep.
func newArray[Element any](count int) []Element {
	var element Element
	size := C.size_t(count) * C.size_t(unsafe.Sizeof(element))
	array := unsafe.Slice((*Element)(C.malloc(size)), count) // cgo's malloc does not return nil
	clear(unsafe.Slice((*byte)(unsafe.Pointer(&array[0])), size))
	return array
}

func (d *driver) NewPort(depth int) (nic.Port, error) {
	// A send queue takes up to 256 bytes an entry, so a job of many ranks gets shorter ones.
	const maxRequests, maxEntriesInAll, minEntries = 4096, 1 << 16, 64
	requests := min(depth, maxRequests, int(d.limits.max_cqe)/2)
	entries := max(2, min(requests, int(d.limits.max_qp_wr), max(minEntries, maxEntriesInAll/d.job.Size())))
	p := &port{driver: d, data: &newArray[C.struct_verbs_port](1)[0], peers: newArray[C.struct_verbs_peer](d.job.Size()),
		requests: newArray[C.struct_verbs_request](requests), senders: map[pairID]*C.struct_ibv_qp{}, receivers: map[pairID]*C.struct_ibv_qp{}}
	d.mu.Lock()
	d.opened++
	d.ports[d.opened], p.data.number = p, C.uint32_t(d.opened)
	d.mu.Unlock()
	p.data.peers, p.data.wishes = &p.peers[0], C.int(d.connector.wishes[1])
	p.data.queue_pairs, p.data.send_depth = C.uint32_t(d.route.QueuePairs), C.uint32_t(entries)
	for i := range p.requests {
		p.requests[i].next, p.data.spare = p.data.spare, &p.requests[i]
	}
	var errno error
	if p.data.cq, errno = d.newCQ(2*requests, nil); errno != nil { // after a failure, unsignalled requests complete too
		return nil, errors.Join(errno, p.Close())
	}
	if p.region, errno = C.ibv_reg_mr(d.pd, unsafe.Pointer(&p.requests[0]), C.size_t(requests)*C.sizeof_struct_verbs_request, C.IBV_ACCESS_LOCAL_WRITE); p.region == nil {
		return nil, errors.Join(failed("ibv_reg_mr", errno), p.Close())
	}
	p.data.requests_lkey = p.region.lkey
	return p, nil
}

func (*port) Address() []byte          { return nil }
func (*port) Connect([][]byte) error   { return nil }
func (p *port) Locate(peer int) string { return p.addresses[peer].String() }
func (p *port) Calls() unsafe.Pointer  { return unsafe.Pointer(C.verbs_calls(p.data)) }

func publish(flag *C.uint32_t) { atomic.StoreUint32((*uint32)(unsafe.Pointer(flag)), 1) }

// connected lets the data path send to a peer. It is called with the lock held, as is stop.
func (p *port) connected(peer int) {
	senders := newArray[C.struct_verbs_sender](p.route.QueuePairs)
	for index := range senders {
		senders[index].qp = p.senders[pairID{peer, index}]
	}
	p.peers[peer].senders = &senders[0]
	publish(&p.peers[peer].connected)
}

// stop fails the next poll.
func (p *port) stop(why error) {
	p.stopped = cmp.Or(p.stopped, why)
	publish(&p.data.stopped)
}

// key is a struct verbs_key on the wire.
type key struct {
	Base            uint64
	Relaxed, Strict uint32
}

func (p *port) Expose(slot int, exposed nic.Memory) ([]byte, error) {
	m := exposed.(*memory)
	own := key{uint64(sys.Address(m.bytes)), uint32(m.relaxed.rkey), uint32(m.strict.rkey)}
	p.data.windows[slot].base, p.data.windows[slot].lkey = C.uint64_t(own.Base), m.relaxed.lkey
	return binary.Append(nil, binary.LittleEndian, own)
}

func (p *port) Attach(slot int, keys [][]byte) error {
	for peer, key := range keys {
		if err := p.Import(slot, peer, key); err != nil {
			return err
		}
	}
	return nil
}

func (p *port) Import(slot, peer int, encoded []byte) error {
	var theirs key
	if used, err := binary.Decode(encoded, binary.LittleEndian, &theirs); err != nil || used != len(encoded) {
		return &nic.Failure{Peer: peer, Text: "a key of the wrong size"}
	}
	window := &p.data.windows[slot]
	if window.keys == nil {
		window.keys = &newArray[C.struct_verbs_key](len(p.peers))[0]
	}
	unsafe.Slice(window.keys, len(p.peers))[peer] = C.struct_verbs_key{C.uint64_t(theirs.Base), C.uint32_t(theirs.Relaxed), C.uint32_t(theirs.Strict)}
	return nil
}

func (*port) Map(int, int, int) ([]byte, error) {
	return nil, fabric.Unsupported("verbs gives no pointer to a peer's memory")
}

func (p *port) Withdraw(slot int) error {
	C.free(unsafe.Pointer(p.data.windows[slot].keys))
	p.data.windows[slot] = C.struct_verbs_window{}
	return nil
}

func (p *port) Close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.ports, uint32(p.data.number))
	for _, pairs := range []map[pairID]*C.struct_ibv_qp{p.senders, p.receivers} {
		for _, qp := range pairs {
			err = cmp.Or(err, check("ibv_destroy_qp", C.ibv_destroy_qp(qp)))
		}
	}
	if p.data.cq != nil {
		err = cmp.Or(err, check("ibv_destroy_cq", C.ibv_destroy_cq(p.data.cq)))
	}
	if p.region != nil {
		err = cmp.Or(err, check("ibv_dereg_mr", C.ibv_dereg_mr(p.region)))
	}
	for slot := range fabric.MaxWindows {
		_ = p.Withdraw(slot) // which cannot fail
	}
	for i := range p.peers {
		C.free(unsafe.Pointer(p.peers[i].senders))
	}
	C.free(unsafe.Pointer(&p.peers[0]))
	C.free(unsafe.Pointer(&p.requests[0]))
	C.free(unsafe.Pointer(p.data))
	p.data = nil
	return err
}
