package gin_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// metered counts what a rank registers, and on rank 1 refuses what is over a limit.
type metered struct {
	fabric.Domain
	limit int
	sizes []int
}

func (m *metered) Allocate(id fabric.WindowID, size int) (fabric.Region, error) {
	if size > m.limit {
		return nil, errors.New("over the limit")
	}
	m.sizes = append(m.sizes, size)
	return m.Domain.Allocate(id, size)
}

func onMetered(t *testing.T, limit int, config gin.Config, body func(*transporttest.Rank, *metered) error) {
	t.Helper()
	fake := &transporttest.Fake{Mapped: true}
	subject := transporttest.Subject{Ranks: 2, Timeout: 10 * time.Second, Open: func(job fabric.Job) (fabric.Domain, error) {
		domain, err := fake.Open(job)
		return &metered{Domain: domain, limit: []int{math.MaxInt, limit}[job.Rank()]}, err
	}}
	err := subject.Run(config, func(r *transporttest.Rank) error { return body(r, (*fabric.Handle)(r.Domain).Domain().(*metered)) })
	if err != nil {
		t.Error(err)
	}
}

func TestWindowsShareOneRegistrationAndComeZeroedAndAligned(t *testing.T) {
	for _, guard := range []bool{false, true} {
		onMetered(t, math.MaxInt, gin.Config{ArenaBytes: 5 << 20, Guard: guard}, func(r *transporttest.Rank, m *metered) error {
			room := r.Comm.ArenaBytes()
			for _, size := range []int{1, 5000, 1, room, 2 * room} {
				window, err := r.Comm.Allocate(size)
				if err != nil {
					return err
				}
				for _, memory := range [][]byte{window.Bytes(), window.Mapped(r.Next)} {
					if cap(memory) != size || uintptr(unsafe.Pointer(&memory[0]))%uintptr(os.Getpagesize()) != 0 || memory[0]|memory[size-1] != 0 {
						t.Errorf("a window of %d bytes is dirty, misaligned or too long", size)
					}
				}
				if len(m.sizes) != 1+size/(2*room) || room < 5<<20 || m.sizes[0] > 5<<20*101/100+4*os.Getpagesize() {
					t.Errorf("registered %v for a window of %d and room for %d", m.sizes, size, room)
				}
				err = errors.Join(r.Barrier(), r.PutValue(&gin.Op{Peer: r.Next, Remote: window.At(0), Bytes: 1, Value: 7}), window.Free())
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func TestTheDefaultArenaIsSmall(t *testing.T) {
	onMetered(t, 256<<10+os.Getpagesize(), gin.Config{}, func(r *transporttest.Rank, m *metered) error {
		if len(m.sizes) != 1 || r.Comm.ArenaBytes() == 0 {
			t.Errorf("registered %v", m.sizes)
		}
		return nil
	})
}

func TestRanksBackOffTogether(t *testing.T) {
	for _, config := range []gin.Config{{ArenaBytes: 6 << 20}, {ArenaShare: 12 << 20 / float64(sys.FreeMemory())}} {
		onMetered(t, 1<<20, config, func(r *transporttest.Rank, m *metered) error {
			room := r.Comm.ArenaBytes()
			if room < 1<<19-1<<17 || room > 1<<20 || r.Comm.Rank() == 0 && (m.sizes[0] < 4<<20 || m.sizes[0] > 9<<20) {
				t.Errorf("%+v: got room for %d after %v", config, room, m.sizes)
			}
			_, err := r.Comm.Allocate(room) // which fails unless the ranks have the same
			return err
		})
	}
}

func TestImpossibleArenasAreRefused(t *testing.T) {
	onMetered(t, math.MaxInt, gin.Config{}, func(r *transporttest.Rank, _ *metered) error {
		for _, config := range []gin.Config{{ArenaBytes: -1}, {ArenaShare: 1}, {ArenaShare: math.NaN()}, {ArenaBytes: 1, ArenaShare: 0.1}, {Guard: r.Next == 0}} {
			if _, err := gin.Open(r.Domain, config); err == nil {
				t.Errorf("%+v was accepted", config)
			}
		}
		return nil
	})
}

func TestTheGuardCatchesAStrayWriteByAPeer(t *testing.T) {
	onMetered(t, math.MaxInt, gin.Config{Guard: true}, func(r *transporttest.Rank, _ *metered) error {
		for _, size := range []int{100, 1 << 20} { // in the arena, and outside
			if err := strayWrite(t, r, size, size+3, "after"); err != nil {
				return err
			}
		}
		return strayWrite(t, r, 100, -1, "before")
	})
}

func strayWrite(t *testing.T, r *transporttest.Rank, size, offset int, side string) error {
	window, err := r.Comm.Allocate(size)
	if err != nil {
		return err
	}
	if r.Comm.Rank() == 0 {
		*(*byte)(unsafe.Add(unsafe.Pointer(&window.Mapped(1)[0]), offset)) = 0
	}
	if err := r.Barrier(); err != nil {
		return err
	}
	for _, err := range []error{r.Comm.CheckGuards(), window.Free()} {
		text := fmt.Sprint(err)
		if named := strings.Contains(text, "guard "+side) && strings.Contains(text, fmt.Sprintf("offset %d of", offset)); named != (r.Comm.Rank() == 1) {
			t.Errorf("rank %d, after a write at %d of %d bytes: %v", r.Comm.Rank(), offset, size, err)
		}
	}
	return r.Comm.CheckGuards()
}

func TestTheLogListsWindowsThatAreStillLive(t *testing.T) {
	t.Setenv("GINBENCH_POOL_LOG", "1")
	file, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	if err != nil {
		t.Fatal(err)
	}
	original := os.Stderr
	os.Stderr = file
	onMetered(t, math.MaxInt, gin.Config{}, func(r *transporttest.Rank, _ *metered) error {
		_, err := r.Comm.Allocate(77)
		return err
	})
	os.Stderr = original
	text, err := os.ReadFile(file.Name())
	leaks := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return !strings.Contains(line, "still live") })
	if err = errors.Join(err, file.Close()); err != nil || len(leaks) != 2 || !strings.Contains(leaks[0], "77 bytes") ||
		!strings.Contains(string(text), "rank 1: allocate 77 bytes") {
		t.Errorf("%v\n%s", err, text)
	}
}
