package sys

import (
	"encoding/binary"
	"unsafe"
)

// Word returns the 8 bytes at offset as a word for atomic access. The offset must be a multiple of
// 8 in memory that is itself aligned.
func Word(memory []byte, offset int) *uint64 {
	return (*uint64)(unsafe.Pointer((*[8]byte)(memory[offset:])))
}

// StoreValue writes the low len(destination) bytes of value, least significant first. A whole word
// is written by one store, so that a peer polling it never sees a part.
func StoreValue(destination []byte, value uint64) {
	if len(destination) == 8 {
		binary.LittleEndian.PutUint64(destination, value)
		return
	}
	for i := range destination {
		destination[i] = byte(value >> (8 * i))
	}
}

// Address is where memory starts. Memory on the Go heap does not move, but a stack does.
func Address(memory []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(memory))) }

// Foreign is memory that Go does not manage, and that the host may not even be able to touch.
func Foreign(address uintptr, size int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), size)
}
