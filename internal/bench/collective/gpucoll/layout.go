package gpucoll

import (
	"github.com/ginbench/ginbench/internal/gpu"
)

// These mirror device/program.h, which says what the fields mean.

const (
	runCalls = iota
	resetSignals
	readSignals
)

const (
	flagStrong = 1 << iota
	flagSkipCredit
)

const (
	doPut = uint64(iota)
	doRaise
	doWait
	doFlush
	doCombine
	doMeet
	doFence
)

const (
	inWindow        = 1<<64 - 1
	arrivalsSpacing = 128
)

type step struct {
	Action, Group, Flags, Peer uint64
	Signal, Context, Word      uint64
	Count, Stride              uint64
	To, From, Bytes            uint64
	Places, Sources, Targets   uint64
	Head, Body                 uint64
	Divisor                    uint64
}

type inbox struct {
	Signal, Context, Word uint64
	Raises                [2]uint64
	Seen                  uint64
}

type localRank struct {
	Calls, Barriers                        [3]uint64
	Inboxes, Signals                       uint64
	Input, InputBytes, Output, OutputBytes uint64
}

type report struct {
	Outcome                gpu.Outcome
	WaitedCycles, Barriers uint64
}

type round struct {
	Window, Program, Stamps, Arrivals, Reports, Abort gpu.Address
	TimeoutNs                                         uint64
	Purpose, Blocks, StampsPerRank                    uint64
	Element, ElementBytes, Reduction                  uint64
	CallsBefore, BarriersBefore                       uint64
	Iterations, Batch, Calls, Blocking, Touch         uint64
}

type touch struct {
	Address                               gpu.Address
	Bytes, ElementBytes, Rewrites, Blocks uint64
}
