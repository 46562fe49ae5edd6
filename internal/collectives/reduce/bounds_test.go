//go:build unix

package reduce

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// Guard bytes cannot show a stray read, but an inaccessible page on each side does.
func TestNothingOutsideIsRead(t *testing.T) {
	pageSize := os.Getpagesize()
	pages, err := unix.Mmap(-1, 0, 3*pageSize, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(pages) }()
	if err := unix.Mprotect(pages[pageSize:2*pageSize], unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	for kind := range typeCount {
		for _, o := range operations(kind, 3) {
			for size := 0; size <= longestTested; size += kind.Size() {
				first, last := start(pages[pageSize:]), start(pages[2*pageSize-size:])
				o.chosen(first, first, first, size)
				o.chosen(last, last, last, size)
			}
		}
	}
}
