//go:build ofi && cgo

package ofi

// #cgo noescape ofi_submit
// #cgo nocallback ofi_submit
// #cgo noescape ofi_reap
// #cgo nocallback ofi_reap
// #include "ofi.h"
import "C"

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/internal/fabric"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

// These fail to compile if the two sides disagree.
var (
	_ [C.sizeof_struct_nic_command]byte = [unsafe.Sizeof(nic.Command{})]byte{}
	_ [C.NIC_PROBE]byte                 = [nic.Probe]byte{}
	_ [C.NIC_CONFIRM]byte               = [nic.Confirm]byte{}
	_ [C.NIC_WINDOWS]byte               = [fabric.MaxWindows]byte{}
)

type port struct {
	*driver
	handle    *C.struct_ofi_port
	failure   *C.struct_nic_failure // is never cleared: it ends the port
	refusal   *C.struct_nic_failure // of a call on memory, which the port outlives
	addresses [][]byte
	address   []byte
	unmet     map[int32]bool // for the shm provider, the peers that may not have opened our segment yet
}

func failureOf(failure *C.struct_nic_failure) error {
	return &nic.PeerError{Peer: int(failure.peer), Text: C.GoString(&failure.text[0])}
}

func (d *driver) NewPort(depth int) (nic.Port, error) {
	p := &port{driver: d, failure: new(C.struct_nic_failure), refusal: new(C.struct_nic_failure),
		address: make([]byte, 512), unmet: map[int32]bool{}}
	// Where we choose the keys, they should not be those of another job.
	keyBase := rand.Uint64() >> 1
	sys.Shielded(func() {
		p.handle = C.ofi_open(d.offer.info, C.int(d.job.Size()), C.int(depth), C.uint64_t(keyBase), p.failure)
	})
	if p.handle == nil {
		return nil, failureOf(p.failure)
	}
	length := C.ofi_address(p.handle, unsafe.Pointer(&p.address[0]), C.size_t(len(p.address)), p.failure)
	if length < 0 {
		p.Close()
		return nil, failureOf(p.failure)
	}
	p.address = p.address[:length]
	return p, nil
}

func (p *port) Address() []byte { return p.address }

func (p *port) Connect(addresses [][]byte) error {
	for peer, address := range addresses {
		// Some addresses are strings, and some are read to a fixed length.
		p.addresses = append(p.addresses, append(address[:len(address):len(address)], make([]byte, 64)...))
		if C.ofi_add_peer(p.handle, C.int(peer), unsafe.Pointer(&p.addresses[peer][0]), p.failure) < 0 {
			return failureOf(p.failure)
		}
		if p.offer.core() == "shm" && peer != p.job.Rank() {
			p.unmet[int32(peer)] = true
		}
	}
	return nil
}

// meet removes the file that the shm provider keeps in /dev/shm, and leaves there if we are killed,
// as soon as no peer needs it. The provider takes a command only from a rank that its target has mapped.
func (p *port) meet(taken []nic.Command) {
	for i := range taken {
		delete(p.unmet, taken[i].Peer)
	}
	if _, name, found := strings.Cut(unix.ByteSliceToString(p.address), "://"); found && len(p.unmet) == 0 {
		_ = os.Remove("/dev/shm/" + name)
	}
}

func (p *port) Locate(peer int) string {
	if peer >= len(p.addresses) {
		return ""
	}
	var text [256]byte
	C.ofi_format_address(p.handle, unsafe.Pointer(&p.addresses[peer][0]), (*C.char)(unsafe.Pointer(&text)), C.size_t(len(text)-1))
	return unix.ByteSliceToString(text[:])
}

func (p *port) Expose(slot int, m nic.Memory) ([]byte, error) {
	var key C.struct_ofi_key
	if C.ofi_expose(p.handle, C.int(slot), unsafe.Pointer(unsafe.SliceData(m.Bytes())), C.size_t(len(m.Bytes())), C.int(m.(memory).ordinal), &key, p.refusal) < 0 {
		return nil, fmt.Errorf("register %d bytes (is ulimit -l high enough?): %w", len(m.Bytes()), failureOf(p.refusal))
	}
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(key.base)), uint64(key.key)), nil
}

func (p *port) Attach(slot int, keys [][]byte) (err error) {
	for peer, key := range keys {
		err = cmp.Or(err, p.attach(slot, peer, key))
	}
	return err
}

func (p *port) attach(slot, peer int, key []byte) error {
	if len(key) != C.sizeof_struct_ofi_key {
		return &nic.PeerError{Peer: peer, Text: "a key of the wrong size"}
	}
	base, secret := binary.LittleEndian.Uint64(key), binary.LittleEndian.Uint64(key[8:])
	C.ofi_attach(p.handle, C.int(slot), C.int(peer), C.struct_ofi_key{C.uint64_t(base), C.uint64_t(secret)})
	return nil
}

func (p *port) Withdraw(slot int) error {
	if C.ofi_withdraw(p.handle, C.int(slot), p.refusal) < 0 {
		return failureOf(p.refusal)
	}
	return nil
}

func (p *port) Submit(commands []nic.Command) (int, error) {
	taken := C.ofi_submit(p.handle, (*C.struct_nic_command)(unsafe.Pointer(&commands[0])), C.int(len(commands)), p.failure)
	if len(p.unmet) > 0 {
		p.meet(commands[:taken])
	}
	if p.failure.text[0] != 0 {
		return int(taken), failureOf(p.failure)
	}
	return int(taken), nil
}

func (p *port) Reap(tags []uint32) (int, error) {
	count := C.ofi_reap(p.handle, (*C.uint32_t)(&tags[0]), C.int(len(tags)), p.failure)
	if count < 0 {
		return 0, failureOf(p.failure)
	}
	return int(count), nil
}

func (p *port) Close() {
	C.ofi_close(p.handle)
	p.addresses = nil
}
