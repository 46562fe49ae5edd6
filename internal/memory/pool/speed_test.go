package pool

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestAllocateAndFreeMakeNoGarbage(t *testing.T) {
	for _, guard := range []int{0, 64} {
		buddy, arena := must(NewBuddy(small(0).Shape, nil)), must(NewArena(Host, small(guard)))
		slab := must(NewSlab(arena, SlabConfig{Size: 64, Count: 8}))
		garbage := testing.AllocsPerRun(100, func() {
			for _, size := range []int{1, 1000, 20000} {
				if buddy.Free(must(buddy.Allocate(size))) != nil || arena.Free(must(arena.Allocate(size))) != nil || slab.Free(must(slab.Allocate())) != nil {
					t.Fatal("a free failed")
				}
			}
		})
		must(arena.Close())
		if garbage > 0 {
			t.Errorf("%v Go allocations with a guard of %d", garbage, guard)
		}
	}
}

// unbacked lets a benchmark have a large arena.
func unbacked(int) (Backing, error) { return device{nil, new(int)}, nil }

func benchmarkArena(b *testing.B, shape Shape, percent int) {
	arena, random := must(NewArena(unbacked, Config{Layout: Layout{Align: 8}, Shape: shape})), rand.New(rand.NewPCG(1, 0))
	var sizes [1024]int // of every level alike
	for i := range sizes {
		sizes[i] = shape.Grain << (random.IntN(shape.Depth+1) * log2(shape.Branching))
	}
	// Filling up and freeing at random leaves holes all over.
	var live []Block
	for i := 0; arena.Stats().Free() > 0; i++ {
		if block, err := arena.Allocate(sizes[i%len(sizes)]); err == nil {
			live = append(live, block)
		}
	}
	for _, i := range random.Perm(len(live)) {
		if arena.Stats().Occupied > shape.Bytes()/100*percent {
			_ = arena.Free(live[i])
		}
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if block, err := arena.Allocate(sizes[i%len(sizes)]); err != nil || arena.Free(block) != nil {
			b.Fatal("an allocation or a free failed:", err)
		}
	}
}

func BenchmarkOccupancy(b *testing.B) {
	for _, tops := range []int{1024, 10240} {
		for _, percent := range []int{0, 50, 90} {
			b.Run(fmt.Sprintf("tops=%d/full=%d", tops, percent), func(b *testing.B) { benchmarkArena(b, Shape{tops, 6, 2, 4096}, percent) })
		}
	}
}

func BenchmarkDepth(b *testing.B) {
	for _, depth := range []int{0, 3, 6, 12} {
		b.Run(fmt.Sprint(depth), func(b *testing.B) { benchmarkArena(b, Shape{64, depth, 2, 4096}, 0) })
	}
}

func BenchmarkSlab(b *testing.B) {
	slab := must(NewSlab(must(NewArena(Host, small(0))), SlabConfig{Size: 32, Count: 1024}))
	b.ReportAllocs()
	for b.Loop() {
		if object, err := slab.Allocate(); err != nil || slab.Free(object) != nil {
			b.Fatal("an allocation or a free failed:", err)
		}
	}
}
