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
	file, _, err := NewSharedFile(size, false)
	if err != nil {
		return nil, err
	}
	segment := &Segment{File: file}
	if segment.Bytes, err = Map(int(file.Fd()), size); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("map %d bytes of shared memory: %w", size, err)
	}
	return segment, nil
}

// NewSharedFile returns the file of a segment, and its size, which is rounded up for huge pages.
func NewSharedFile(size int, huge bool) (*os.File, int, error) {
	flags := unix.MFD_CLOEXEC | unix.MFD_ALLOW_SEALING
	if huge {
		flags |= unix.MFD_HUGETLB
	} else if err := CheckMemory(int64(size)); err != nil {
		return nil, 0, err
	}
	fd, err := unix.MemfdCreate("ginbench", flags)
	if err != nil {
		return nil, 0, fmt.Errorf("create shared memory: %w", err)
	}
	var stat unix.Stat_t
	if huge && unix.Fstat(fd, &stat) == nil {
		page := int(stat.Blksize)
		size = (size + page - 1) / page * page
	}
	if err := reserve(fd, size); err != nil {
		_ = unix.Close(fd)
		return nil, 0, fmt.Errorf("allocate %d bytes of shared memory: %w", size, err)
	}
	return os.NewFile(uintptr(fd), "ginbench"), size, nil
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

// Map maps the first size bytes of a segment's descriptor, with page tables filled in. Huge pages can
// only be unmapped whole, so there it may give more.
func Map(fd, size int) ([]byte, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, err
	}
	if stat.Size < int64(size) {
		return nil, fmt.Errorf("the segment has %d bytes, not %d", stat.Size, size)
	}
	var system unix.Statfs_t
	if unix.Fstatfs(fd, &system) == nil && uint32(system.Type) == unix.HUGETLBFS_MAGIC {
		size = int(stat.Size)
	}
	return unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
}

// Unmap undoes Map.
func Unmap(memory []byte) error { return unix.Munmap(memory) }

// Close releases this process's hold on the segment.
func (s *Segment) Close() error { return errors.Join(Unmap(s.Bytes), s.File.Close()) }

// Populate makes the pages under memory present, without changing what they hold.
func Populate(memory []byte) error {
	_, _, failure := unix.Syscall(unix.SYS_MADVISE, pageStart(memory), Address(memory)-pageStart(memory)+uintptr(len(memory)), unix.MADV_POPULATE_WRITE)
	if failure != 0 && failure != unix.EINVAL { // before Linux 5.14, the first touch does it
		return fmt.Errorf("populate %d bytes: %w", len(memory), failure)
	}
	return nil
}

// IsMapped reports whether all of memory is in this process's address space.
func IsMapped(memory []byte) bool {
	_, _, failure := unix.Syscall(unix.SYS_MSYNC, pageStart(memory), Address(memory)-pageStart(memory)+uintptr(len(memory)), unix.MS_ASYNC)
	return failure == 0
}

func pageStart(memory []byte) uintptr { return Address(memory) &^ uintptr(os.Getpagesize()-1) }
