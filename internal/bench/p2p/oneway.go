package p2p

import (
	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// oneWay is ping and bw: rank 0 posts, or both ranks do, while the peer keeps its transport moving
// until it hears that the poster is done.
type oneWay struct {
	Spec
	buffers
	ops  []gin.Op
	loop fabric.Loop
}

// A target may see nothing of the puts and gets aimed at it. So that an iteration of many large ones
// does not look like a hang, the poster adds 1 to doneSignal every so often, and finished at the end.
const (
	heartbeatBytes = 256 << 20
	finished       = 1 << 40
)

func (s Spec) needsHeartbeats(l layout) bool { return s.Posts > max(1, heartbeatBytes/l.stride) }

func (k *oneWay) replays() bool { return k.Replayer != nil && !k.needsHeartbeats(k.buffers.layout) }

func (k *oneWay) posts() bool     { return k.Rank == 0 || k.Bidirectional }
func (k *oneWay) peerPosts() bool { return k.Rank == 1 || k.Bidirectional }

func (k *oneWay) roles() (supplies, receives bool) {
	if k.Op == Get {
		return k.peerPosts(), k.posts()
	}
	return k.posts(), k.peerPosts()
}

func (k *oneWay) Prepare(round kernel.Round) error {
	if k.replays() {
		if err := k.Replayer.Capture(func() error { return postAll(k.Context, k.poster(), k.ops) }); err != nil {
			return err
		}
	}
	supplies, receives := k.roles()
	return k.prepare(round, supplies, receives)
}

func (k *oneWay) Run(round kernel.Round, laps *kernel.Laps) error {
	context := k.Context
	if k.posts() {
		if err := k.iterate(round, laps); err != nil {
			return err
		}
		if err := k.tell(doneSignal, finished); err != nil {
			return err
		}
	}
	if k.peerPosts() {
		if err := context.WaitSignal(k.signalAt(doneSignal), finished); err != nil {
			return err
		}
	}
	if k.Bidirectional { // timed until both have landed, since they may have run one after the other
		laps.Extend()
		return nil
	}
	// A stream in one direction is timed until its target says that it has landed.
	if k.Test != Bandwidth || k.Op == Get {
		return nil
	}
	if k.peerPosts() {
		return k.tell(landedSignal, 1)
	}
	err := context.WaitSignal(k.signalAt(landedSignal), 1)
	laps.Extend()
	return err
}

func (k *oneWay) iterate(round kernel.Round, laps *kernel.Laps) (err error) {
	switch {
	case k.replays():
		err = k.replay(round, laps)
	case k.Test == Ping:
		err = k.ping(round, laps)
	default:
		err = k.stream(round, laps)
	}
	if err != nil || k.Test == Ping {
		return err
	}
	return k.drain(laps)
}

// replay is ping and stream, as a loop that the transport runs.
func (k *oneWay) replay(round kernel.Round, laps *kernel.Laps) error {
	k.loop = fabric.Loop{Iterations: round.Iterations, FlushEvery: k.FlushEvery(), Batch: round.Batch, Marks: laps.Room()}
	if k.Test == Ping {
		k.loop.FlushEvery = 1
	}
	marks, err := k.Replayer.Replay(&k.loop, nil)
	laps.Took(marks)
	return err
}

func (k *oneWay) tell(signal int, amount uint64) error {
	return k.Context.Signal(&gin.Op{Peer: k.peer, Signal: gin.Add(k.signalAt(signal), amount), Flags: gin.Strong})
}

// heartbeat flushes, so that it leaves no entry in a queue whose credits are not being checked.
func (k *oneWay) heartbeat() error {
	if err := k.tell(doneSignal, 1); err != nil {
		return err
	}
	return k.Context.Flush()
}

func (k *oneWay) ping(round kernel.Round, laps *kernel.Laps) error {
	context := k.Context
	op, post := &k.ops[0], k.poster()
	laps.Mark()
	for done := 0; done < round.Iterations; laps.Mark() {
		for end := min(done+round.Batch, round.Iterations); done < end; done++ {
			err := post(context, op)
			if err != nil {
				return err
			}
			if op.Counter != nil {
				err = op.Counter.Wait(uint64(done + 1))
			} else {
				err = context.Flush()
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (k *oneWay) stream(round kernel.Round, laps *kernel.Laps) error {
	context, post, flush := k.Context, k.poster(), newCountdown(k.FlushEvery())
	betweenHeartbeats := max(1, heartbeatBytes/k.stride)
	laps.Mark()
	for done := 0; done < round.Iterations; laps.Mark() {
		for end := min(done+round.Batch, round.Iterations); done < end; done++ {
			ops := k.ops
			for ; len(ops) > betweenHeartbeats; ops = ops[betweenHeartbeats:] {
				if err := postAll(context, post, ops[:betweenHeartbeats]); err != nil {
					return err
				}
				if err := k.heartbeat(); err != nil {
					return err
				}
			}
			if err := postAll(context, post, ops); err != nil {
				return err
			}
			if flush.due() {
				if err := context.Flush(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// drain waits for a stream whose target will not say when it has landed. A target that is
// itself sending would say so only when it had finished, so there an ordered get proves it instead.
func (k *oneWay) drain(laps *kernel.Laps) (err error) {
	if k.Op != Get && !k.Bidirectional {
		return nil
	}
	if spare := k.bytes() - 8; k.Op != Get {
		err = k.Context.Get(&gin.Op{Peer: k.peer, Remote: k.destinationAt(spare), Local: k.sourceAt(spare), Bytes: 8, Flags: gin.Ordered})
	}
	if err == nil {
		err = k.Context.Flush()
	}
	laps.Extend()
	return err
}

// postAll is not inlined, so that its loop has few registers to save around each post.
//
//go:noinline
func postAll(context *gin.Context, post poster, ops []gin.Op) error {
	for i := range ops {
		if err := post(context, &ops[i]); err != nil {
			return err
		}
	}
	return nil
}

func (k *oneWay) Verify(round kernel.Round) error {
	posted, signals, counted := round.Iterations*k.Posts, 0, 0
	if k.Op.Signals() && k.peerPosts() {
		signals = posted
	}
	if k.Op == PutCounter && k.posts() {
		counted = posted
	}
	if _, receives := k.roles(); receives {
		if err := k.verifyPayload(round); err != nil {
			return err
		}
	}
	if err := k.verifySignals(signals); err != nil {
		return err
	}
	actual, err := k.Context.Counter(0).Read()
	return expectCount("counter", counted, actual, err)
}
