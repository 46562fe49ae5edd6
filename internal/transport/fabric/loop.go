package fabric

import "github.com/ginbench/ginbench/internal/sys/failure"

// Loop is the timed loop of a point-to-point benchmark, written down so that a transport in C can run it
// without crossing from Go at every post and poll. Each turn, numbered from 1, does this:
//
//  1. stamps Outgoing, if there is one
//  2. posts the operations
//  3. flushes, if that is due
//  4. reads the clock, if that is due or the turn is the last
//  5. waits for Awaited, if there is one
type Loop struct {
	Iterations int
	FlushEvery int // turns; 0 for never

	// The clock is read in turn FirstMark, or with 0 before the first turn, and then every Batch turns.
	FirstMark, Batch int
	Marks            []int64 // none on a rank that does not time

	// Awaited is a signal, which must reach the number of the turn plus Lead, but no more than Iterations.
	// With a StampMask it is the end of a payload instead, which must equal Expected with that number's stamp.
	Awaited  *uint64
	Lead     int
	Expected uint64
	// Outgoing is the end of the source, and becomes Sent with the turn's stamp.
	Outgoing        *uint64
	Sent, StampMask uint64

	// With Slots, a message is that many payloads, Stride bytes apart, and Awaited is a signal that grows by
	// PerTurn. Outgoing and Incoming are the ends of the first payloads, and a later one's stamp is that of the turn
	// plus its index. Once the signal is there, every incoming end must have its stamp.
	Slots, Stride, PerTurn int
	Incoming               *uint64
}

// ErrEarlySignal is why a loop with Slots stops.
var ErrEarlySignal = failure.WrongDataf("wrong data: a signal arrived before a put that it must follow")

// Stamp is mixed into the end of a payload, by exclusive or. Every byte under the mask changes from turn to
// turn, and none is ever all ones, which would make a payload look like poison.
func Stamp(turn, mask uint64) uint64 { return turn & 0x7f * 0x0101010101010101 & mask }

// Posts is what a turn of a Loop hands to an endpoint.
type Posts struct {
	Ops          []Op
	PerDoorbell  int
	SkipsCredits bool // a full queue is an overrun
}

// Looper is an Endpoint that can run a Loop.
type Looper interface {
	// Start prepares a loop. One that yields stops after any poll that does not end a wait.
	Start(loop *Loop, posts *Posts, yield bool)
	// Resume runs the loop until it ends, or until one of its waits has lasted a while.
	Resume() (LoopProgress, error)
}

// LoopProgress is the result of one Resume.
type LoopProgress struct {
	Progress
	Posted, Doorbells int // in this call
	Marks             int // since Start
	Stop              Stop
	Wanted            uint64 // the count of completions since the endpoint was opened, or the word's value
}

// Stop is why a loop has returned.
type Stop uint8

// The reasons.
const (
	Finished Stop = iota
	AwaitsCompletions
	AwaitsWord
	Overrun
	EarlySignal
)

// Replayer runs loops on one of gin's contexts, with its credits, counters and timeouts.
type Replayer interface {
	// Capture calls a function that posts to the context, and keeps the posts instead of carrying them out.
	// They go to one peer, and differ only in their addresses and order, and in that the last does not aggregate.
	// One that has a counter has no signal.
	Capture(post func() error) error
	// Replay runs a loop of what was captured last, and returns the number of marks. It leaves a wait for the
	// word that lasts to await, which is given the value wanted.
	Replay(loop *Loop, await func(wanted uint64) error) (marks int, err error)
}
