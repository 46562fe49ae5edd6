package gpup2p

import (
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/gpu"
)

// These mirror device/plan.h, which says what the fields mean.

const (
	testPingPong = iota
	testPing
	testBandwidth
	testPrepare
	testVerify
	testBare
)

var (
	testNumbers  = map[p2p.Test]uint64{p2p.PingPong: testPingPong, p2p.Ping: testPing, p2p.Bandwidth: testBandwidth}
	testNames    = []string{"PINGPONG", "PING", "BW", "PREPARE", "VERIFY", "BARE"}
	opNames      = []string{"SIGNAL", "PUT", "PUT_SIGNAL", "PUT_COUNTER", "GET"}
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
	flagTogether
	_
	flagSeveral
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
	Window, PeerWindow, Stamps, Outcomes, Rings gpu.Address
}

type plan struct {
	Sides                                        [2]side
	Abort                                        gpu.Address
	TimeoutNs                                    uint64
	Round, Iterations, Batch, StampsPerLane      uint64
	Test, Op, Bidirectional                      uint64
	Lanes, LaneBytes, Size, Stride, Slots, Posts uint64
	Depth, FlushEvery                            uint64
	Gate                                         uint64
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

// opOf is the op of the benchmark's puts, which have no signal if a strong one follows several.
func opOf(spec p2p.Spec) uint64 {
	if spec.SeveralPuts() && spec.Strong {
		return opNumbers[p2p.Put]
	}
	return opNumbers[spec.Op]
}
