package gpu

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/sys"
)

// Call is a collective for which NCCL has one function.
type Call struct {
	*plan.Spec
	Input, Output Address
	// Scalar, if not nil, is an element by which this rank's input to a sum is first multiplied.
	Scalar *[8]byte
}

// CanPremultiply reports whether a Call may have a Scalar.
func (c *Comm) CanPremultiply() bool { return c.nccl.code >= withPreMulSum }

// HasCall reports whether Post takes a kind of collective.
func (c *Comm) HasCall(kind plan.Kind) bool {
	switch kind {
	case plan.AllReduce, plan.AllGather, plan.ReduceScatter, plan.Broadcast, plan.Reduce, plan.Barrier:
		return true
	case plan.AllToAll, plan.Gather, plan.Scatter:
		return c.nccl.code >= withAllToAll
	}
	return false
}

// Post puts a collective on the stream. Like Barrier, Exchange and Group, it must be called within Enqueue.
func (c *Comm) Post(call Call) error {
	n, op := c.nccl, int32(call.Op)
	if call.Scalar == nil {
		return c.post(call, op)
	}
	const hostImmediate = 1
	var made int32 // anew for each call, as in nccl-tests
	if err := n.check("ncclRedOpCreatePreMulSum", n.preMulSum.createPreMulSum(&made, call.Scalar, int32(call.Type), hostImmediate, c.handle)); err != nil {
		return err
	}
	return errors.Join(c.post(call, made), n.check("ncclRedOpDestroy", n.preMulSum.destroyOp(made, c.handle)))
}

func (c *Comm) post(call Call, op int32) error {
	n, comm, stream := c.nccl, c.handle, c.context.Stream()
	from, to, count, element, root := call.Input, call.Output, call.Count, int32(call.Type), int32(call.Root)
	switch call.Kind {
	case plan.AllReduce:
		return n.check("ncclAllReduce", n.allReduce(from, to, count, element, op, comm, stream))
	case plan.AllGather:
		return n.check("ncclAllGather", n.allGather(from, to, count, element, comm, stream))
	case plan.ReduceScatter:
		return n.check("ncclReduceScatter", n.reduceScatter(from, to, count, element, op, comm, stream))
	case plan.Broadcast:
		return n.check("ncclBroadcast", n.broadcast(from, to, count, element, root, comm, stream))
	case plan.Reduce:
		return n.check("ncclReduce", n.reduce(from, to, count, element, op, root, comm, stream))
	case plan.AllToAll:
		return n.check("ncclAlltoAll", n.since228.allToAll(from, to, count, element, comm, stream))
	case plan.Gather:
		return n.check("ncclGather", n.since228.gather(from, to, count, element, root, comm, stream))
	case plan.Scatter:
		return n.check("ncclScatter", n.since228.scatter(from, to, count, element, root, comm, stream))
	case plan.Barrier:
		return c.Barrier()
	}
	return fmt.Errorf("NCCL has no call for %s", call.Kind)
}

// Barrier is an all-reduce of one element.
func (c *Comm) Barrier() error {
	return c.nccl.check("ncclAllReduce", c.nccl.allReduce(c.spare, c.spare, 1, int32(reduce.Int32), int32(reduce.Sum), c.handle, c.context.Stream()))
}

// Transfer is a send or a receive.
type Transfer struct {
	Sends       bool
	Peer, Bytes int
	Address     Address
}

// Exchange posts transfers as one group.
func (c *Comm) Exchange(element reduce.Type, transfers []Transfer) error {
	return c.Group(func() (err error) {
		for _, t := range transfers {
			name, function := "ncclRecv", c.nccl.receive
			if t.Sends {
				name, function = "ncclSend", c.nccl.send
			}
			err = cmp.Or(err, c.nccl.check(name, function(t.Address, t.Bytes/element.Size(), int32(element), int32(t.Peer), c.handle, c.context.Stream())))
		}
		return err
	})
}

// Group lets NCCL run the calls at once. It ends the group whatever they return.
func (c *Comm) Group(calls func() error) error {
	if err := c.nccl.check("ncclGroupStart", c.nccl.groupStart()); err != nil {
		return err
	}
	return errors.Join(calls(), c.nccl.check("ncclGroupEnd", c.nccl.groupEnd()))
}

// MaxEventSamples is the number of the last event.
const MaxEventSamples = 1 << 9

// EventClock has CUDA's documented resolution. The cost of an event is an estimate.
var EventClock = sys.Clock{Source: "cuda_event", NsPerTick: 1, CostNs: 1000, ResolutionNs: 500}

// Record puts an event on the stream.
func (c *Comm) Record(event int) error { return c.context.Record(c.events[event]) }

// NsBefore is the time to an event from the one before it, once the stream has passed both.
func (c *Comm) NsBefore(event int) (float64, error) {
	return c.context.NsBetween(c.events[event-1], c.events[event])
}

// StartTogether lines the ranks' streams up with a barrier, and records event 0.
func (c *Comm) StartTogether() error {
	return c.Enqueue(func() error { return InTurn(c.Barrier, func() error { return c.Record(0) }) })
}

// TimeGraph captures what enqueue posts, and gives the time of so many launches of that.
func (c *Comm) TimeGraph(enqueue func() error, launches int) (ns float64, err error) {
	graph, err := c.context.Capture(enqueue)
	if err != nil {
		return 0, c.abandon(err)
	}
	err = c.StartTogether() // the ranks take different times to capture
	for ; launches > 0 && err == nil; launches-- {
		err = c.Enqueue(graph.Launch)
	}
	if err == nil {
		err = InTurn(func() error { return c.Record(1) }, c.Wait)
	}
	if err == nil {
		ns, err = c.NsBefore(1)
	}
	if err != nil {
		return 0, err
	}
	return ns, graph.Close()
}
