//go:build ofi && cgo

package ofi

// #include "ofi.h"
import "C"

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

type port struct {
	*driver
	handle    *C.struct_ofi_port
	failure   *C.struct_nic_failure // of the latest call that failed
	address   []byte
	spareWord C.struct_ofi_key
	addresses [][]byte
	file      string // the shm provider's, in /dev/shm
}

func (p *port) err() error { return nic.FailureAt(unsafe.Pointer(p.failure)) }

func (d *driver) NewPort(depth int) (nic.Port, error) {
	p := &port{driver: d, failure: new(C.struct_nic_failure), address: make([]byte, 512)}
	// Where we choose the keys, they should not be those of another job.
	keyBase := rand.Uint64() >> 1
	var name []byte
	if d.offer.core() == "shm" { // which would name its file after our pid, and fail if a killed rank had left one
		p.file = fmt.Sprintf("ginbench-%016x", rand.Uint64())
		name = []byte("fi_shm://" + p.file)
	}
	name = append(name, 0)
	sys.Shielded(func() {
		p.handle = C.ofi_open(d.offer.info, (*C.char)(unsafe.Pointer(&name[0])), C.int(d.job.Rank()), C.int(d.job.Size()), C.int(depth), C.uint64_t(keyBase), d.ways, p.failure)
	})
	if p.handle == nil {
		return nil, p.err()
	}
	var spareWord C.struct_ofi_key
	length := C.ofi_address(p.handle, unsafe.Pointer(&p.address[0]), C.size_t(len(p.address)), &spareWord, p.failure)
	if length < 0 {
		return nil, errors.Join(p.err(), p.Close())
	}
	p.address, p.spareWord = p.address[:length], spareWord
	return p, nil
}

const keyBytes = C.sizeof_struct_ofi_key

func encodeKey(key C.struct_ofi_key) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(key.base)), uint64(key.key))
}

func decodeKey(key []byte) C.struct_ofi_key {
	return C.struct_ofi_key{C.uint64_t(binary.LittleEndian.Uint64(key)), C.uint64_t(binary.LittleEndian.Uint64(key[8:]))}
}

func (p *port) Address() []byte { return append(encodeKey(p.spareWord), p.address...) }

func (p *port) Connect(addresses [][]byte) error {
	for peer, address := range addresses {
		if len(address) < keyBytes {
			return &nic.Failure{Peer: peer, Text: "an address that is too short"}
		}
		// Some addresses are strings, and some are read to a fixed length.
		p.addresses = append(p.addresses, slices.Concat(address[keyBytes:], make([]byte, 64)))
		if C.ofi_add_peer(p.handle, C.int(peer), unsafe.Pointer(&p.addresses[peer][0]), decodeKey(address), p.failure) < 0 {
			return p.err()
		}
	}
	if p.file != "" {
		return p.removeFile()
	}
	return nil
}

// removeFile is collective. The shm provider would leave its file behind if we were killed, but needs it only until every
// peer has mapped it. It takes a write only from a rank whose file the target has mapped.
func (p *port) removeFile() (err error) {
	deadline, cancel := fabric.WithTimeout(p.job)
	defer cancel()
	for peer := 0; peer < p.job.Size() && err == nil; sys.Yield() {
		switch C.ofi_greet(p.handle, C.int(peer), p.failure) {
		case 1:
			peer++
		case -1:
			err = p.err()
		default:
			if err = p.job.Err(); deadline.Err() != nil {
				err = &nic.Failure{Peer: peer, Text: "no answer to a request to connect"}
			}
		}
	}
	_, failure := fabric.GatherWhile(p.job, nil, func() bool {
		if err == nil && C.ofi_greet(p.handle, -1, p.failure) < 0 {
			err = p.err()
		}
		return false
	})
	_ = os.Remove("/dev/shm/" + p.file) // which the provider tries again when it closes
	return cmp.Or(err, failure)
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
	if C.ofi_expose(p.handle, C.int(slot), unsafe.Pointer(unsafe.SliceData(m.Bytes())), C.size_t(len(m.Bytes())), C.int(m.(memory).ordinal), &key, p.failure) < 0 {
		return nil, p.err()
	}
	return encodeKey(key), nil
}

func (p *port) Attach(slot int, keys [][]byte) error {
	for peer, key := range keys {
		if err := p.attach(slot, peer, key); err != nil {
			return err
		}
	}
	return nil
}

func (p *port) attach(slot, peer int, key []byte) error {
	if len(key) != keyBytes {
		return &nic.Failure{Peer: peer, Text: "a key of the wrong size"}
	}
	C.ofi_attach(p.handle, C.int(slot), C.int(peer), decodeKey(key))
	return nil
}

func (p *port) Withdraw(slot int) error {
	if C.ofi_withdraw(p.handle, C.int(slot), p.failure) < 0 {
		return p.err()
	}
	return nil
}

func (p *port) Calls() unsafe.Pointer { return unsafe.Pointer(C.ofi_calls(p.handle)) }

func (p *port) Close() error {
	p.addresses = nil
	if C.ofi_close(p.handle, p.failure) < 0 {
		return p.err()
	}
	return nil
}
