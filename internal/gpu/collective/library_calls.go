package collective

import (
	"cmp"

	"github.com/ginbench/ginbench/internal/cuda"
	"github.com/ginbench/ginbench/internal/plan"
	"github.com/ginbench/ginbench/internal/reduce"
)

// stagedBytes is how much is copied aside before a call, because NCCL cannot send from memory that it
// is receiving into.
func stagedBytes(l plan.Layout) int {
	if l.InPlace && (l.Kind == plan.AllToAll || l.Kind == plan.AllToAllV || l.Kind == plan.SendRecv) {
		return l.ArrayBytes()
	}
	return 0
}

// post puts one collective on the stream.
func (c *libraryCall) post() error {
	n, t, stream := c.nccl, &c.task, c.context.Stream()
	element, op, root := int32(t.Type), int32(t.Op), int32(t.Root)
	switch t.Kind {
	case plan.AllReduce:
		return n.check("ncclAllReduce", n.allReduce(c.input, c.output, t.Count, element, op, c.comm, stream))
	case plan.AllGather:
		return n.check("ncclAllGather", n.allGather(c.input, c.output, t.Count, element, c.comm, stream))
	case plan.ReduceScatter:
		return n.check("ncclReduceScatter", n.reduceScatter(c.input, c.output, t.Count, element, op, c.comm, stream))
	case plan.Broadcast:
		return n.check("ncclBroadcast", n.broadcast(c.input, c.output, t.Count, element, root, c.comm, stream))
	case plan.Reduce:
		return n.check("ncclReduce", n.reduce(c.input, c.output, t.Count, element, op, root, c.comm, stream))
	case plan.Barrier:
		return c.postBarrier()
	case plan.Hypercube:
		return c.postHypercube()
	}
	if err := c.context.Copy(c.stage, c.input, stagedBytes(t.Layout)); err != nil {
		return err
	}
	return c.exchange(c.transfers)
}

func (l *library) postBarrier() error {
	return l.nccl.check("ncclAllReduce", l.nccl.allReduce(l.spare, l.spare, 1, int32(reduce.Int32), int32(reduce.Sum), l.comm, l.context.Stream()))
}

// transfer is a send or a receive.
type transfer struct {
	sends       bool
	peer, bytes int
	address     cuda.Address
}

func (c *libraryCall) exchange(transfers []transfer) error {
	return c.nccl.grouped(func() (err error) {
		for _, t := range transfers {
			name, function := "ncclRecv", c.nccl.receive
			if t.sends {
				name, function = "ncclSend", c.nccl.send
			}
			err = cmp.Or(err, c.nccl.check(name, function(t.address, t.bytes/c.task.Type.Size(), int32(c.task.Type), int32(t.peer), c.comm, c.context.Stream())))
		}
		return err
	})
}

func (c *libraryCall) postHypercube() (err error) {
	rank, block := c.job.Rank(), c.task.BlockBytes()
	if !c.task.InPlace {
		err = c.context.Copy(c.output+cuda.Address(rank*block), c.input, block)
	}
	for span := 1; span < c.task.Ranks && err == nil; span *= 2 {
		first := rank &^ (span - 1)
		err = c.exchange([]transfer{{true, rank ^ span, span * block, c.output + cuda.Address(first*block)},
			{false, rank ^ span, span * block, c.output + cuda.Address((first^span)*block)}})
	}
	return err
}

// listTransfers gives the sends and receives of a collective that is one group of those.
func (c *libraryCall) listTransfers() (all []transfer) {
	t, rank, source := &c.task, c.job.Rank(), c.input
	if stagedBytes(t.Layout) > 0 {
		source = c.stage
	}
	list := func(sends bool, peer, offset, bytes int) {
		base := c.output
		if sends {
			base = source
		}
		// In place, a root's own block is where it belongs already.
		if bytes > 0 && (peer != rank || !t.InPlace || !t.Kind.Rooted()) {
			all = append(all, transfer{sends, peer % t.Ranks, bytes, base + cuda.Address(offset)})
		}
	}
	switch block := t.BlockBytes(); t.Kind {
	case plan.SendRecv:
		list(true, rank+1, 0, block)
		list(false, rank+t.Ranks-1, 0, block)
	case plan.AllToAll:
		for peer := range t.Ranks {
			list(true, peer, peer*block, block)
			list(false, peer, peer*block, block)
		}
	case plan.AllToAllV:
		shares, sent, received := t.Shares(), 0, 0
		for distance, outgoing := range shares {
			incoming := shares[(t.Ranks-distance)%t.Ranks]
			list(true, rank+distance, sent, outgoing)
			list(false, rank+distance, received, incoming)
			sent, received = sent+outgoing, received+incoming
		}
	case plan.Gather, plan.Scatter:
		list(t.Kind == plan.Gather, t.Root, 0, block)
		for peer := 0; rank == t.Root && peer < t.Ranks; peer++ {
			list(t.Kind == plan.Scatter, peer, peer*block, block)
		}
	}
	return all
}
