package sys

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Segment is memory that can be handed to another process as a file descriptor. It has no name in
// any file system, so it vanishes with the last process that holds it, however that one ends.
type Segment struct {
	File  *os.File
	Bytes []byte
}

// NewSegment returns size zeroed bytes whose pages are all present.
func NewSegment(size int) (*Segment, error) {
	if err := CheckMemory(int64(size)); err != nil {
		return nil, err
	}
	fd, err := unix.MemfdCreate("ginbench", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("create shared memory: %w", err)
	}
	segment := &Segment{File: os.NewFile(uintptr(fd), "ginbench")}
	if err = reserve(fd, size); err == nil {
		segment.Bytes, err = Map(fd, size)
	}
	if err != nil {
		_ = segment.File.Close()
		return nil, fmt.Errorf("allocate %d bytes of shared memory: %w", size, err)
	}
	return segment, nil
}

// reserve takes the pages now and fixes the size, so that no later access can end in SIGBUS.
func reserve(fd, size int) error {
	if err := unix.Fchmod(fd, 0o600); err != nil {
		return err
	}
	// A signal undoes the call that it interrupts, and the Go runtime sends many, so keep calls short.
	const piece = 4 << 20
	for done := 0; done < size; {
		length := min(piece, size-done)
		if err := unix.Fallocate(fd, 0, int64(done), int64(length)); err == nil {
			done += length
		} else if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
	_, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	return err
}

// Map maps the first size bytes of a segment's descriptor, with page tables filled in.
func Map(fd, size int) ([]byte, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, err
	}
	if stat.Size < int64(size) {
		return nil, fmt.Errorf("the segment has %d bytes, not %d", stat.Size, size)
	}
	return unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
}

// Unmap undoes Map.
func Unmap(memory []byte) error { return unix.Munmap(memory) }

// Close releases this process's hold on the segment.
func (s *Segment) Close() error { return errors.Join(Unmap(s.Bytes), s.File.Close()) }
