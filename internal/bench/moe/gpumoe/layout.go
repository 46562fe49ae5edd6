package gpumoe

import (
	"unsafe"

	"github.com/ginbench/ginbench/internal/bench/moe"
	"github.com/ginbench/ginbench/internal/gpu"
)

// These mirror device/moe.h, which says what the fields mean.

const (
	runIterations = iota
	resetSignals
	checkSignals
)

const (
	flagStrong = 1 << iota
	flagSkipCredit
	flagAggregate
)

const (
	moveBytes, arrivalBytes, tallyBytes = 24, 24, 144
	signalsOfASender                    = 4
)

type peer struct {
	Mapped, Distance uint64
	Puts             [2]uint32
	Due, Count       uint32
	Sent             [2]uint64
	Seen             [signalsOfASender]uint64
	Relayed          [2]uint64
	Load             uint64
	Line             [3]uint64
}

type report struct {
	Outcome      gpu.Outcome
	WaitedCycles uint64
}

type launch struct {
	Window                     gpu.Address
	WindowPitch                int
	Reports, Abort             gpu.Address
	TimeoutNs                  int64
	Purpose, FirstRank, Blocks int
	Iterations                 int
	Phase                      moe.Phase
	Flags                      uint64
	Depth                      int
	MapsPeers, HasAtomics      uint64
	Rails, SlowRank            int
	SlowNs                     int64

	Ranks, Tokens, Hidden, TopK, Experts, Fp8, MaxRows                     int
	HeaderBytes, MessageBytes, RouteBytes                                  int
	Signals, Routes, Input, Inbox, Counts, Origins, Rows, Returned, Output int

	Tally, Peers, Lists, Copies, Arrived, Terms, Stamps, Relayed, End int
}

// launchOf is the part of a launch that follows from the task. The kernel's own tables lie behind the layout.
func launchOf(t moe.Task, rails int) launch {
	l := launch{Phase: t.Phase, Flags: flagStrong*gpu.Bit(t.Strong) | flagSkipCredit*gpu.Bit(t.SkipCredit) | flagAggregate*gpu.Bit(t.Aggregate),
		Rails: rails, SlowRank: t.Delay.Rank, SlowNs: t.Delay.By.Nanoseconds(),
		Ranks: t.Ranks, Tokens: t.Tokens, Hidden: t.Hidden, TopK: t.TopK, Experts: t.Experts, Fp8: int(gpu.Bit(t.FP8)), MaxRows: t.MaxRows(),
		HeaderBytes: t.HeaderBytes, MessageBytes: t.MessageBytes, RouteBytes: t.RouteBytes,
		Signals: t.Signals, Routes: t.Routes, Input: t.Input, Inbox: t.Inbox, Counts: t.Counts, Origins: t.Origins,
		Rows: t.Rows, Returned: t.Returned, Output: t.Output, End: t.Bytes}
	take := func(bytes int) (offset int) {
		const line = 128
		offset, l.End = l.End, l.End+(bytes+line-1)/line*line
		return offset
	}
	l.Tally, l.Peers = take(tallyBytes), take(t.Ranks*int(unsafe.Sizeof(peer{})))
	l.Lists, l.Copies, l.Arrived = take(2*l.MaxRows*moveBytes), take(l.MaxRows*moveBytes), take(l.MaxRows*arrivalBytes)
	l.Terms, l.Stamps = take(8*t.Tokens*t.TopK), take(8*t.Iterations)
	if rails > 0 {
		l.Relayed = take(t.Ranks*t.Tokens*t.MessageBytes + l.MaxRows*t.RowBytes())
	}
	return l
}

// reset gives a rank's signals, tally and peers their state at the start of a round. A window that is not mapped is at 0.
func (l *launch) reset(memory moe.Call, rank int, windows []gpu.Address) error {
	peers := make([]peer, l.Ranks)
	for other, window := range windows {
		if other != rank && window != 0 {
			peers[other] = peer{Mapped: 1, Distance: uint64(window - windows[rank])}
		}
	}
	if err := memory.Write(rank, l.Signals, make([]byte, l.Routes-l.Signals)); err != nil {
		return err
	}
	return memory.Write(rank, l.Tally, append(make([]byte, l.Peers-l.Tally), gpu.Bytes(peers)...))
}
