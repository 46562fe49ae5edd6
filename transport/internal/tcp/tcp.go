package tcp

import (
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/ginbench/ginbench/internal/sys/handshake"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/internal/transport/netaddr"
)

type domain struct {
	job       fabric.Job
	key       []byte
	own       netaddr.Address
	listener  net.Listener
	addresses [][]byte // of each rank's listener
	regions   fabric.Table[region]

	mu        sync.Mutex
	endpoints []*endpoint // in the order made, which is how peers name them
}

// Open is collective. wanted names an interface, an address or a subnet, or is empty.
func Open(job fabric.Job, wanted string) (fabric.Network, error) {
	d := &domain{job: job, key: job.Key("tcp")}
	var address []byte
	var err error
	if d.own, err = netaddr.Choose(job, wanted); err == nil {
		d.listener, err = net.Listen("tcp", netip.AddrPortFrom(d.own.Prefix.Addr(), 0).String())
	}
	if err == nil {
		address = []byte(d.listener.Addr().String())
		go handshake.Serve(d.listener, d.key, d.admit, d.abandon)
	}
	if d.addresses, err = fabric.Agree(job.AllGather, address, err); err != nil {
		_ = d.Close()
		return nil, err
	}
	return d, nil
}

func (d *domain) abandon(cause error) { fabric.Abandon(d.job, fmt.Errorf("tcp: %w", cause)) }

func (d *domain) Traits() fabric.Traits {
	provider := d.own.Interface
	if d.own.Prefix.Addr().Is6() {
		provider += " ipv6"
	}
	return fabric.Traits{Name: "tcp", Provider: provider, NIC: d.own.Interface, Sockets: true, Ordered: true}
}

func (d *domain) Close() error {
	if d.listener == nil {
		return nil
	}
	return d.listener.Close()
}

type region struct {
	table  *fabric.Table[region]
	id     fabric.WindowID
	memory []byte
}

func (d *domain) Allocate(id fabric.WindowID, size int) (fabric.Region, error) {
	return fabric.AllocateAndRegister(d, id, size)
}

func (d *domain) Register(id fabric.WindowID, memory []byte) (fabric.Region, error) {
	r := &region{&d.regions, id, memory}
	d.regions.Store(id, r)
	return r, nil
}

func (r *region) Bytes() []byte         { return r.memory }
func (r *region) Key() []byte           { return nil }
func (r *region) Attach([][]byte) error { return nil }
func (r *region) Mapped(int) []byte     { return nil }

func (r *region) Close() error {
	r.table.Delete(r.id)
	return nil
}

// span is a range of a window. It is looked up anew at each use, so that nothing a peer sends
// can reach a window that has been freed.
type span struct {
	window         fabric.WindowID
	offset, length uint64
}

func (s span) in(regions *fabric.Table[region]) ([]byte, error) {
	r := regions.Load(s.window)
	if r == nil {
		return nil, fmt.Errorf("access to window %d, which does not exist", s.window)
	}
	if size := uint64(len(r.memory)); s.offset > size || s.length > size-s.offset {
		return nil, fmt.Errorf("access to %d bytes at offset %d of a window of %d", s.length, s.offset, size)
	}
	return r.memory[s.offset : s.offset+s.length], nil
}
