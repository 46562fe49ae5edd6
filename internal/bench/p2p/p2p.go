// Package p2p holds the point-to-point benchmarks: pingpong, ping and bw between two ranks, and streams among many.
//
// The posts of an iteration go to different addresses, until those span 4 MiB. While the clock runs, the source is not
// rewritten and the receiver reads only signals and last words. So in shared memory a payload may stay in the sender's caches.
//
// Among many ranks, a sender is starved if its share is under half the median of the others'.
package p2p

import (
	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/results"
)

// Test is a way of sending.
type Test string

// The tests.
const (
	PingPong  Test = "pingpong"
	Ping      Test = "ping"
	Bandwidth Test = "bw"
)

// Op is what is sent.
type Op string

// The ops.
const (
	Signal     Op = "signal"
	Put        Op = "put"
	PutSignal  Op = "put_signal"
	PutCounter Op = "put_counter"
	Get        Op = "get"
)

// Ops lists what a test can send, its default first.
func (t Test) Ops() []Op {
	if t == PingPong {
		return []Op{Signal, Put, PutSignal}
	}
	return []Op{Put, PutSignal, PutCounter, Get, Signal}
}

// Signals reports whether an op raises a signal.
func (o Op) Signals() bool { return o == Signal || o == PutSignal }

// Spec is a kernel.Benchmark.
type Spec struct {
	Test          Test
	Op            Op
	Strong        bool
	SkipCredit    bool
	Aggregate     bool
	Bidirectional bool
	StrictOrder   bool // ping-pong of plain puts sends the last word by itself, ordered behind the rest
	Posts         int  // by each lane in an iteration
	Config        gin.Config
}

// The signals that the kernels use. They are at the end of the lane's memory, where a GPU kernel can
// reach them too, and internal/gpu/device/plan.h has the same numbers.
const (
	payloadSignal = iota
	doneSignal
	landedSignal
	_ // a GPU kernel says here that it is running
	signalCount

	signalSpacing = 128
)

// Entries is how many entries of the send queue an iteration takes.
func (s Spec) Entries() int {
	if s.SeveralPuts() && s.Strong {
		return s.Posts + 1
	}
	if s.Op == PutSignal || s.Op == Put && s.StrictOrder {
		return 2 * s.Posts
	}
	return s.Posts
}

// MinDepth is the shortest send queue that the benchmark can run on.
func (s Spec) MinDepth() int {
	switch {
	case s.SkipCredit:
		return s.Entries()
	case s.Op == PutSignal:
		return 2
	}
	return 1
}

// FlushEvery is how many iterations fill half the queue, after which a sender that skips the credit
// check must flush. It is 0, for never, when credits are checked.
func (s Spec) FlushEvery() int {
	if !s.SkipCredit {
		return 0
	}
	return max(1, s.Config.QueueDepth/2/s.Entries())
}

func (s Spec) flags() (flags gin.Flags) {
	if s.Strong {
		flags |= gin.Strong
	}
	if s.SkipCredit {
		flags |= gin.SkipCredit
	}
	return flags
}

// Needs implements kernel.Benchmark.
func (s Spec) Needs(size int) kernel.Needs {
	return kernel.Needs{WindowBytes: 2 * (s.layout(size).bytes() + signalCount*signalSpacing), Counters: 1}
}

// Kernel implements kernel.Benchmark.
func (s Spec) Kernel(lane kernel.Lane, size int) kernel.Kernel {
	buffers := newBuffers(lane, s.layout(size))
	switch {
	case s.SeveralPuts():
		return newSeveralPuts(s, buffers)
	case s.Test == PingPong:
		return newPingPong(s, buffers)
	}
	return &oneWay{Spec: s, buffers: buffers, ops: s.operations(&buffers)}
}

// Describe implements kernel.Benchmark.
func (s Spec) Describe(lane kernel.Lane, size int) kernel.Description {
	d := s.DescribeWith(size, lane.Comm.Effects((lane.Rank+1)%lane.Comm.Size()))
	if lane.Replayer != nil && (s.Test == PingPong || !s.needsHeartbeats(s.layout(size))) {
		d.Row.TookEffect["sharing"] = false // the transport's loop takes the lock once
		if s.Aggregate && lane.Traits.Unbatched {
			d.Row.TookEffect["aggregate"] = false
		}
	}
	return d
}

// DescribeWith is Describe for a path with the given effects.
func (s Spec) DescribeWith(size int, effects gin.Effects) kernel.Description {
	d := kernel.Description{Messages: s.Posts * s.Config.Contexts}
	d.Row = results.Row{Test: string(s.Test), Op: string(s.Op), Bytes: int64(size),
		Options: results.Options{Sharing: string(s.Config.Sharing), Contexts: s.Config.Contexts,
			Posts: s.Posts, Aggregate: s.Aggregate, Bidirectional: s.Bidirectional, LocalMemory: "host", RemoteMemory: "host"}}
	row := &d.Row
	effects.Strong = effects.Strong || s.SeveralPuts() // whose variants differ in the number of signals
	kernel.DescribeVariant(row, s.Strong, s.SkipCredit, s.Config.QueueDepth, effects)
	row.TookEffect["sharing"] = effects.Sharing
	if !s.Op.Signals() {
		row.Variant.Signal = ""
		delete(row.TookEffect, "signal")
	}
	if s.Aggregate {
		row.TookEffect["aggregate"] = effects.Aggregation && s.Posts > 1
	}
	if s.Test == PingPong && s.Op == Put {
		row.Options.PutOrder = "relaxed"
		if s.StrictOrder {
			row.Options.PutOrder = "strict"
		}
	}
	switch s.Test {
	case PingPong:
		row.Metric, d.Legs, d.Sampling = results.HalfRoundTrip, 2, kernel.Exchanges
	case Ping:
		row.Metric = results.LocalCompletion
	case Bandwidth:
		row.Metric = results.StreamIteration
	}
	return d
}

// poster is one of gin.Context's posting methods.
type poster func(*gin.Context, *gin.Op) error

func (s Spec) poster() poster {
	switch s.Op {
	case Signal:
		return (*gin.Context).Signal
	case Get:
		return (*gin.Context).Get
	}
	return (*gin.Context).Put
}

// operations returns the posts of one iteration.
func (s Spec) operations(b *buffers) []gin.Op {
	ops := make([]gin.Op, s.Posts)
	for i := range ops {
		offset := i % b.slots * b.stride
		op := gin.Op{Peer: b.peer, Remote: b.destinationAt(offset), Local: b.sourceAt(offset), Bytes: b.size, Flags: s.flags()}
		switch {
		case s.Op.Signals():
			op.Signal = gin.Inc(b.signalAt(payloadSignal))
		case s.Op == Get:
			op.Remote, op.Local = op.Local, op.Remote
		case s.Op == PutCounter:
			op.Counter = b.Context.Counter(0)
		}
		if s.Aggregate && i < len(ops)-1 {
			op.Flags |= gin.Aggregate
		}
		ops[i] = op
	}
	return ops
}

func expectCount(what string, expected int, actual uint64, err error) error {
	if err == nil && actual != uint64(expected) {
		return failure.WrongDataf("wrong %s: expected %d, actual %d", what, expected, actual)
	}
	return err
}
