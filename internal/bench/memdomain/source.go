package memdomain

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/dynlib"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// allocate gives memory of a kind, and what frees it.
func (d *Domain) allocate(kind Kind, size int) (fabric.Buffer, func() error, error) {
	switch {
	case !slices.Contains(Kinds, kind):
		return fabric.Buffer{}, nil, fmt.Errorf("%w: there is no kind of memory called %q", ErrInvalid, kind)
	case kind == Host || kind == Huge:
		return sharedPages(size, kind == Huge)
	case d.gpu == nil:
		return fabric.Buffer{}, nil, fabric.Unsupported("there is no GPU")
	case kind == Pinned:
		return pinnedPages(d.gpu, size)
	}
	return devicePages(d.gpu, size)
}

// probe says why a kind of memory cannot be had.
func (d *Domain) probe(kind Kind) error {
	if d.gpu != nil && (kind == Pinned || kind == Device) {
		return nil
	}
	_, free, err := d.allocate(kind, 1)
	if err != nil {
		return err
	}
	return free()
}

var libcUnmap = sync.OnceValue(func() (munmap func(address, bytes uintptr) int32) {
	if libc, err := dynlib.Open("libc.so.6"); err == nil {
		_ = dynlib.Bind(libc, "munmap", &munmap)
	}
	return munmap
})

// mapPages returns memory that is unmapped through the C library if there is one. That is where network
// libraries watch for it, to drop the registrations that they have cached.
func mapPages(fd, size, flags int) (memory []byte, unmap func() error, err error) {
	address, _, failure := unix.Syscall6(unix.SYS_MMAP, 0, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, uintptr(flags), uintptr(fd), 0)
	if failure != 0 {
		return nil, nil, fmt.Errorf("map %d bytes: %w", size, failure)
	}
	return sys.Foreign(address, size), func() error {
		if munmap := libcUnmap(); munmap != nil && munmap(address, uintptr(size)) == 0 {
			return nil
		}
		if _, _, failure := unix.Syscall(unix.SYS_MUNMAP, address, uintptr(size), 0); failure != 0 {
			return failure
		}
		return nil
	}, nil
}

func privatePages(size int) (fabric.Buffer, func() error, error) {
	if err := sys.CheckMemory(int64(size)); err != nil {
		return fabric.Buffer{}, nil, err
	}
	memory, unmap, err := mapPages(-1, size, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	return fabric.Buffer{Bytes: memory, Device: fabric.OnHost}, unmap, err
}

// sharedPages have a file, so that the shm transport can hand them to a peer.
func sharedPages(size int, huge bool) (fabric.Buffer, func() error, error) {
	file, fileBytes, err := sys.NewSharedFile(size, huge)
	if huge && (errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOMEM)) { // transparent ones could not be told from small pages
		return fabric.Buffer{}, nil, fabric.Unsupported("too few huge pages are free; see sysctl vm.nr_hugepages")
	} else if err != nil {
		return fabric.Buffer{}, nil, err
	}
	memory, unmap, err := mapPages(int(file.Fd()), fileBytes, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return fabric.Buffer{}, nil, errors.Join(err, file.Close())
	}
	return fabric.Buffer{Bytes: memory[:size], Device: fabric.OnHost, File: file}, func() error { return errors.Join(unmap(), file.Close()) }, nil
}

func pinnedPages(session *gpu.Session, size int) (fabric.Buffer, func() error, error) {
	buffer, free, err := sharedPages(size, false)
	if err != nil {
		return buffer, nil, err
	}
	mapping, err := session.Pin(buffer.Bytes)
	if err != nil {
		return buffer, nil, errors.Join(err, free())
	}
	return buffer, func() error { return errors.Join(mapping.Close(), free()) }, nil
}

func devicePages(session *gpu.Session, size int) (fabric.Buffer, func() error, error) {
	mapping, err := session.Allocate(size)
	if err != nil {
		return fabric.Buffer{}, nil, err
	}
	return fabric.Buffer{Bytes: sys.Foreign(uintptr(mapping.Address), size), Device: session.Device.Ordinal}, mapping.Close, nil
}

var pageBytes = uintptr(os.Getpagesize())
