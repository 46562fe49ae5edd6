package moe

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// Limits of a Shape.
const (
	MaxTokens  = 1 << 20
	MaxHidden  = 1 << 20
	MaxTopK    = 64
	MaxExperts = 1 << 16
	// ScaleBlock is how many FP8 elements share a float32 scale.
	ScaleBlock = 128
)

// Shape is the size of the layer.
type Shape struct {
	Ranks                 int
	Tokens                int // of a rank, at most
	Hidden, TopK, Experts int
	FP8                   bool // dispatch sends E4M3 elements and then their scales; combine is always in bfloat16
}

// Home is the rank of an expert. Each rank has a run of them, and the runs differ by at most one in length.
func (s Shape) Home(expert int) int { return expert * s.Ranks / s.Experts }

// FirstExpert is the lowest of a rank's experts, or Experts for the rank after the last.
func (s Shape) FirstExpert(rank int) int { return (rank*s.Experts + s.Ranks - 1) / s.Ranks }

// TokenBytes is the data of a token in dispatch.
func (s Shape) TokenBytes() int {
	if s.FP8 {
		return s.Hidden + s.Hidden/ScaleBlock*4
	}
	return s.RowBytes()
}

// RowBytes is a token in bfloat16.
func (s Shape) RowBytes() int { return 2 * s.Hidden }

// MaxRows is what a rank receives if every token picks as many of its experts as it can.
func (s Shape) MaxRows() int { return s.Ranks * s.Tokens * min(s.TopK, s.FirstExpert(1)) }

// Validate says why the shape is impossible. It takes numbers that are each within their limit.
func (s Shape) Validate() error {
	switch {
	case s.TopK > s.Experts:
		return fmt.Errorf("a token cannot pick %d different experts of %d; lower --topk, or raise --experts", s.TopK, s.Experts)
	case s.FP8 && s.Hidden%ScaleBlock != 0:
		return fmt.Errorf("FP8 has a scale for each %d elements, so --hidden must be a multiple of that, not %d", ScaleBlock, s.Hidden)
	case s.Hidden%8 != 0:
		return fmt.Errorf("rows are whole 16-byte vectors, so --hidden must be a multiple of 8, not %d", s.Hidden)
	case s.Experts < s.Ranks:
		return fmt.Errorf("%d experts are too few for each of %d ranks to have one; raise --experts", s.Experts, s.Ranks)
	case s.MaxRows() > math.MaxInt32:
		return fmt.Errorf("a rank could receive %d rows, and the limit is %d; lower --tokens or --topk", s.MaxRows(), math.MaxInt32)
	}
	return nil
}

// Phase is a part of an iteration, or the whole.
type Phase int

// The phases.
const (
	Dispatch Phase = iota
	Combine
	Both
)

func (p Phase) String() string { return [...]string{"dispatch", "combine", "both"}[p] }

// Layout is where everything lies in a rank's memory. It is the same on every rank, and numbers are little-endian.
type Layout struct {
	Shape
	Iterations int // that a round has room for, with the untimed one

	HeaderBytes, MessageBytes int // a message is a header and a token, each padded to a cache line
	RouteBytes                int

	// Offsets, each on a page:
	Signals  int // see CountAt and ArrivedAt
	Routes   int // see RouteAt
	Input    int // messages; see InputAt
	Inbox    int // messages; see InboxAt
	Counts   int // an int32 for each local expert
	Origins  int // two int32 for each row: the sender and the slot
	Rows     int // MaxRows of RowBytes
	Returned int // see ReturnedAt
	Output   int // see OutputAt
	Bytes    int // the end
}

const (
	// InputShifts is after how many iterations a token has the same data again.
	InputShifts = 7
	// SignalBytes is the distance between two signals, which are uint64.
	SignalBytes = 128

	line, page = 64, 4096
	// A round has as many iterations as fit their routes and outputs into this, within the bounds below.
	roundBytes               = 32 << 20
	minInARound, maxInARound = 4, 256
)

func roundUp(bytes, unit int) int { return (bytes + unit - 1) / unit * unit }

// Lay takes a valid shape.
func (s Shape) Lay() Layout {
	l := Layout{Shape: s, HeaderBytes: roundUp(4+4*s.TopK, line), RouteBytes: roundUp(8+8*s.Tokens*s.TopK, line)}
	l.MessageBytes = l.HeaderBytes + roundUp(s.TokenBytes(), line)
	l.Iterations = min(max(roundBytes/(l.RouteBytes+s.Tokens*s.RowBytes()), minInARound), maxInARound)
	take := func(bytes int) (offset int) {
		offset, l.Bytes = l.Bytes, l.Bytes+roundUp(bytes, page)
		return offset
	}
	l.Signals = take(4 * s.Ranks * SignalBytes)
	l.Routes = take(l.Iterations * l.RouteBytes)
	l.Input = take(l.InputRows() * l.MessageBytes)
	l.Inbox = take(s.Ranks * s.Tokens * l.MessageBytes)
	l.Counts = take(4 * s.FirstExpert(1))
	l.Origins = take(8 * s.MaxRows())
	l.Rows = take(s.MaxRows() * s.RowBytes())
	l.Returned = take(s.Tokens * s.TopK * s.RowBytes())
	l.Output = take(l.Iterations * s.Tokens * s.RowBytes())
	return l
}

// CountAt is the signal to which a sender adds its count+1 in a phase.
func (l *Layout) CountAt(p Phase, sender int) int {
	return l.Signals + (4*sender+2*int(p))*SignalBytes
}

// ArrivedAt is the signal that each of a sender's puts raises, in the weak variant.
func (l *Layout) ArrivedAt(p Phase, sender int) int { return l.CountAt(p, sender) + SignalBytes }

// RouteAt is the route of an iteration: its number of tokens as an int64, and then for each slot the expert as an
// int32, which is -1 for a dropped pick, and the weight as a float32.
func (l *Layout) RouteAt(iteration int) int { return l.Routes + iteration*l.RouteBytes }

// InputRows is how many messages the input has.
func (l *Layout) InputRows() int { return l.Tokens + InputShifts - 1 }

// InputAt is the message of a token in an iteration. Its data is there, and its header is the sender's to write.
func (l *Layout) InputAt(iteration, token int) int {
	return l.Input + (iteration%InputShifts+token)*l.MessageBytes
}

// InboxAt is one of the Tokens messages that a rank has room for from a sender.
func (l *Layout) InboxAt(sender, slot int) int {
	return l.Inbox + (sender*l.Tokens+slot)*l.MessageBytes
}

// ReturnedAt is where the row of slot token*TopK + pick comes back.
func (l *Layout) ReturnedAt(slot int) int { return l.Returned + slot*l.RowBytes() }

// OutputAt is the sum of a token in an iteration.
func (l *Layout) OutputAt(iteration, token int) int {
	return l.Output + (iteration*l.Tokens+token)*l.RowBytes()
}

// Largest is the layout that takes the most memory.
func Largest(layouts []Layout) Layout {
	return slices.MaxFunc(layouts, func(a, b Layout) int { return cmp.Compare(a.Bytes, b.Bytes) })
}

// NoRoom explains a lack of memory for the layouts. It returns nil for nil.
func NoRoom(layouts []Layout, lack error) error {
	if lack == nil {
		return nil
	}
	l := Largest(layouts)
	return fmt.Errorf("the buffers of %d tokens take %d MiB on each rank, most of it for the %d rows that it could receive: %w; lower --tokens, --hidden or --topk",
		l.Tokens, l.Bytes>>20, l.MaxRows(), lack)
}
