package pool

import (
	"errors"
	"fmt"
)

// Errors that calls return or wrap.
var (
	ErrNotNow      = errors.New("no room until something is freed")
	ErrNeverFits   = errors.New("larger than the pool")
	ErrDoubleFree  = errors.New("already freed")
	ErrForeignFree = errors.New("not allocated from this pool")
	ErrInvalid     = errors.New("invalid argument")
	ErrClosed      = errors.New("the pool is closed")
)

// Span is an allocation: where it starts, and the bytes that were asked for.
type Span struct{ Offset, Size int }

// Stats is a pool's use, in bytes.
type Stats struct {
	Capacity  int
	Live      int // allocations, not bytes
	Requested int
	Occupied  int // with rounding and redzones
	HighWater int // of Occupied
}

// Free is what is not occupied. It need not be in one piece.
func (s Stats) Free() int { return s.Capacity - s.Occupied }

func (s *Stats) add(requested, occupied int) {
	s.Live++
	s.Requested += requested
	s.Occupied += occupied
	s.HighWater = max(s.HighWater, s.Occupied)
}

func (s *Stats) remove(requested, occupied int) {
	s.Live--
	s.Requested -= requested
	s.Occupied -= occupied
}

func refuseFree(offset int, why error) error { return fmt.Errorf("free offset %d: %w", offset, why) }

// outcome ends a line of the log.
func outcome(offset int, err error) string {
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("offset %d", offset)
}

func isPowerOfTwo(n int) bool { return n > 0 && n&(n-1) == 0 }

func roundUp(n, powerOfTwo int) int { return (n + powerOfTwo - 1) &^ (powerOfTwo - 1) }
