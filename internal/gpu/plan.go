package gpu

import (
	"fmt"

	"github.com/ginbench/ginbench/internal/cuda"
	"github.com/ginbench/ginbench/internal/p2p"
)

// These mirror device/plan.h, which says what the fields mean.

const (
	testPingPong = iota
	testPing
	testBandwidth
	testPrepare
	testVerify
)

var (
	testNumbers  = map[p2p.Test]uint64{p2p.PingPong: testPingPong, p2p.Ping: testPing, p2p.Bandwidth: testBandwidth}
	testNames    = []string{"PINGPONG", "PING", "BW", "PREPARE", "VERIFY"}
	opNumbers    = map[p2p.Op]uint64{p2p.Signal: 0, p2p.Put: 1, p2p.PutSignal: 2, p2p.PutCounter: 3, p2p.Get: 4}
	sharingNames = []string{"THREAD", "CTA", "GPU"}
)

const (
	shareThread = iota
	shareCTA
	shareGPU
)

const (
	flagStrong = 1 << iota
	flagSkipCredit
	flagAggregate
	flagOrdered
	flagCounted
)

const (
	kindPut = iota
	kindGet
	kindSignal
)

const (
	signals       = 4
	signalSpacing = 128
)

type side struct {
	Rank                                        uint64
	Window, PeerWindow, Stamps, Outcomes, Rings cuda.Address
}

type plan struct {
	Sides                                        [2]side
	Abort                                        cuda.Address
	TimeoutNs                                    uint64
	Round, Iterations, Batch, StampsPerLane      uint64
	Test, Op, Bidirectional                      uint64
	Lanes, LaneBytes, Size, Stride, Slots, Posts uint64
	Depth, FlushEvery                            uint64
	Together, Gate                               uint64
}

type outcome struct {
	Finished                               uint64
	Failure, Expected, Seen, Offset        uint64
	Stamps                                 uint64
	StartCycles, StartNs, EndCycles, EndNs uint64
	Counted                                uint64
}

type post struct {
	Kind, Flags, Remote, Local, Bytes, Signal, Amount uint64
}

type descriptor struct {
	Number uint64
	Post   post
}

type ring struct {
	Completed, Counted uint64
	HostLine           [14]uint64
	Kick               uint64
	DeviceLine         [15]uint64
}

const (
	noFailure = iota
	waitSignal
	waitValue
	waitCounter
	waitQueue
	aborted
	overrun
	wrongData
	wrongSignals
	wrongCounter
)

// explain words a failure as the host kernels do.
func (o *outcome) explain(timeout fmt.Stringer) error {
	stalled := func(what string) error {
		return fmt.Errorf("no progress for %v waiting for %s: expected %d, saw %d", timeout, what, o.Expected, o.Seen)
	}
	switch o.Failure {
	case noFailure:
		return nil
	case waitSignal:
		return stalled(fmt.Sprintf("signal %d", o.Offset))
	case waitValue:
		return fmt.Errorf("no progress for %v waiting for the word at offset %d: expected %#x, saw %#x", timeout, o.Offset, o.Expected, o.Seen)
	case waitCounter:
		return stalled("a counter")
	case waitQueue:
		return stalled("the send queue's completions")
	case overrun:
		return fmt.Errorf("send queue overrun: %d of %d entries are in use", o.Seen, o.Expected)
	case wrongData:
		return fmt.Errorf("wrong data at offset %d of the destination: expected %#02x, actual %#02x (wrong bytes: %d)",
			o.Offset, o.Expected>>8, o.Expected&0xff, o.Seen)
	case wrongSignals:
		return fmt.Errorf("wrong number of signals: expected %d, actual %d", o.Expected, o.Seen)
	case wrongCounter:
		return fmt.Errorf("wrong counter: expected %d, actual %d", o.Expected, o.Seen)
	case aborted:
		return fmt.Errorf("the kernel was told to stop while it expected %d and saw %d", o.Expected, o.Seen)
	}
	return fmt.Errorf("failure %d", o.Failure)
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}
