package pool

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// model knows only which allocation owns each grain.
type model struct {
	Shape
	owners []Span
	live   []Span
	stats  Stats
}

// blockFor returns the bytes that a request occupies, and their alignment.
func (m *model) blockFor(size int) (occupied, align int) {
	for align = m.Grain; align < size && align < m.TopBytes(); {
		align *= m.Branching
	}
	return (size + align - 1) / align * align, align
}

func (m *model) grains(offset, bytes int) []Span { return m.owners[offset/m.Grain:][:bytes/m.Grain] }

// places lists every offset at which a request could go.
func (m *model) places(size int) (offsets []int) {
	occupied, align := m.blockFor(size)
	for offset := 0; offset+occupied <= m.Bytes(); offset += align {
		if !slices.ContainsFunc(m.grains(offset, occupied), func(s Span) bool { return s.Size > 0 }) {
			offsets = append(offsets, offset)
		}
	}
	return offsets
}

func (m *model) paint(span, owner Span, sign int) {
	occupied, _ := m.blockFor(span.Size)
	for i := range occupied / m.Grain {
		m.owners[span.Offset/m.Grain+i] = owner
	}
	m.stats.Live += sign
	m.stats.Requested += sign * span.Size
	m.stats.Occupied += sign * occupied
	m.stats.HighWater = max(m.stats.HighWater, m.stats.Occupied)
}

func TestBuddyAgreesWithAModel(t *testing.T) {
	for seed, shape := range []Shape{{1, 0, 2, 8}, {3, 5, 2, 8}, {5, 3, 4, 16}, {200, 0, 2, 1}, {70, 1, 8, 64}, {2, 2, 64, 8}, {1, 13, 2, 1}} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		buddy, twin := must(NewBuddy(shape, nil)), must(NewBuddy(shape, nil))
		m := model{Shape: shape, owners: make([]Span, shape.Bytes()/shape.Grain), stats: Stats{Capacity: shape.Bytes()}}
		for step := range 3000 {
			if len(m.live) > 0 && random.IntN(10) < 3+step/300%2*4 { // it fills and drains by turns
				i := random.IntN(len(m.live))
				span := m.live[i]
				if err := errors.Join(buddy.Free(span.Offset), twin.Free(span.Offset)); err != nil || !errors.Is(buddy.Free(span.Offset), ErrDoubleFree) {
					t.Fatalf("%+v, step %d: freeing %v gave %v, or worked twice", shape, step, span, err)
				}
				m.live = slices.Delete(m.live, i, i+1)
				m.paint(span, Span{}, -1)
			} else {
				size := 1 + random.IntN(shape.Bytes()*9/8)>>random.IntN(12)
				places, wanted := m.places(size), error(nil)
				if size > shape.Bytes() {
					wanted = ErrNeverFits
				} else if len(places) == 0 {
					wanted = ErrNotNow
				}
				offset, err := buddy.Allocate(size)
				if same, _ := twin.Allocate(size); !errors.Is(err, wanted) || same != offset || err == nil && !slices.Contains(places, offset) {
					t.Fatalf("%+v, step %d: %d bytes gave %d (twin %d), %v; want one of %v, %v", shape, step, size, offset, same, err, places, wanted)
				}
				if span := (Span{offset, size}); err == nil {
					m.live = append(m.live, span)
					m.paint(span, span, 1)
				}
			}
			probe := random.IntN(shape.Bytes())
			if span, found := buddy.Find(probe); span != m.owners[probe/shape.Grain] || found != (span.Size > 0) || buddy.Stats() != m.stats {
				t.Fatalf("%+v, step %d: %v holds %d, with %+v; want %v, %+v", shape, step, span, probe, buddy.Stats(), m.owners[probe/shape.Grain], m.stats)
			}
		}
		slices.SortFunc(m.live, func(a, b Span) int { return a.Offset - b.Offset })
		if leaks := buddy.Close(); !slices.Equal(leaks, m.live) {
			t.Errorf("%+v: leaked %v, want %v", shape, leaks, m.live)
		}
	}
}

func TestBuddyRefusesNonsense(t *testing.T) {
	for _, shape := range []Shape{{}, {1, -1, 2, 8}, {1, 1, 3, 8}, {1, 1, 1, 8}, {1, 1, 128, 8}, {1, 1, 2, 12}, {1, 64, 64, 8}, {math.MaxInt, 0, 2, 8}} {
		if _, err := NewBuddy(shape, nil); !errors.Is(err, ErrInvalid) {
			t.Errorf("%+v gave %v", shape, err)
		}
	}
	buddy := must(NewBuddy(Shape{2, 2, 2, 8}, nil))
	must(buddy.Allocate(32))
	for _, offset := range []int{-8, 1, 8, 32, 64} {
		if err := buddy.Free(offset); !errors.Is(err, ErrForeignFree) {
			t.Errorf("freeing %d gave %v", offset, err)
		}
	}
	for size, wanted := range map[int]error{0: ErrInvalid, -1: ErrInvalid, math.MaxInt: ErrNeverFits} {
		if _, err := buddy.Allocate(size); !errors.Is(err, wanted) {
			t.Errorf("%d bytes gave %v", size, err)
		}
	}
	buddy.Close()
	if _, err := buddy.Allocate(1); !errors.Is(err, ErrClosed) {
		t.Errorf("a closed pool gave %v", err)
	}
}

func TestOneHugeBlockWastesLittle(t *testing.T) {
	for size := 4 << 20; size < 1<<42; size = size*7/3 + 1 {
		shape := ShapeFor(size, 4096)
		if _, err := must(NewBuddy(shape, nil)).Allocate(size); err != nil || shape.Bytes()-size > size/500 {
			t.Errorf("%d bytes got %+v, %v", size, shape, err)
		}
	}
}
