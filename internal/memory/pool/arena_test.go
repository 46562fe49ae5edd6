package pool

import (
	"errors"
	"log"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
)

// device is memory that can be reached only by Read and Write.
type device struct {
	HostBytes
	open *int
}

const deviceBase = 1 << 40

func (device) Bytes() []byte          { return nil }
func (device) DeviceAddress() uintptr { return deviceBase }
func (d device) Close() error         { *d.open--; return nil }

func deviceSource(open *int) Source {
	return func(size int) (Backing, error) {
		*open++
		return device{make([]byte, size), open}, nil
	}
}

func small(guard int) Config { return Config{Layout: Layout{64, guard}, Shape: Shape{16, 6, 2, 64}} }

func TestGuardsNameTheBlockTheSideAndTheOffset(t *testing.T) {
	for name, source := range map[string]Source{"host": Host, "device": deviceSource(new(int))} {
		arena := must(NewArena(source, small(20)))
		for _, allocate := range []func(int) (Block, error){arena.Allocate, arena.AllocateDirect} {
			for offset, side := range map[int]Side{-24: Before, -1: Before, 101: After, 124: After} {
				block := must(allocate(101))
				if err := errors.Join(block.Backing().Write(block.Offset, make([]byte, 101)), arena.CheckGuards()); err != nil {
					t.Fatalf("%s: filling a block gave %v", name, err)
				}
				_ = block.Backing().Write(block.Offset+offset, []byte{0})
				for _, err := range []error{arena.CheckGuards(), arena.Free(block)} {
					var damage *GuardError
					if !errors.As(err, &damage) || damage.Block != block || damage.Side != side || damage.Offset != offset {
						t.Errorf("%s: a write at %d of %v gave %v", name, offset, block, err)
					}
				}
			}
		}
		if leaks, err := arena.Close(); len(leaks) > 0 || err != nil {
			t.Errorf("%s: closing gave %v, %v", name, leaks, err)
		}
	}
}

func TestArenaKeepsItsBooks(t *testing.T) {
	var lines strings.Builder
	open, config := 0, small(8)
	config.Log = log.New(&lines, "", 0)
	arena, other := must(NewArena(deviceSource(&open), config)), must(NewArena(deviceSource(new(int)), small(8)))
	stale, gone := must(arena.Allocate(100)), must(arena.AllocateDirect(1<<20))
	if err := errors.Join(arena.Free(stale), arena.Free(gone)); err != nil || open != 1 {
		t.Errorf("%d backings are open after %v", open, err)
	}
	kept, direct := must(arena.Allocate(100)), must(arena.AllocateDirect(1<<20))
	for block, wanted := range map[Block]error{stale: ErrDoubleFree, gone: ErrDoubleFree, {}: ErrForeignFree, must(other.Allocate(100)): ErrForeignFree} {
		if err := arena.Free(block); !errors.Is(err, wanted) {
			t.Errorf("freeing %v gave %v", block, err)
		}
	}
	for _, block := range []Block{kept, direct} {
		if found, _ := arena.Find(block.DeviceAddress() + uintptr(block.Size-1)); found != block {
			t.Errorf("found %v for %v", found, block)
		}
	}
	if stats := arena.Stats(); stats != (Stats{1 << 16, 1, 100, 256, 256}) || stats.Free() != 1<<16-256 {
		t.Errorf("%+v", stats)
	}
	if leaks, err := arena.Close(); !slices.Equal(leaks, []Block{kept, direct}) || err != nil || open != 0 {
		t.Errorf("closing gave %v, %v, and left %d backings", leaks, err, open)
	}
	for _, wanted := range []string{"allocate 100 bytes: block 1 ", "free: block 2 ", "already freed", "still live at close: block 3 "} {
		if !strings.Contains(lines.String(), wanted) {
			t.Errorf("no %q in\n%s", wanted, &lines)
		}
	}
}

func TestArenaTakesAShareAndBacksOff(t *testing.T) {
	refused := errors.New("refused")
	for _, c := range []struct{ limit, least, got int }{{1 << 24, 0, 1 << 24}, {5 << 20, 1, 1 << 22}, {3100, 3072, 3072}, {5 << 20, 0, 0}, {100, 3072, 0}} {
		arena, err := NewArena(func(size int) (Backing, error) {
			if size > c.limit {
				return nil, refused
			}
			return deviceSource(new(int))(size)
		}, Config{Layout: Layout{Align: 64}, Share: 0.25, FreeMemory: func() int64 { return 1 << 26 }, Least: c.least})
		if c.got == 0 && !errors.Is(err, refused) || c.got > 0 && (err != nil || arena.Wanted() != 1<<24 || arena.Shape().Bytes() != c.got) {
			t.Errorf("%+v gave %+v, %v", c, arena, err)
		}
	}
}

func TestGoroutinesShareAnArenaAndASlab(t *testing.T) {
	arena := must(NewArena(Host, small(8)))
	slab := must(NewSlab(arena, SlabConfig{Size: 8, Count: 4}))
	var running sync.WaitGroup
	for worker := range byte(4) {
		running.Go(func() {
			for i := range 500 {
				block, object := must(arena.Allocate(1+i)), must(slab.Allocate())
				block.Bytes()[0], object.Bytes[0] = worker, worker
				if err := arena.CheckGuards(); err != nil || block.Bytes()[0] != worker || object.Bytes[0] != worker {
					t.Errorf("memory was shared: %v", err)
				}
				if err := errors.Join(arena.Free(block), slab.Free(object)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	if len(must(slab.Close())) > 0 || len(must(arena.Close())) > 0 {
		t.Error("something leaked")
	}
}

func TestSlabAgreesWithAModel(t *testing.T) {
	const count, align = 70, 256
	for seed, source := range []Source{Host, deviceSource(new(int))} {
		arena, mapped, random := must(NewArena(source, small(8))), false, rand.New(rand.NewPCG(uint64(seed), 0))
		slab := must(NewSlab(arena, SlabConfig{Size: 40, Count: count, Align: align, Map: func(memory []byte) (uintptr, func() error, error) {
			mapped = true
			return addressOf(memory) + deviceBase, func() error { mapped = false; return nil }, nil
		}}))
		var live []Object
		for step := range 3000 {
			if len(live) > 0 && random.IntN(10) < 3+step/300%2*4 {
				i := random.IntN(len(live))
				err := slab.Free(live[i])
				if _, found := slab.Find(live[i].DeviceAddress); err != nil || found || !errors.Is(slab.Free(live[i]), ErrDoubleFree) {
					t.Fatalf("step %d: a free gave %v, or left the object live", step, err)
				}
				live = slices.Delete(live, i, i+1)
			} else if object, err := slab.Allocate(); len(live) == count {
				if !errors.Is(err, ErrNotNow) {
					t.Fatalf("step %d: a full slab gave %v", step, err)
				}
			} else {
				found, _ := slab.Find(object.DeviceAddress + 39)
				if err != nil || object.DeviceAddress%align != 0 || found.Offset != object.Offset || mapped && object.DeviceAddress != addressOf(object.Bytes)+deviceBase ||
					slices.ContainsFunc(live, func(o Object) bool { return o.Offset == object.Offset }) {
					t.Fatalf("step %d: got %+v, %v", step, object, err)
				}
				live = append(live, object)
			}
		}
		if err := slab.Free(Object{}); !errors.Is(err, ErrForeignFree) || slab.Stats().Requested != 40*len(live) {
			t.Errorf("a foreign free gave %v, with %+v", err, slab.Stats())
		}
		if _, err := NewSlab(arena, SlabConfig{Size: 1 << 40, Count: 1 << 40}); !errors.Is(err, ErrNeverFits) {
			t.Errorf("a huge slab gave %v", err)
		}
		if leaks := must(slab.Close()); len(leaks) != len(live) || mapped || len(must(arena.Close())) > 0 {
			t.Errorf("%d of %d leaks were listed; still mapped: %v", len(leaks), len(live), mapped)
		}
	}
}
